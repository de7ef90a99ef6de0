import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeTemplate } from '../../lib/cdk/index.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { runCommand } from '../support/command.ts';
import { createDatabase } from '../support/database.ts';
import { deployment } from '../support/lambda/deployment.ts';
import { put } from '../support/outbox.ts';
import { folderWith, hosted } from './config-file.ts';
import { FUNCTION } from './synth.ts';

test('a flat template needs no bootstrap, takes any stack name, and points to code that relays', async () => {
  const aws = await startStandIn({ buses: ['orders'] });
  onTestFinished(() => aws.close());
  const { sql, url } = await createDatabase();
  const { hostname: host, port, pathname } = new URL(url);
  const secretArn = aws.setSecret('shop', { username: 'postgres', password: 'secret' });
  const entry = hosted('shop', {
    database: { host, port: Number(port), name: pathname.slice(1), secretArn },
    drainEvery: '1m',
    logRetention: '90d',
    removalPolicy: 'destroy',
  });
  const folder = folderWith({ 'config.json': { outboxes: [entry] } });
  const directory = join(folder, 'out');
  // This runs the CDK's validator.
  expect(writeTemplate({ config: join(folder, 'config.json'), out: directory })).toEqual([
    expect.stringMatching(/notify nobody/),
  ]);

  const text = readFileSync(join(directory, 'template.json'), 'utf8');
  expect(text).not.toMatch(/bootstrap|hnb659fds|S3Bucket|"Parameters"|--stack outbox-relay/i);
  expect(text).toContain('"RetentionInDays": 90');
  expect(text).not.toContain('"DeletionPolicy": "Retain');
  const stack = deployment({ directory, template: JSON.parse(text), aws });
  onTestFinished(() => stack.stop());
  expect(stack.template.all(FUNCTION).filter(({ Code }) => !existsSync(join(directory, Code)))).toEqual([]);
  aws.intercept(stack.enforceRoles);
  expect((await stack.request('shop', 'Create')).State).toBe('Relaying');
  await put(sql, 'A', 1);
  expect(await (await stack.start('shopRelay')).invoke()).toMatchObject({ published: 1 });
  expect([aws.accepted.length, stack.denied]).toEqual([1, []]);
});

test('the command writes an account id as text, and says how to keep it so', async () => {
  const account = '012345678989';
  const folder = folderWith({ 'config.json': { account, outboxes: [hosted('shop')] } });
  const args = ['template', '--config', join(folder, 'config.json'), '--out', folder];
  const { code, stderr } = await runCommand(args, { CDK_VALIDATION: 'false' });
  expect([code, stderr]).toEqual([0, expect.stringContaining('aws cloudformation package --use-json')]);
  expect(readFileSync(join(folder, 'template.json'), 'utf8')).toContain(`"aws:SourceAccount": "${account}"`);
});

test('the command lists mistakes a line each, and asks which stack, and for subnets that it cannot look up', async () => {
  const vpc = { id: 'vpc-0123456789abcdef0' };
  const folder = folderWith({
    'two.json': { outboxes: [hosted('a'), hosted('b', { stack: 'more' })] },
    'typo.json': { outboxes: [hosted('a', { 'max\u001brate': 1, logRetention: 31 })] },
    'lookup.json': { outboxes: [hosted('a', { vpc })] },
  });
  const out = join(folder, 'out');
  const { code, stderr } = await runCommand(['template', '--config', join(folder, 'two.json'), '--out', out]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/several stacks.*--stack: outbox-relay, more/)]);
  const typo = await runCommand(['template', '--config', join(folder, 'typo.json'), '--out', out]);
  expect([typo.code, typo.stderr]).toEqual([
    1,
    expect.stringMatching(
      /mistakes:\n {2}\S+logRetention is 31: .* 30, 60, .*\n {2}\S+max\\u001brate is unknown: .*\n/,
    ),
  ]);
  expect(() => writeTemplate({ config: join(folder, 'lookup.json'), out })).toThrow(/List them in vpc.subnetIds/);
  expect(existsSync(out)).toBe(false);
});
