import { expect, test, vi } from 'vitest';
import { cleanupSource } from '../../lib/capture/cleanup.ts';
import { recoverCapture } from '../../lib/capture/lifecycle/recover.ts';
import { captureFindings, readCaptureStatus } from '../../lib/capture/status.ts';
import { cleanup } from '../../lib/operations/cleanup/expire.ts';
import { SETTINGS } from '../../lib/store/runner.ts';
import { createBus, createCaptured, createService, DEBEZIUM, fill, loseSlot, ownCluster, put } from './support.ts';

const server = ownCluster();

test("a drain publishes Debezium's table with no mapping, digits intact, and parks only the bad row", async () => {
  const { sql, url, rows } = await createCaptured(server);
  const bus = await createBus(url);
  await sql`insert into outbox (aggregateid, type) values ('bad', null)`;
  const [{ id }] = await sql.begin(async (tx) => {
    await tx`insert into outbox (aggregatetype, aggregateid, type, payload)
      values ('order', '7', 'paid', '{"n": 9007199254740993, "p": 1.10}')`;
    return tx`delete from outbox where type = 'paid' returning id`;
  });

  expect(await bus.drain()).toMatchObject({ ended: 'drained', published: 1, parked: 1 });
  const [{ body }] = bus.aws.accepted;
  expect(JSON.parse(body)).toMatchObject({ id, type: 'paid', subject: '7', aggregatetype: 'order' });
  expect(body).toContain('"data":{"n": 9007199254740993, "p": 1.10}');
  expect((await rows()).map((row) => row.relay_parked_at !== null)).toEqual([true, false]);
});

test('a drain waits for the capture of another worker', async () => {
  const service = await createCaptured(server);
  const bus = await createBus(service.url);
  const holder = await service.start();
  await expect.poll(() => holder.caughtUp).toBe(true);
  await fill(service.sql, 100);
  expect(await bus.drain()).toMatchObject({ published: 100 });
});

test('a successor takes over the slot while another worker goes on', async () => {
  // On a busy machine the handover can wait longer than this for a claim, and would say so.
  vi.spyOn(SETTINGS, 'lock_timeout', 'get').mockReturnValue('10s');
  const service = await createCaptured(server);
  const bus = await createBus(service.url);
  const first = bus.start({ slot: '0' });
  await put(service.sql, 'A', 1);
  await expect.poll(bus.types).toEqual(['A1']);
  await expect.poll(async () => (await service.sql`select from outbox_relay.heartbeats`).count).toBe(1);

  bus.start({ slot: '0' });
  bus.start({ slot: '1' });
  await put(service.sql, 'A', 2);
  expect(await first.done).toMatchObject({ ended: 'succeeded' });
  await put(service.sql, 'A', 3);
  await expect.poll(bus.types).toEqual(['A1', 'A2', 'A3']);
  expect(bus.log.lines.filter(({ message }) => message !== 'The relay has started')).toEqual([]);
});

test('neither an outage nor a missing bus holds back the log', async () => {
  const service = await createCaptured(server);
  const bus = await createBus(service.url);
  await put(service.sql, 'A', 1);
  await expect(bus.start({ to: 'eventbridge:missing' }).done).rejects.toThrow('missing');
  expect(await service.captured()).toEqual(['A1']);

  bus.aws.intercept(() => ({ error: 'outage' }));
  bus.start();
  await put(service.sql, 'A', 2);
  await expect.poll(service.captured).toEqual(['A1', 'A2']);
});

test("the relay never reads the service's table", async () => {
  const service = await createCaptured(server);
  const bus = await createBus(service.url);
  await put(service.sql, 'A', 1);
  await service.sql.begin(async (tx) => {
    await tx`lock table outbox`;
    expect(await bus.drain()).toMatchObject({ published: 1 });
  });
});

test('status and doctor show retained log and a capture that has fallen behind', async () => {
  const service = await createCaptured(server);
  const outbox = await service.outbox();
  await fill(service.sql, 1000);
  const status = await readCaptureStatus(outbox);
  expect(status).toMatchObject({ state: 'idle', slot: (await service.slots())[0].slot_name, trouble: null });
  expect(status.retainedWalBytes).toBeGreaterThan(100_000);
  expect(await captureFindings(outbox)).toEqual([]);

  await service.sql`update outbox_relay.captures set reached_at = now() - interval '1 h'`;
  expect(await captureFindings(outbox)).toMatchObject([{ remedy: expect.stringContaining('No relay') }]);
  await service.start();
  await expect.poll(() => captureFindings(outbox)).toEqual([]);
  expect(await readCaptureStatus(outbox)).toMatchObject({ state: 'streaming' });
});

