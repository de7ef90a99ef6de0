import { expect, onTestFinished, test } from 'vitest';
import { setRepairRight } from '../../lib/lambda/rights.ts';
import { migrateMatching, migrateOutbox, printOutboxMigration } from '../../lib/operations/migrate.ts';
import { uninstallMatching } from '../../lib/operations/uninstall.ts';
import { drain, insertNumbers, PLAIN_TABLE, reusingDatabase } from '../adoption/service.ts';
import { runCommand } from '../support/command.ts';

const freshService = reusingDatabase();
const table = 'tenant_*.outbox';
const inSchema = (name, text) => text.replace(' outbox ', ` tenant_${name}.outbox `);
const tenant = (name, rows = 0) =>
  `create schema tenant_${name}; ${inSchema(name, PLAIN_TABLE)}; ${inSchema(name, insertNumbers(1, rows))};`;
const BROKEN = 'create schema tenant_b; create table tenant_b.outbox (n int);';
const outcomes = (results) => results.map((result) => `${result.table.slice(7, -7)} ${result.outcome}`);

test('a broken table stops no other, and pending rows keep their order in small tables and large', async () => {
  const service = await freshService(tenant('a', 30) + BROKEN + tenant('c', 1500));
  await service.run('update tenant_a.outbox set type = type where id < 10');
  const { outcome, tables } = await migrateMatching(service.pool, { table });
  expect([outcome, ...outcomes(tables)]).toEqual(['adopted', 'a adopted', 'b failed', 'c adopted']);
  for (const name of ['a', 'c']) {
    const order = `select bool_and(id = n) from (select id, row_number() over (order by relay_order) as n
      from tenant_${name}.outbox where relay_order < 0) numbered`;
    expect(await service.value(order)).toBe(true);
  }
  expect(await drain(service.pool, 'tenant_a.outbox')).toHaveLength(30);
  await expect(migrateOutbox(service.pool, { table })).rejects.toThrow('1 of 3 tables failed (tenant_b.outbox)');

  const { code, stdout } = await runCommand(['migrate', '--table', table], { DATABASE_URL: service.url });
  expect(code).toBe(1);
  expect(stdout).toMatch(/^tenant_a.outbox: unchanged\ntenant_b.outbox: failed. .*\ntenant_c.outbox: unchanged\n$/);
});

test('a locked table is given up, although the checks of its rows would wait for it', async () => {
  const service = await freshService(`${tenant('a') + tenant('b')} alter table tenant_a.outbox drop sent_at`);
  const holder = await service.sql.reserve();
  onTestFinished(() => holder`rollback`.then(() => holder.release()));
  await holder`begin`;
  await holder`lock table tenant_a.outbox`;
  expect((await migrateMatching(service.pool, { table })).tables).toMatchObject([
    { outcome: 'failed', error: { code: 'TABLE_BUSY' } },
    { outcome: 'adopted' },
  ]);
});

test('the right to repair is given past a broken tenant', async () => {
  const service = await freshService(tenant('a') + tenant('b'));
  await migrateMatching(service.pool, { table });
  await service.run('alter table tenant_a.outbox rename payload to body');
  const role = 'pg_monitor';
  expect([...(await setRepairRight(service.pool, table, role, true)).keys()]).toEqual(['tenant_a.outbox']);
  expect(await service.value(`select has_column_privilege('${role}', 'tenant_b.outbox', 'payload', 'update')`)).toBe(
    true,
  );
  await expect(setRepairRight(service.pool, 'tenant_a.outbox', role, true)).rejects.toThrow('"payload"');
});

test('it can leave new tables alone, and removes what a dropped tenant has left', async () => {
  const service = await freshService(tenant('a') + tenant('b'));
  await migrateMatching(service.pool, { table });
  await service.run(`drop schema tenant_a cascade; ${tenant('backup', 1)}`);
  expect(outcomes((await migrateMatching(service.pool, { table, adopt: false })).tables)).toEqual([
    'b unchanged',
    'backup skipped',
  ]);
  const left = await service.sql`select proname as name from pg_proc where pronamespace = 'outbox_relay'::regnamespace
    union select relname from pg_class where relnamespace = 'outbox_relay'::regnamespace
    union select 'row_' || number from outbox_relay.outboxes`;
  expect(left.filter(({ name }) => /_1(_|$)/.test(name))).toEqual([]);
  expect(left).toContainEqual({ name: 'row_2' });
});

test('uninstall goes on past a tenant with pending events, and the schema goes with the last', async () => {
  const service = await freshService(tenant('a', 1) + tenant('b'));
  await migrateMatching(service.pool, { table });
  expect(outcomes(await uninstallMatching(service.pool, { table }))).toEqual(['a failed', 'b uninstalled']);
  const rest = await uninstallMatching(service.pool, { table, keepPending: true });
  expect(outcomes(rest)).toEqual(['a uninstalled', 'b not installed']);
  expect(await service.untouched()).toBe(true);
});

test('log capture, --print and a pattern that matches nothing are refused', async () => {
  const service = await freshService(tenant('a'));
  await expect(migrateOutbox(service.pool, { table, capture: 'log' })).rejects.toThrow('slot');
  await expect(printOutboxMigration(service.pool, { table })).rejects.toThrow('takes one table');
  const { code, stderr } = await runCommand(['migrate', '--table', 'typo_*.outbox'], { DATABASE_URL: service.url });
  expect([code, stderr]).toEqual([1, expect.stringContaining('TABLE_MISSING')]);
  expect(await service.untouched()).toBe(true);
});
