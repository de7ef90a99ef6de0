import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { inlineFiles } from '../../scripts/inline-files.ts';
import { standIn } from '../destinations/fixtures.ts';
import { cloudFormation } from '../support/aws/cloudformation.ts';
import { lambda } from '../support/aws/lambda.ts';
import { routing } from '../support/aws/routing.ts';
import { startCommand } from '../support/command.ts';
import { environmentFor } from '../support/lambda/environment.ts';
import { bundleOf, startFunction } from '../support/lambda/function.ts';
import { createOutbox } from '../support/outbox.ts';
import { STANDALONE } from '../support/standalone.ts';
import { serveAccount, smoke } from './smoke.ts';

// test/cdk/deployed.test.ts has the run that passes, by npm and against the synthesized sandbox. A bundle starts in a
// fifth of the time.
const outfile = join(mkdtempSync(join(tmpdir(), 'outbox-smoke-')), 'smoke.mjs');
const bundled = [process.execPath, outfile];
beforeAll(async () => {
  await build({
    ...STANDALONE,
    entryPoints: ['examples/smoke/main.ts'],
    outfile,
    mainFields: ['module', 'main'],
    plugins: [inlineFiles],
    define: { 'import.meta.url': JSON.stringify(pathToFileURL('examples/smoke/main.ts')) },
  });
});

/** A sandbox with no V2 bus, on an AWS whose rule delivers as `delivery` says. */
async function sandbox(delivery, moreOutputs = {}) {
  const [aws, { url }] = await Promise.all([standIn(), createOutbox()]);
  const writer = await startFunction({ folder: bundleOf('sandbox-writer'), env: environmentFor(aws, url) });
  onTestFinished(writer.stop);
  aws.serve(lambda()).setFunction('writer', writer.invoke);
  const outputs = {
    WriterFunction: 'writer',
    QueueUrl: aws.createQueue('events'),
    QueueArn: 'arn:aws:sqs:us-east-1:123456789012:events',
    BusArn: aws.createBus('sandbox'),
    TopicArn: aws.createTopic('topic', { attributes: { SubscriptionsConfirmed: '1' } }),
    ...moreOutputs,
  };
  aws.serve(cloudFormation()).setStack('outbox-relay-sandbox', outputs);
  routing(aws, delivery).addRule({ EventPattern: {}, Targets: [{ Arn: outputs.QueueArn }] }, outputs.BusArn);
  startCommand(['run', '--to', 'eventbridge:sandbox', '--source', 'sandbox'], { ...aws.env, DATABASE_URL: url });
  return aws;
}

test('smoke fails when an event is numbered out of order', async () => {
  const tamper = (body) => (/"n": ?10\b/.test(body) ? body.replace(/(?<="sequence":")\d+/, '0'.repeat(19)) : body);
  const { stdout, code } = await smoke(await sandbox({ tamper }), bundled);
  expect(stdout).toMatch(/out of order +1\n/);
  expect(code).toBe(1);
});

test('smoke says which assumptions an account does not bear out', async () => {
  const aws = await sandbox(
    { maxBytes: 262_144, tamper: (body) => JSON.stringify(JSON.parse(body)) },
    { V2BusArn: 'bus', V2SubscriberArn: 'one' },
  );
  const metric = (name) => `AWS/EventsV2 ${name} EventBus=bus Subscriber=one`;
  const metrics = { [metric('EventsDelivered')]: 'Count', [metric('ApproximateBacklogAge')]: 'Seconds' };
  serveAccount(aws, { regions: ['us-east-1', 'xx-new-1'], metrics });
  aws.intercept(({ action }) => void (action === 'Subscribe' && aws.createBus('default')));
  const { stdout, code } = await smoke(aws, [...bundled, '--patience', '0.5']);
  expect(stdout.match(/^ {2}(yes|no|error) .*/gm)).toEqual(
    [
      /yes .*raw event/,
      /no .*numbers.*it arrived as/,
      /no .*U\+FFFF: it did not arrive/,
      /no .*largest.*did not arrive/,
      /no .*subscriptions.*lagged by over/,
      /no .*creation time.*became/,
      /no .*there is none for xx-new-1$/,
      /no .*30 minutes.*The most is 900/,
      /no .*EventDeliveryAttempts.*no data/,
      /yes .*EventsDelivered/,
      /no .*BacklogAge.*its unit is Seconds/,
    ].map((line) => expect.stringMatching(line)),
  );
  expect(code).toBe(1);
});

test('smoke names a stack that is not there', async () => {
  const aws = await standIn();
  aws.serve(cloudFormation());
  expect(await smoke(aws, [...bundled, 'absent'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^The stack absent does not exist.*\n$/),
  });
});
