import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { cleanupSource } from '../../lib/capture/cleanup.ts';
import { recoverCapture } from '../../lib/capture/lifecycle/recover.ts';
import { captureFindings, readCaptureStatus } from '../../lib/capture/status.ts';
import { suspendCapture, uninstallOutbox } from '../../lib/operations/uninstall.ts';
import { postgresProgram } from '../support/postgres-server.ts';
import { createBus, createCaptured, createService, DEBEZIUM, loseSlot, ownCluster, put } from './support.ts';

const server = ownCluster();
const other = ownCluster();

const PARTITIONED = `create table outbox (id int primary key, type text, payload jsonb) partition by range (id);
  create table early partition of outbox for values from (0) to (10)`;
const SWAP = 'alter table outbox rename to old; alter table rebuilt rename to outbox';

/** An empty database on the other server, loaded with a dump of `from`. */
async function restored(from, ...options) {
  const copy = await createService(other, 'select');
  const input = execFileSync(postgresProgram('pg_dump'), [...options, from.url]);
  execFileSync(postgresProgram('psql'), ['-q', '-v', 'ON_ERROR_STOP=1', copy.url], { input });
  return copy;
}

/** A1 is published and cleaned up, A2 is captured, and A3 is only in the WAL. */
async function createUsed() {
  const service = await createCaptured(server);
  const bus = await createBus(service.url);
  await put(service.sql, 'A', 1);
  await bus.drain();
  await service.sql`delete from outbox_relay.captured_1`;
  await put(service.sql, 'A', 2);
  await service.catchUp();
  await put(service.sql, 'A', 3);
  return { service, bus };
}

test('after a move by logical replication, with no sequence copied, recover goes on in order', async () => {
  const { service, bus } = await createUsed();
  const moved = await restored(service, '--schema-only');
  await service.sql`create publication everything for all tables`;
  await moved.sql.unsafe(`create subscription move connection '${service.url}' publication everything`);
  const copying = () => moved.sql`select from pg_subscription_rel where srsubstate not in ('s', 'r')`;
  await expect.poll(async () => (await copying()).count, { timeout: 60_000 }).toBe(0);
  await moved.sql`drop subscription move`;

  await put(moved.sql, 'A', 4);
  const outbox = await moved.outbox();
  await expect(bus.drain({ database: moved.url })).rejects.toMatchObject({ code: 'SLOT_LOST' });
  expect(await recoverCapture(outbox)).toMatchObject({ outcome: 'recovered', recovered: 2 });
  await put(moved.sql, 'A', 5);
  await bus.drain({ database: moved.url });
  expect(bus.types()).toEqual(['A1', 'A2', 'A3', 'A4', 'A5']);
  await moved.sql`delete from outbox_relay.captured_1`;
  expect(await cleanupSource(outbox, { retention: '0s' })).toEqual({ deleted: 5, finished: true });
});

test.each([[[]], [['--no-publications', '--no-owner', '--no-acl']]])(
  'a dump made with %j recovers',
  async (options) => {
    const { service, bus } = await createUsed();
    const copy = await restored(service, ...options);
    await put(copy.sql, 'A', 4);
    await copy.migrate();
    expect(await readCaptureStatus(await copy.outbox())).toMatchObject({ state: 'lost' });
    await recoverCapture(await copy.outbox());
    await bus.drain({ database: copy.url });
    expect(bus.types()).toEqual(['A1', 'A2', 'A3', 'A4']);
  },
);

test('a schema-only dump, or one of the table alone, takes one migrate and leaves nothing over', async () => {
  const service = await createCaptured(server);
  for (const options of [['--schema-only'], ['--table', 'outbox']]) {
    const copy = await restored(service, ...options);
    await put(copy.sql, 'A', 1);
    await copy.migrate({ existing: 'publish' });
    await put(copy.sql, 'A', 2);
    const bus = await createBus(copy.url);
    await bus.drain();
    expect(bus.types()).toEqual(['A1', 'A2']);
    await uninstallOutbox(copy.pool, { table: 'outbox' });
    const left =
      await copy.sql`select from pg_publication union all select from pg_namespace where nspname = 'outbox_relay'`;
    expect(left.count).toBe(0);
  }
});

