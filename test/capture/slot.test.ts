import { expect, test } from 'vitest';
import { cleanupSource } from '../../lib/capture/cleanup.ts';
import { recoverCapture } from '../../lib/capture/lifecycle/recover.ts';
import { stopCapture } from '../../lib/capture/lifecycle/switch-off.ts';
import { captureFindings, readCaptureStatus } from '../../lib/capture/status.ts';
import { cleanup } from '../../lib/operations/cleanup/expire.ts';
import { printOutboxMigration } from '../../lib/operations/migrate.ts';
import { uninstallOutbox } from '../../lib/operations/uninstall.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { client } from '../support/database.ts';
import { relayPool } from '../support/outbox.ts';
import { createBus, createCaptured, createService, DEBEZIUM, loseSlot, ownCluster, put } from './support.ts';

const server = ownCluster({ max_slot_wal_keep_size: '32MB', max_wal_size: '32MB', min_wal_size: '32MB' });

test('a dropped slot is reported and never made again, until recover takes what the table still holds', async () => {
  const service = await createService(server);
  const { sql } = service;
  const bus = await createBus(service.url);
  await put(sql, 'skipped', 1);
  await service.migrate({ existing: 'skip' });
  const outbox = await service.outbox();
  await put(sql, 'cleaned', 1);
  await bus.drain();
  await cleanup(outbox, { retention: '0s' });
  await put(sql, 'A', 0);
  await service.catchUp();
  expect(await recoverCapture(outbox)).toMatchObject({ outcome: 'healthy' });

  await loseSlot(service);
  await put(sql, 'A', 1);
  await expect(bus.drain()).rejects.toMatchObject({ code: 'SLOT_LOST' });
  await put(sql, 'A', 2);
  await service.migrate();
  expect((await service.slots()).count).toBe(0);
  expect(await readCaptureStatus(outbox)).toMatchObject({ state: 'lost' });
  expect(await captureFindings(outbox)).toMatchObject([
    { remedy: 'Run "outbox-relay recover --table public.outbox".' },
  ]);

  bus.start();
  const report = expect.stringContaining('could not be recovered');
  expect(await recoverCapture(outbox)).toEqual({ outcome: 'recovered', recovered: 2, report });
  await put(sql, 'A', 3);
  await expect.poll(bus.types).toEqual(['cleaned1', 'A0', 'A1', 'A2', 'A3']);
});

test('neither cleanup nor recover mistakes a new event for the old one whose key it has', async () => {
  const service = await createService(
    server,
    `create table outbox (n int primary key, id text, type text, payload jsonb, body jsonb);
    insert into outbox values (1, 'a', 'skipped', '{}'), (2, 'b', 'skipped', '{}')`,
  );
  const { sql } = service;
  const mapping = { id: 'id', type: 'type', payload: 'payload' };
  await service.migrate({ existing: 'skip', mapping });
  await sql`insert into outbox select n, nullif(n, 8), case when n < 5 then 'cleaned' else 'held' end, '{}' from generate_series(3, 8) n`;
  await service.catchUp();
  await sql`delete from outbox_relay.captured_1 where event_type = 'cleaned'`;
  await loseSlot(service);
  await sql`delete from outbox where n in (1, 3, 5, 6)`;
  await sql`insert into outbox values
    (1, 'a', 'new type', '{}'), (3, '3', 'cleaned', '[]'), (5, 'new id', 'held', '{}'), (6, '6', 'held', '[]')`;

  const outbox = await service.outbox();
  expect(await cleanupSource(outbox, { retention: '1d' })).toMatchObject({ deleted: 1 });
  // Rows that were captured under the old mapping are still known.
  await service.migrate({ mapping: { ...mapping, payload: 'body' } });
  expect(await recoverCapture(outbox)).toMatchObject({ recovered: 4 });
  expect((await service.rows()).slice(4).map((row) => row.source_key[0])).toEqual(['1', '3', '5', '6']);
});

test('a payload column that has become a bytea stops capture at the first binary value, until migrate has run', async () => {
  const service = await createCaptured(server, 'create table outbox (id serial primary key, type text, payload text)');
  const { sql } = service;
  await sql`insert into outbox (type, payload) values ('cleaned', 'é'), ('held', 'é')`;
  await service.catchUp();
  await sql`delete from outbox_relay.captured_1 where event_type = 'cleaned'`;
  await cleanupSource(await service.outbox());
  const write = () => sql`insert into outbox (type, payload) values ('x', 'é'), ('x', '\\xff')`;
  await sql`alter table outbox alter column payload type bytea using convert_to(payload, 'UTF8')`;
  await write();
  const run = await service.start();
  await expect.poll(() => run.failures[0]?.message).toMatch(/binary payload.*outbox-relay migrate/);
  await expect.poll(async () => (await readCaptureStatus(await service.outbox())).trouble).toContain('binary payload');
  expect(await service.captured()).toEqual(['held', 'x']);

  await service.migrate();
  await expect.poll(service.captured).toEqual(['held', 'x', 'x']);
  await run.stop();
  await loseSlot(service);
  await write();
  expect(await recoverCapture(await service.outbox())).toMatchObject({ recovered: 2 });
  expect((await service.rows()).map((row) => row.payload.toString('hex'))).toEqual([
    'c3a9',
    'c3a9',
    'ff',
    'c3a9',
    'ff',
  ]);
});

