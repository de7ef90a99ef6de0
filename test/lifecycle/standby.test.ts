import { expect, onTestFinished, test } from 'vitest';
import { standIn } from '../destinations/fixtures.ts';
import { nameOf } from '../relay/scene.ts';
import { cloudFormation } from '../support/aws/cloudformation.ts';
import { lambda } from '../support/aws/lambda.ts';
import { runCommand, startCommand } from '../support/command.ts';
import { client } from '../support/database.ts';
import { environmentFor } from '../support/lambda/environment.ts';
import { bundleOf, startFunction } from '../support/lambda/function.ts';
import { put } from '../support/outbox.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { commitCrossed, eventsUpTo, migrated } from './support.ts';

const runTo = (bus, ...flags) => ['run', '--source', 'shop', '--to', `eventbridge:${bus}`, ...flags];

/** A primary whose relay has sent A1 and A2 to the bus `main`, and its streaming standby. */
async function createRegions() {
  const aws = await standIn({ buses: ['main', 'spare'] });
  const primary = await startPostgres();
  onTestFinished(primary.stop);
  await migrated(primary.url);
  const standby = await startPostgres({}, primary);
  onTestFinished(standby.stop);
  const [east, west] = [client(primary.url), client(standby.url)];
  await commitCrossed(east, 1);
  await runCommand(runTo('main', '--drain'), { DATABASE_URL: primary.url });
  await commitCrossed(east, 3);
  await expect.poll(() => west`select from outbox`).toHaveLength(4);
  aws.accepted.length = 0;

  async function failOver() {
    await primary.crash();
    await west`select pg_promote()`;
    await put(west, 'A', 5);
  }
  const sent = () => aws.accepted.map((entry) => `${nameOf(entry)} ${/main|spare/.exec(entry.target)}`);
  return { aws, standby, failOver, sent };
}

const SENT_AFTERWARDS = eventsUpTo(5, 3).map((name) => `${name} spare`);

test('a relay waits on a standby, and after its promotion rebinds only if it was told to', async () => {
  const { standby, failOver, sent } = await createRegions();
  const env = { DATABASE_URL: standby.url };
  const [told, untold, stopped] = [runTo('spare', '--rebind', '--listen', '0'), runTo('other'), runTo('main')].map(
    (args) => startCommand(args, env),
  );
  const drain = await runCommand(runTo('spare', '--rebind', '--drain'), env);
  expect(drain).toMatchObject({ code: 1, stderr: expect.stringContaining('DATABASE_REPLICA') });
  for (const { output } of [told, stopped]) await expect.poll(() => output.stderr).toContain('read-only replica');
  await expect.poll(() => untold.output.stderr).toMatch(/could not start.*BOUND_ELSEWHERE/);
  stopped.child.kill('SIGTERM');
  expect(await stopped.done).toMatchObject({ code: 0 });

  const get = (path) => fetch(`http://127.0.0.1:${JSON.parse(told.output.stderr.split('\n')[0]).port}${path}`);
  await expect.poll(async () => (await get('/healthz')).status).toBe(200);
  await expect.poll(async () => (await get('/metrics')).text()).toContain('outbox_relay_pending_events 2\n');
  await standby.crash();
  await expect.poll(() => told.output.stderr).toContain('The database failed');
  await standby.start();
  expect(sent()).toEqual([]);

  await failOver();
  await expect.poll(sent).toEqual(SENT_AFTERWARDS);
  expect(await untold.done).toMatchObject({ code: 1, stderr: expect.stringContaining('[BOUND_ELSEWHERE]') });
});

test('a second stack deploys on a standby, does nothing, and takes over with one command', async () => {
  const { aws, standby, failOver, sent } = await createRegions();
  const settings = { source: 'shop', to: 'eventbridge:spare', retention: '0s', flags: '--stack West' };
  const env = environmentFor(aws, standby.url, { ...settings, drain: true, access: 'change' });
  const [migration, relay, cleanup, admin] = await Promise.all(
    ['migration', 'relay', 'cleanup', 'admin'].map((name) => startFunction({ folder: bundleOf(name), env })),
  );
  onTestFinished(() => Promise.all([migration, relay, cleanup, admin].map((each) => each.stop())));

  const created = await migration.invoke({ RequestType: 'Create', StartedAt: Date.now(), ResourceProperties: env });
  expect(created.Data.State).toMatch(/^Standing by.*resume --stack West/);
  expect([await relay.invoke(), await cleanup.invoke()]).toMatchObject([{ published: 0, errors: 0 }, { deleted: 0 }]);
  expect(relay.metric('PendingCount')).toEqual([2]);

  await failOver();
  expect([await relay.invoke(), await cleanup.invoke()]).toMatchObject([{ published: 0, errors: 1 }, { deleted: 0 }]);
  const arn = aws.serve(lambda()).setFunction('admin', admin.invoke);
  aws
    .serve(cloudFormation())
    .setStack('West', { OutboxAdmin: JSON.stringify({ outbox: 'shop', look: arn, change: arn }) });
  expect(await runCommand(['resume', '--stack', 'West', '--rebind', '--yes'], aws.env)).toMatchObject({ code: 0 });
  await relay.invoke();
  expect(sent()).toEqual(SENT_AFTERWARDS);
});
