import { expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../lib/index.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { drain } from '../adoption/service.ts';
import { lease } from '../store/leases.ts';
import { client } from '../support/database.ts';
import { createOutbox, fill, put, relayPool } from '../support/outbox.ts';
import { startPostgres } from '../support/postgres-server.ts';

/** A1 and A2 are inserted first and committed last. */
function overtake(sql, { mode = '', before = '', after = '' } = {}) {
  return sql.begin(mode, async (tx) => {
    await tx.unsafe(before);
    await put(tx, 'A', 1);
    await put(tx, 'A', 2);
    await put(sql, 'A', 3);
    await tx.unsafe(after);
  });
}

test.each([
  ['read committed', {}],
  ['repeatable read', { mode: 'isolation level repeatable read' }],
  ['serializable', { mode: 'isolation level serializable' }],
  ['a replica session', { before: 'set local session_replication_role = replica' }],
  ['a later update of the row', { after: `update outbox set headers = '{}'` }],
  ["an update of the other's row", { after: `update outbox set headers = '{}' where payload->>'name' = 'A3'` }],
  ['a reset of all settings', { after: 'reset all' }],
])('order is commit order under %s', async (_, options) => {
  const { sql, outbox } = await createOutbox();
  await overtake(sql, options);
  expect((await lease(outbox)).names).toEqual(['A3', 'A1', 'A2']);
});

test("one transaction's events keep their order", async () => {
  const { sql, outbox } = await createOutbox();
  await fill(sql, 20, `'A'`);
  expect((await lease(outbox)).names).toEqual(Array.from({ length: 20 }, (_, index) => `A/${index + 1}`));
});

test('savepoints change nothing, although the first row is rolled back', async () => {
  const { sql, outbox } = await createOutbox();
  await sql.begin(async (tx) => {
    await tx`savepoint first`;
    await put(tx, 'A', 0);
    await tx`rollback to first`;
    await tx.savepoint((inner) => put(inner, 'A', 2));
    await put(sql, 'A', 1);
    await put(tx, 'A', 3);
  });
  expect((await lease(outbox)).names).toEqual(['A1', 'A2', 'A3']);
});

test('a row that is inserted after SET CONSTRAINTS has fired the trigger takes its place at commit', async () => {
  const { sql, outbox } = await createOutbox();
  await sql.begin(async (tx) => {
    await put(tx, 'A', 1);
    await tx`set constraints all immediate`;
    await put(tx, 'A', 2);
    await tx`set constraints all deferred`;
    await put(tx, 'A', 4);
    await put(sql, 'A', 3);
  });
  expect((await lease(outbox)).names).toEqual(['A1', 'A2', 'A3', 'A4']);
});

test("an event that the service's own deferred trigger inserts is logged too", async () => {
  const { sql, outbox } = await createOutbox();
  await sql.unsafe(`create table orders (id int);
    create function announce() returns trigger language plpgsql as $$ begin
      insert into outbox (aggregate_id, event_type, payload) values ('A', 'test', '{"name": "A4"}');
      return null;
    end $$;
    create constraint trigger announce after insert on orders initially deferred for each row execute function announce()`);
  await overtake(sql, { after: 'insert into orders values (1)' });
  expect(
    await sql`select from outbox t join outbox_relay.commits c on xid = relay_xid
    where relay_order between first_order and position`,
  ).toHaveLength(4);
  expect((await lease(outbox)).names).toEqual(['A3', 'A1', 'A2', 'A4']);
});

test('two-phase commits go in the order of their PREPARE', async () => {
  const server = await startPostgres({ max_prepared_transactions: 2 });
  onTestFinished(server.stop);
  const [sql, pool] = [client(server.url, { max: 1 }), relayPool(server.url)];
  await migrate(pool, { table: 'outbox' });
  for (const n of [1, 2]) {
    await sql`begin`;
    await put(sql, 'A', n);
    await sql.unsafe(`prepare transaction 'tx${n}'`);
  }
  for (const n of [2, 1]) await sql.unsafe(`commit prepared 'tx${n}'`);
  expect((await lease(await openOutbox(pool, 'outbox'))).names).toEqual(['A1', 'A2']);
});

test('delayed events that are due together keep their order, whatever was written between them', async () => {
  const { sql, outbox } = await createOutbox();
  await sql`insert into outbox (aggregate_id, event_type, payload, relay_deliver_at)
    select 'A', 't', jsonb_build_object('name', 'A' || g), case when g <> 2 then now() + interval '1 h' end
    from generate_series(1, 3) g`;
  await sql`update outbox set relay_deliver_at = now() where relay_deliver_at is not null`;
  expect((await lease(outbox)).names).toEqual(['A2', 'A1', 'A3']);
});

test('a writer needs only INSERT', async () => {
  const { sql, url, name, outbox } = await createOutbox();
  await sql.unsafe(`create role ${name} login; grant insert on outbox to ${name}`);
  await overtake(client(url.replace('postgres@', `${name}@`)));
  expect((await lease(outbox)).names).toEqual(['A3', 'A1', 'A2']);
});

test("a writer's search_path cannot put its own code in the trigger", async () => {
  const { sql, outbox } = await createOutbox();
  await sql.unsafe(`create schema trap;
    create function trap.fail(bigint, bigint) returns boolean language plpgsql as 'begin raise ''ran''; end';
    create operator trap.> (function = trap.fail, leftarg = bigint, rightarg = bigint);
    create operator trap.= (function = trap.fail, leftarg = bigint, rightarg = bigint);
    create function trap.nextval(regclass) returns bigint language sql as 'select 1 / 0';
    create function trap.hashtextextended(text, bigint) returns bigint language sql as 'select 1 / 0';
    create function trap.current_setting(text) returns text language sql as 'select (1 / 0)::text'`);
  await overtake(sql, { before: 'set local search_path = trap, pg_catalog, public' });
  expect((await lease(outbox)).names).toEqual(['A3', 'A1', 'A2']);
});

test('serializable writers do not fail because of the trigger', async () => {
  const { sql, count } = await createOutbox();
  await sql`analyze outbox`;
  const writer = async (id) => {
    for (let n = 0; n < 40; n++) await sql.begin('isolation level serializable', (tx) => put(tx, `k${id % 2}`, n));
  };
  await Promise.all([0, 1, 2, 3, 4, 5].map(writer));
  expect(await count()).toBe(240);
});

test('commits succeed, in order, after the table or a column is renamed', async () => {
  const { sql, pool } = await createOutbox();
  await sql.unsafe('create schema moved; alter table outbox rename to events; alter table events set schema moved');
  await sql`create view outbox as select * from moved.events`;
  await overtake(sql);
  await migrate(pool, { table: 'moved.events' });
  expect((await lease(await openOutbox(pool, 'moved.events'))).names).toEqual(['A3', 'A1', 'A2']);

  await sql`alter table moved.events rename aggregate_id to entity`;
  await overtake(sql);
  const latest =
    await sql`select payload->>'name' as name from moved.events join outbox_relay.commits on xid = relay_xid
    where relay_sequence is null order by position, relay_order`;
  expect(latest.map(({ name }) => name)).toEqual(['A3', 'A1', 'A2']);
});

test("commits succeed whichever of the relay's columns is renamed, and migrate asks for its name back", async () => {
  const { sql, pool, outbox } = await createOutbox();
  const names = outbox.layout.table.columns.map(({ name }) => name).filter((name) => name.startsWith('relay_'));
  expect(names).toContain('relay_order');
  for (const [n, name] of names.entries()) {
    await sql.unsafe(`alter table outbox rename ${name} to other`);
    await put(sql, 'A', 2 * n);
    // As an ORM writes it, which brings in the other trigger.
    await sql.unsafe(`insert into outbox (aggregate_id, event_type, payload, ${name === 'relay_xid' ? 'other' : 'relay_xid'})
      values ('A', 'test', '{"name": "A${2 * n + 1}"}', null)`);
    await expect(migrate(pool, { table: 'outbox' })).rejects.toThrow(`"other" in place of ${name}.`);
    await sql.unsafe(`alter table outbox rename other to ${name}`);
  }
  expect(await drain(pool)).toHaveLength(2 * names.length);
});

test('writers are never made to notify', async () => {
  const { sql } = await createOutbox();
  const routines = await sql`select prosrc from pg_proc join pg_trigger on tgfoid = pg_proc.oid
    where starts_with(proname, 'outbox_relay_') union all
    select prosrc from pg_proc where pronamespace = 'outbox_relay'::regnamespace`;
  expect(routines.length).toBeGreaterThan(0);
  expect(routines.filter(({ prosrc }) => /notify/i.test(prosrc))).toEqual([]);
});
