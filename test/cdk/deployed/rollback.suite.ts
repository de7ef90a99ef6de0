import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { toEnvironment } from '../../../lib/lambda/settings.ts';
import { startFunction } from '../../support/lambda/function.ts';
import { put } from '../../support/outbox.ts';
import { releaseFolder } from '../../support/releases.ts';
import { aws, drain, emptyDatabase, services } from './stacks.ts';

/** Starts a function of an earlier release, built from the git history. */
async function released(version, name, env) {
  const folder = join(releaseFolder(version), 'dist/lambdas', name);
  const instance = await startFunction({ folder, env: { ...aws.env, ...env } });
  onTestFinished(() => instance.stop());
  return instance;
}

/** The stack "plain" as an earlier release deploys it. That ignores the properties that are new. */
async function releasedStack(version) {
  const ResourceProperties = services.template.one('Custom::OutboxMigration', 'plain');
  const [migration, relay] = await Promise.all([
    released(version, 'migration'),
    released(version, 'relay', { ...ResourceProperties, OUTBOX_DRAIN: 'true' }),
  ]);
  async function deploy(RequestType, OldResourceProperties) {
    const event = { RequestType, ResourceProperties, OldResourceProperties };
    Object.assign(event, await migration.invoke(event));
    expect(await migration.invoke(event)).toEqual({ IsComplete: true, Data: { State: 'Relaying' } });
    return event;
  }
  return { deploy, relay };
}

const invokeMigration = async (id, event) => (await services.warm(`${id}MigrationFunction`)).invoke(event);

/** Leaves the first event published, the second pending, and the outbox upgraded. */
async function upgradeFrom(version) {
  const sql = await emptyDatabase('plain');
  aws.intercept();
  const old = await releasedStack(version);
  const created = await old.deploy('Create');
  await put(sql, 'A', 1);
  await old.relay.invoke();
  await put(sql, 'A', 2);
  const upgraded = await services.request('plain', 'Update', { previous: created });
  expect([upgraded.State, upgraded.PhysicalResourceId]).toEqual(['Relaying', created.PhysicalResourceId]);
  return { sql, old, upgraded };
}

const names = () => aws.accepted.map(({ body }) => JSON.parse(body).data.name);

test('a stack is upgraded from 0.1.0, and goes on in order', async () => {
  const { sql } = await upgradeFrom('0.1.0');
  await put(sql, 'A', 3);
  await drain('plain');
  expect(names()).toEqual(['A1', 'A2', 'A3']);
});

test('a stack is upgraded from 0.2.0, and rolled back once its migration function has been told to go down', async () => {
  const { sql, old, upgraded } = await upgradeFrom('0.2.0');
  await drain('plain');
  await put(sql, 'A', 3);
  const change = toEnvironment({ to: 'eventbridge:invoices' });
  const moved = await services.request('plain', 'Update', { previous: upgraded, change });
  const rollBack = () => old.deploy('Update', moved.ResourceProperties);

  for (const event of [{}, null, { down: false }, { down: 'false' }]) {
    await expect(invokeMigration('plain', event)).rejects.toMatchObject({ code: 'BAD_SETTING' });
  }
  await expect(rollBack()).rejects.toThrow(/run_migrate_down_first/);
  expect(await invokeMigration('plain', { down: true })).toEqual({ outcome: 'updated' });
  expect(await invokeMigration('plain', { down: true })).toEqual({ outcome: 'unchanged' });
  await put(sql, 'A', 4);
  await rollBack();
  await put(sql, 'A', 5);
  await old.relay.invoke();
  expect(names()).toEqual(['A1', 'A2', 'A3', 'A4', 'A5']);
});

test('under a pattern, every tenant goes down', async () => {
  const sql = await emptyDatabase('tenants');
  await sql.unsafe('drop schema if exists tenant_a, tenant_b, tenant_c cascade');
  for (const schema of ['tenant_a', 'tenant_b']) {
    await sql.unsafe(`create schema ${schema};
      create table ${schema}.outbox (id serial primary key, event_type text, payload jsonb, sent_at timestamptz)`);
  }
  await services.request('tenants', 'Create');
  expect(await invokeMigration('tenants', { down: true })).toEqual({ outcome: 'updated' });
  expect([...(await sql`select version from outbox_relay.outboxes`)]).toEqual([{ version: 2 }, { version: 2 }]);
});