const LOSSES = {
  'invalidated by the server': async (sql) => {
    for (let segment = 0; segment < 4; segment++)
      await sql`select pg_logical_emit_message(false, 'x', 'x'), pg_switch_wal()`;
    await sql`checkpoint`;
  },
  'made again under its name': async (sql) => {
    await sql`select pg_drop_replication_slot(slot) from outbox_relay.captures`;
    await sql`select pg_create_logical_replication_slot(slot, 'pgoutput') from outbox_relay.captures`;
  },
  'left with no publication': (sql) => sql`drop publication outbox_relay_1`,
  'left with an empty publication': (sql) => sql`alter publication outbox_relay_1 drop table outbox`,
};

test.each(Object.keys(LOSSES))('a slot %s counts as lost, and can be recovered', async (loss) => {
  const service = await createCaptured(server);
  await put(service.sql, 'A', 1);
  await LOSSES[loss](service.sql);
  await put(service.sql, 'A', 2);
  const outbox = await service.outbox();
  expect(await readCaptureStatus(outbox)).toMatchObject({ state: 'lost' });
  await expect(service.catchUp()).rejects.toMatchObject({ code: 'SLOT_LOST' });

  await recoverCapture(outbox);
  await put(service.sql, 'A', 3);
  await service.catchUp();
  expect(await service.captured()).toEqual(['A1', 'A2', 'A3']);
  expect((await service.slots()).count).toBe(1);
});

test('a table that was dropped and made again is still found, and its last rows are captured', async () => {
  const service = await createCaptured(server);
  await put(service.sql, 'A', 1);
  await service.sql.unsafe(`drop table outbox; ${DEBEZIUM}`);
  await put(service.sql, 'A', 2);
  await recoverCapture(await service.outbox());
  await put(service.sql, 'A', 3);
  await service.catchUp();
  expect(await service.captured()).toEqual(['A1', 'A2', 'A3']);
});

test("a copy of the database neither reads nor drops the original's slot", async () => {
  const service = await createCaptured(server);
  await Promise.all([service.sql.close(), service.pool.close()]);
  await client(server.url).unsafe(`create database copy template ${service.name}`);
  await put(service.sql, 'A', 1);
  const copy = await openOutbox(relayPool(new URL('/copy', server.url).href), 'outbox');
  expect(await readCaptureStatus(copy)).toMatchObject({ state: 'lost' });
  await recoverCapture(copy);
  await uninstallOutbox(copy.sql, { table: 'outbox' });

  await service.catchUp();
  expect(await service.captured()).toEqual(['A1']);
});

test('the slot goes with its last owner, after its rows are captured, even from under a running relay', async () => {
  const service = await createCaptured(server, DEBEZIUM, { owner: 'old' });
  const outbox = await service.outbox();
  await service.migrate({ owner: 'rolled back' });
  expect(await stopCapture(outbox, { owner: 'rolled back' })).toBe('shared');
  await service.migrate({ owner: 'renamed' });
  expect(await stopCapture(outbox, { owner: 'old' })).toBe('shared');
  expect(await stopCapture(outbox, { owner: 'old' })).toBe('shared');

  const run = await service.start();
  await expect.poll(() => run.caughtUp).toBe(true);
  await put(service.sql, 'A', 1);
  expect(await stopCapture(outbox, { owner: 'renamed' })).toBe('stopped');
  expect((await service.slots()).count).toBe(0);
  expect(await service.captured()).toEqual(['A1']);

  await put(service.sql, 'A', 2);
  await service.migrate({ owner: 'next stack' });
  await put(service.sql, 'A', 3);
  await expect.poll(service.captured).toEqual(['A1', 'A2', 'A3']);

  // Stopped by hand, as for a Blue/Green move, it stays off through any deployment.
  await stopCapture(outbox);
  await service.migrate({ owner: 'next stack' });
  expect((await service.slots()).count).toBe(0);
  expect((await service.sql`select from pg_publication`).count).toBe(0);
  await service.migrate();
  expect((await service.slots()).count).toBe(1);
  expect(await stopCapture(outbox, { owner: 'next stack' })).toBe('stopped');
});

test("status, recover and uninstall work after a restore on Aurora, which will not give the WAL's position", async () => {
  const service = await createCaptured(server);
  await loseSlot(service);
  const names = ['pg_current_wal_lsn', 'pg_current_wal_insert_lsn'];
  for (const name of names) {
    await service.sql.unsafe(`alter function ${name} rename to real_${name};
      create function pg_catalog.${name}() returns pg_lsn language plpgsql as $$ begin
        if not exists (select from pg_replication_slots where database = current_database()) then
          raise 'wal_level must be set to logical'; end if;
        return real_${name}(); end $$`);
  }
  const outbox = await service.outbox();
  expect(await readCaptureStatus(outbox)).toMatchObject({ state: 'lost', retainedWalBytes: 0 });
  expect(await recoverCapture(outbox)).toMatchObject({ outcome: 'recovered' });
  await loseSlot(service);
  expect(await uninstallOutbox(service.pool, { table: 'outbox' })).toEqual({ outcome: 'uninstalled' });
});