test.each([
  ['a time', 'sent_at timestamptz', { column: 'sent_at' }],
  ['a status', "state text default 'new'", { column: 'state', pending: ['new'], value: 'done' }],
  ['deletion', 'note text', 'delete'],
])('polling after capture is switched off repeats no event, where the mark is %s', async (_, column, published) => {
  const mapping = { id: 'id', type: 'type', payload: 'payload', published };
  const service = await createCaptured(server, `${DEBEZIUM}; alter table outbox add ${column}`, { mapping });
  const bus = await createBus(service.url);
  await put(service.sql, 'A', 1);
  await bus.drain();
  // As cleanup does, which leaves only a note of the event.
  await service.sql`delete from outbox_relay.captured_1`;
  await put(service.sql, 'A', 2);
  await bus.drain();
  await suspendCapture(service.pool, 'outbox');
  await put(service.sql, 'A', 3);

  await uninstallOutbox(service.pool, { table: 'outbox' });
  await service.migrate({ capture: undefined, mapping });
  await bus.drain();
  expect(bus.types()).toEqual(['A1', 'A2', 'A3']);
});

test('switching off deletes no row that was skipped or discarded', async () => {
  const service = await createService(server, DEBEZIUM);
  await put(service.sql, 'Skipped', 1);
  await service.migrate({ existing: 'skip', mapping: { id: 'id', type: 'type', payload: 'payload' } });
  await service.migrate({ mapping: { id: 'id', type: 'type', payload: 'payload', published: 'delete' } });
  await put(service.sql, 'Sent', 1);
  await (await createBus(service.url)).drain();
  await put(service.sql, 'Discarded', 1);
  await suspendCapture(service.pool, 'outbox');
  await service.sql`update outbox_relay.captured_1 set relay_discarded_at = now() where published_at is null`;

  await uninstallOutbox(service.pool, { table: 'outbox' });
  expect((await service.sql`select type from outbox order by 1`.values()).flat()).toEqual(['Discarded1', 'Skipped1']);
});

test('switching off does not mark a row that the service has made pending since it was skipped', async () => {
  const service = await createService(server, `${DEBEZIUM}; alter table outbox add sent boolean`);
  await put(service.sql, 'A', 1);
  await service.sql`update outbox set sent = true`;
  await service.migrate({ mapping: { id: 'id', type: 'type', payload: 'payload', published: { column: 'sent' } } });
  await service.sql`update outbox set sent = false`;
  await uninstallOutbox(service.pool, { table: 'outbox' });
  expect(await service.sql`select sent from outbox`).toEqual([{ sent: false }]);
});

test('capture of an append-only table can be switched off', async () => {
  const service = await createCaptured(
    server,
    `${DEBEZIUM}; alter table outbox add sent_at timestamptz;
    create function refuse() returns trigger language plpgsql as 'begin raise ''append only''; end';
    create trigger refuse before update on outbox execute function refuse()`,
  );
  await put(service.sql, 'A', 1);
  await (await createBus(service.url)).drain();
  expect(await uninstallOutbox(service.pool, { table: 'outbox' })).toEqual({ outcome: 'uninstalled' });
});

test('a recovery that fails leaves the slot lost, and can be run again', async () => {
  const service = await createCaptured(server);
  await loseSlot(service);
  await put(service.sql, 'A', 1);
  await service.sql`alter table outbox_relay.captured_1 add constraint disk_full check (false)`;
  const outbox = await service.outbox();
  await expect(recoverCapture(outbox)).rejects.toThrow('disk_full');
  expect(await captureFindings(outbox)).toMatchObject([{ remedy: expect.stringContaining('recover') }]);
  expect((await service.slots()).count).toBe(0);
  await service.sql`alter table outbox_relay.captured_1 drop constraint disk_full`;
  expect(await recoverCapture(outbox)).toMatchObject({ recovered: 1 });
});