test("cleanup deletes the service's rows only under a stated retention, but none that is referred to", async () => {
  const service = await createService(
    server,
    `${DEBEZIUM}; create table audit (event uuid references outbox on delete cascade)`,
  );
  const { sql } = service;
  await put(sql, 'skipped', 1);
  await service.migrate({ existing: 'skip' });
  for (const name of ['old', 'recent', 'referred', 'gone']) await put(sql, name, 1);
  await sql`insert into audit select id from outbox where type = 'referred1'`;
  await sql`delete from outbox where type = 'gone1'`;
  await (await createBus(service.url)).drain();
  await put(sql, 'pending', 1);
  await service.catchUp();
  await sql`update outbox_relay.captured_1 set published_at = published_at - interval '8 days' where event_type <> 'recent1'`;
  await sql`update outbox_relay.spent_1 set skipped_at = skipped_at - interval '8 days'`;

  const outbox = await service.outbox();
  async function leftAfter(options) {
    await cleanup(outbox, options);
    await cleanupSource(outbox, options);
    return (await sql`select aggregateid from outbox order by 1`).map((row) => row.aggregateid);
  }
  const all = ['old', 'pending', 'recent', 'referred', 'skipped'];
  expect(await leftAfter({})).toEqual(all);
  expect(await service.captured()).toEqual(['recent1', 'pending1']);
  expect(await leftAfter({ retention: '9d' })).toEqual(all);
  expect(await leftAfter({ retention: '7d', archive: { add: async () => {} } })).toEqual(all);
  expect(await leftAfter({ retention: '7d' })).toEqual(['pending', 'recent', 'referred']);
  await sql`delete from audit`;
  expect(await leftAfter({})).toEqual(['pending', 'recent', 'referred']);
  expect(await leftAfter({ retention: '7d' })).toEqual(['pending', 'recent']);
  expect((await sql`select from outbox_relay.spent_1 union all select from outbox_relay.kept_1`).count).toBe(0);
});

test('with a marker, cleanup deletes by default the rows that it has published, and keeps the older ones', async () => {
  const service = await createCaptured(
    server,
    `create table outbox (id serial primary key, type text, payload jsonb, sent_at timestamptz);
    insert into outbox (type, payload, sent_at) values ('before', '{}', '2020-01-01'), ('ours', '{}', null)`,
  );
  await service.sql`update outbox_relay.captured_1 set published_at = now() - interval '8 days'`;
  const outbox = await service.outbox();
  await cleanup(outbox);
  expect(await cleanupSource(outbox)).toEqual({ deleted: 1, finished: true });
  expect((await service.sql`select type from outbox`).map(({ type }) => type)).toEqual(['before']);
});

test('rows that cleanup has kept take a few bytes each, and recover does not send them again', async () => {
  const service = await createCaptured(server);
  const { sql } = service;
  await fill(sql, 2500);
  await service.catchUp();
  await sql`delete from outbox where type::int <= 500`;
  await sql`update outbox_relay.captured_1 set published_at = '2020-01-01'`;
  const outbox = await service.outbox();
  await cleanup(outbox, { archive: { add: async () => {} } });
  expect(await cleanupSource(outbox, { archive: true })).toEqual({ deleted: 0, finished: true });
  const [stored] = await sql`select sum(pg_column_size(hashes))::int as bytes,
    (select count(*)::int from outbox_relay.spent_1) as entries from outbox_relay.kept_1`;
  expect(stored.entries).toBe(0);
  expect(stored.bytes).toBeLessThan(2000 * 9);

  await loseSlot(service);
  await put(sql, 'A', 1);
  expect(await recoverCapture(outbox)).toMatchObject({ recovered: 1 });
  expect(await cleanupSource(outbox, { retention: '30d', archive: true })).toEqual({ deleted: 2000, finished: true });
});

test("cleanup leaves a service's row that has taken over the key of an old event", async () => {
  const service = await createCaptured(server, 'create table outbox (id int primary key, type text, payload jsonb)');
  const { sql } = service;
  await sql`insert into outbox values (1, 'old', '{}')`;
  await sql`delete from outbox`;
  await sql`insert into outbox values (1, 'new', '{}')`;
  await service.catchUp();
  await sql`update outbox_relay.captured_1 set published_at = '2020-01-01' where event_type = 'old'`;
  const outbox = await service.outbox();
  expect(await cleanup(outbox)).toMatchObject({ deleted: 1 });
  expect(await cleanupSource(outbox, { retention: '7d' })).toMatchObject({ deleted: 0 });
});

test("cleanup finds the service's rows by their key, and does not read the table for each batch", async () => {
  const service = await createCaptured(server);
  const { sql } = service;
  await fill(sql, 200);
  await service.catchUp();
  await sql.unsafe(`delete from outbox_relay.captured_1; analyze outbox; create table scans (rows_read bigint);
    create function note() returns trigger language plpgsql as $$ begin
      insert into scans select seq_tup_read from pg_stat_xact_user_tables where relid = tg_relid; return null; end $$;
    create trigger note after delete on outbox execute function note()`);
  expect(await cleanupSource(await service.outbox(), { retention: '0s' })).toMatchObject({ deleted: 200 });
  expect([...(await sql`select rows_read::int from scans`)]).toEqual([{ rows_read: 0 }]);
});