test('the slot is kept while it holds rows that cannot be captured', async () => {
  const service = await createCaptured(server);
  await service.sql`alter table outbox rename column payload to body`;
  await service.sql`insert into outbox (type) values ('A1')`;
  await expect(stopCapture(await service.outbox())).rejects.toMatchObject({ code: 'SLOT_KEPT' });
  expect((await service.slots()).count).toBe(1);
});

test('uninstall drops the slot, keeps unpublished events, and leaves nothing once they are out', async () => {
  const service = await createCaptured(server);
  const { sql } = service;
  const bus = await createBus(service.url);
  await put(sql, 'A', 1);
  await expect(uninstallOutbox(service.pool, { table: 'outbox' })).rejects.toMatchObject({
    code: 'UNPUBLISHED_EVENTS',
  });
  expect((await service.slots()).count).toBe(0);

  await bus.drain();
  expect(bus.types()).toEqual(['A1']);
  await uninstallOutbox(service.pool, { table: 'outbox' });
  expect(
    (await sql`select from pg_publication union all select from pg_namespace where nspname = 'outbox_relay'`).count,
  ).toBe(0);
  expect((await sql`select from outbox`).count).toBe(1);
});

test('the printed SQL writes nothing itself, and migrate carries on from it', async () => {
  const service = await createService(server);
  const script = await printOutboxMigration(service.pool, { table: 'outbox', capture: 'log' });
  expect((await service.sql`select from pg_namespace where nspname = 'outbox_relay'`).count).toBe(0);
  await client(service.url, { max: 1 }).unsafe(script);
  expect((await service.slots()).count).toBe(0);

  await service.migrate();
  await put(service.sql, 'A', 1);
  await service.catchUp();
  expect(await service.captured()).toEqual(['A1']);
});

test('an unlogged partition that comes later counts as a loss until recover has taken its rows', async () => {
  const service = await createCaptured(
    server,
    `create table outbox (id int primary key, type text, payload jsonb) partition by range (id);
    create table early partition of outbox for values from (0) to (10);
    create table later partition of outbox for values from (10) to (30) partition by range (id)`,
  );
  const { sql } = service;
  const outbox = await service.outbox();
  const bus = await createBus(service.url);
  await sql`create unlogged table fast partition of later for values from (10) to (20)`;
  await sql`insert into outbox values (1, 'logged', '{}'), (11, 'unlogged', '{}')`;
  expect(await readCaptureStatus(outbox)).toMatchObject({ state: 'lost', trouble: expect.stringContaining('fast') });
  await expect(bus.drain()).rejects.toMatchObject({ code: 'SLOT_LOST' });
  expect(bus.types()).toEqual(['logged']);
  await expect(recoverCapture(outbox)).rejects.toThrow('ALTER TABLE fast SET LOGGED');

  await sql`alter table fast set logged`;
  await sql`insert into outbox values (2, 'only in the log', '{}'); delete from outbox where id = 2`.simple();
  expect(await captureFindings(outbox)).toMatchObject([{ remedy: expect.stringContaining('outbox-relay recover') }]);
  expect(await recoverCapture(outbox)).toMatchObject({ recovered: 1 });
  await bus.drain();
  expect(bus.types().sort()).toEqual(['logged', 'only in the log', 'unlogged']);
});

test.each([
  ['uuid', 'gen_random_uuid()'],
  ['varchar(1)', "'1'"],
  ['large', '100'],
])('cleanup forgets old keys that a table made again with a %s key cannot hold', async (type, key) => {
  const table = (id) => `create table outbox (id ${id} primary key, type text, payload jsonb)`;
  const service = await createCaptured(
    server,
    `create domain large as int not null check (value > 99); ${table('int')}`,
  );
  const { sql } = service;
  const outbox = await service.outbox();
  await sql`insert into outbox values (12, 'old', '{}')`;
  await sql.unsafe(`drop table outbox; ${table(type)}; insert into outbox values (${key}, 'new', '{}')`);
  await recoverCapture(outbox);

  await sql`delete from outbox_relay.captured_1 where event_type = 'old'`;
  expect(await cleanupSource(outbox, { retention: '0s' })).toEqual({ deleted: 0, finished: true });
  expect((await sql`select from outbox_relay.spent_1`).count).toBe(0);
  await sql`delete from outbox_relay.captured_1`;
  expect(await cleanupSource(outbox, { retention: '0s' })).toEqual({ deleted: 1, finished: true });
});

test('captures a table whose name needs quoting', async () => {
  const table = '"shop.eu"."out.box"';
  const ddl = `create schema "shop.eu"; ${DEBEZIUM.replace('outbox', table)}`;
  const service = await createCaptured(server, ddl, { table });
  await service.sql.unsafe(`insert into ${table} (type) values ('A1')`);
  await service.catchUp();
  expect(await service.captured()).toEqual(['A1']);
});