test('a partition that is attached with rows is reported until recover has taken them', async () => {
  const service = await createCaptured(server, PARTITIONED);
  const bus = await createBus(service.url);
  const outbox = await service.outbox();
  await service.sql.unsafe(`create table loaded (like outbox); insert into loaded values (11, 'brought', '{}');
    alter table outbox attach partition loaded for values from (10) to (20); insert into outbox values (12, 'new', '{}')`);
  await expect(bus.drain()).rejects.toThrow(/the rows that loaded held.*outbox-relay recover/);
  expect(await readCaptureStatus(outbox)).toMatchObject({ state: 'lost' });
  expect(await recoverCapture(outbox)).toMatchObject({ recovered: 1 });
  await bus.drain();
  expect(bus.types().sort()).toEqual(['brought', 'new']);

  // Detached, written to and attached again, with no relay running.
  await service.sql.unsafe(`alter table outbox detach partition loaded; insert into loaded values (13, 'aside', '{}');
    alter table outbox attach partition loaded for values from (10) to (20)`);
  expect(await recoverCapture(outbox)).toMatchObject({ outcome: 'recovered', recovered: 1 });
});

test('a new partition whose rows are all in the WAL raises no alarm', async () => {
  const service = await createCaptured(server, PARTITIONED);
  await service.sql.unsafe(`create table later partition of outbox default;
    insert into outbox select g, 'x', '{}' from generate_series(10, 3009) g; update outbox set payload = null`);
  await service.catchUp();
  expect(await service.captured()).toHaveLength(3000);
  expect(await service.state()).toMatchObject({ uncheckedPartitions: [], attachedWithRows: null });
});

test('a child table by inheritance, which the publication lacks, counts as a loss', async () => {
  const service = await createCaptured(server);
  await service.sql.unsafe(`create table child () inherits (outbox); insert into child (type) values ('A1')`);
  await expect(service.catchUp()).rejects.toMatchObject({ code: 'SLOT_LOST' });
  await recoverCapture(await service.outbox());
  await service.sql`insert into child (type) values ('A2')`;
  await service.catchUp();
  expect(await service.captured()).toEqual(['A1', 'A2']);
});

test('migrate moves capture to a table that was swapped in, under a running relay, and repeats nothing', async () => {
  const { service, bus } = await createUsed();
  const { sql } = service;
  await sql.unsafe(`create table rebuilt (like outbox including all); insert into rebuilt table outbox; ${SWAP}`);
  await put(sql, 'A', 4);
  expect(await readCaptureStatus(await service.outbox())).toMatchObject({ source: 'public.outbox', state: 'lost' });

  bus.start();
  expect(await service.migrate()).toEqual({ outcome: 'updated' });
  await sql`drop table old`;
  await put(sql, 'A', 5);
  await expect.poll(bus.types).toEqual(['A1', 'A2', 'A3', 'A4', 'A5']);
  expect((await service.slots()).count).toBe(1);
  await expect.poll(async () => captureFindings(await service.outbox())).toEqual([]);
});

test('doctor names the slot of a table that is gone, and uninstall reaches it', async () => {
  const service = await createCaptured(server);
  const { sql, pool } = service;
  // Two captures under one name, as version 0.1.0 left them after a swap.
  await sql.unsafe(DEBEZIUM.replace('outbox', 'rebuilt'));
  await service.migrate({ table: 'rebuilt' });
  await sql.unsafe(`${SWAP}; drop table old`);
  await service.migrate();
  const remedy = 'Run "outbox-relay uninstall --table outbox_relay.captured_1".';
  expect(await captureFindings(await service.outbox())).toMatchObject([{ remedy }]);

  await uninstallOutbox(pool, { table: 'outbox_relay.captured_1' });
  expect((await service.slots()).count).toBe(1);
  expect(await captureFindings(await service.outbox())).toEqual([]);
});
