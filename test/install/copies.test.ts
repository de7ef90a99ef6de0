import { execFileSync, spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { inspectSchema } from '../../lib/install/diagnose.ts';
import { createService, drain, insertNumbers, reusingDatabase } from '../adoption/service.ts';
import { postgresProgram } from '../support/postgres-server.ts';

/** No name in it suggests a mapping, and it has no marker. */
const TABLE =
  'create table outbox (id bigserial primary key, aggregate_id text, c text default $$test$$, payload jsonb)';
const MAPPING = { id: 'id', aggregateId: 'aggregate_id', type: 'c', payload: 'payload' };
const freshService = reusingDatabase();
const freshCopy = reusingDatabase();
const freshDumped = reusingDatabase();

const dump = ({ url }, ...flags) => execFileSync(postgresProgram('pg_dump'), [...flags, url]);
/** Goes on after an error, as psql and pg_restore do by default. */
const restore = ({ url }, input, program = 'psql', ...flags) =>
  spawnSync(postgresProgram(program), [...flags, '-d', url], { input });
const binding = (service) =>
  service.value("select source from outbox_relay.outboxes where relation = 'outbox'::regclass");

/** Outbox number 2, bound, with event 1 published and with 3 and 2 pending, in that order. */
async function original(create = freshService) {
  const service = await create(TABLE);
  await service.migrate({ table: 'other' });
  await service.migrate({ mapping: MAPPING });
  await service.run(insertNumbers(1, 1));
  await service.drain();
  await service.run("insert into outbox (id, aggregate_id, payload) values (30, 'A', '3')");
  await service.run(insertNumbers(2, 2));
  return service;
}

let dumped;
/** A dump of an original that no test changes. */
async function dumpOfOriginal(...flags) {
  dumped ??= await original(freshDumped);
  return dump(dumped, ...flags);
}

async function expectRepaired(copy, pending, options) {
  await copy.run(insertNumbers(4, 4));
  await copy.migrate(options);
  expect(await copy.migrate()).toEqual({ outcome: 'unchanged' });
  expect(await inspectSchema(await copy.open())).toEqual([]);
  await copy.run(insertNumbers(5, 5));
  expect(await copy.sent()).toEqual([...pending, 4, 5]);
}

test.each([
  [[], [3, 2], 'shop'],
  [['--no-owner', '--no-acl', '--clean', '--if-exists'], [3, 2], 'shop'],
  [['--inserts', '--no-comments'], [3, 2], 'shop'],
  [['--format=custom'], [3, 2], 'shop'],
  [['--schema-only'], []],
  [['--schema=public'], [3, 2]],
  [['--table=outbox'], [3, 2]],
  [['--exclude-table-data=outbox_relay.*'], [3, 2]],
])('one migrate repairs a copy made by pg_dump %j', async (flags, pending, source) => {
  const input = await dumpOfOriginal(...flags);
  const copy = await freshCopy();
  restore(copy, input, flags.includes('--format=custom') ? 'pg_restore' : 'psql');
  if (source) expect(await binding(copy)).toBe(source);
  // A stack goes on passing what was decided at adoption.
  await expectRepaired(copy, pending, { existing: 'skip' });
});

test('data restored into a database that was migrated afresh keeps its order', async () => {
  const input = await dumpOfOriginal('--data-only', '--table=outbox', '--table=outbox_id_seq');
  const copy = await freshCopy(TABLE);
  await copy.migrate({ mapping: MAPPING });
  restore(copy, input);
  await expectRepaired(copy, [3, 2]);
});

test('the outboxes of a schema-only copy keep their numbers, in whichever order they are migrated', async () => {
  const input = await dumpOfOriginal('--schema-only');
  const copy = await freshCopy();
  restore(copy, input);
  for (const table of ['third', 'outbox', 'other']) await copy.migrate({ table });
  const names = 'select array_agg(relation::text order by number) from outbox_relay.outboxes';
  expect(await copy.value(names)).toEqual(['other', 'outbox', 'third']);
});

test('a table that is dropped and restored in place keeps its binding, even if another is migrated first', async () => {
  const service = await original();
  restore(service, dump(service, '--clean', '--table=outbox'));
  await expect(service.open()).rejects.toMatchObject({ code: 'NOT_MIGRATED' });
  await service.migrate({ table: 'third' });
  await service.migrate();
  expect(await binding(service)).toBe('shop');
  await expectRepaired(service, [3, 2]);
});

test('a registration that points at the wrong table is taken back', async () => {
  const service = await original();
  await service.run("create table wrong (); update outbox_relay.outboxes set relation = 'wrong' where number = 2");
  expect(await service.migrate()).toEqual({ outcome: 'updated' });
  expect(await binding(service)).toBe('shop');
  await expectRepaired(service, [3, 2]);
});

test('a copy in another schema becomes an outbox of its own, and leaves the original alone', async () => {
  const service = await original(createService);
  const text = dump(service, '--table=outbox').toString().replaceAll('public.outbox', 'clone.outbox');
  await service.run('create schema clone');
  restore(service, text.replaceAll('INDEX public.', 'INDEX clone.'));
  expect(await service.migrate({ table: 'clone.outbox' })).toEqual({ outcome: 'adopted' });
  expect((await drain(service.pool, 'clone.outbox', 'clone')).map(({ data }) => data)).toEqual([3, 2]);
  expect(await service.migrate()).toEqual({ outcome: 'unchanged' });
  expect(await service.sent()).toEqual([3, 2]);
});

test("an ORM's schema file, with the columns and their defaults alone, is adopted", async () => {
  const service = await freshService();
  await service.migrate();
  await service.run(`create table copied (like outbox including defaults, primary key (id));
    drop table outbox; drop schema outbox_relay cascade; alter table copied rename to outbox;
    alter table outbox alter event_type set default 'test'`);
  await expectRepaired(service, []);
});

test('a table that has moved to another schema is named by doctor, and repaired', async () => {
  const service = await original();
  await service.run('create schema moved; alter table outbox set schema moved');
  const moved = { table: 'moved.outbox' };
  expect(await inspectSchema(await service.open(moved.table))).toMatchObject([{ severity: 'error' }]);
  expect(await service.migrate(moved)).toEqual({ outcome: 'updated' });
  expect((await drain(service.pool, moved.table)).map(({ data }) => data)).toEqual([3, 2]);
});

test('an index is rebuilt when a new column has taken the name of one that it reads', async () => {
  const service = await original();
  await service.run(`alter table outbox rename aggregate_id to old_id; alter table outbox add aggregate_id text;
    update outbox set aggregate_id = old_id`);
  await expectRepaired(service, [3, 2]);
  expect(await service.value("select count(*)::int from pg_indexes where indexdef like '%old_id%'")).toBe(0);
});

test('a table that is rebuilt with LIKE and swapped in keeps its mapping, and one set of indexes', async () => {
  const service = await original();
  await service.run(`create index own_index on outbox (relay_order);
    create table rebuilt (like outbox including all); insert into rebuilt select * from outbox;
    alter table outbox rename to old; alter table rebuilt rename to outbox;
    alter sequence outbox_id_seq owned by outbox.id; drop table old`);
  await expectRepaired(service, [3, 2]);
  const indexes =
    "select array_agg(regexp_replace(indexname, '_3_.*', '') order by indexname) from pg_indexes where tablename = 'outbox'";
  const ours = ['delayed', 'pending', 'published', 'queue'].map((kind) => `outbox_relay_${kind}`);
  expect(await service.value(indexes)).toEqual([...ours, 'rebuilt_pkey', 'rebuilt_relay_order_idx']);
});

test('a schema that is cloned and given to another role stops neither tenant', async () => {
  const service = await original(createService);
  const { name } = await service.role();
  const text = dump(service, '--schema-only', '--schema=public').toString();
  restore(service, text.replace(/(?<!FROM |TO )\bpublic\b/g, 'clone'));
  await service.run(`alter schema clone owner to ${name}; alter table clone.outbox owner to ${name}`);
  const insert = (n) => insertNumbers(n, n).replace('outbox', 'clone.outbox');
  const overtaken = await service.hold(insert(12));
  await service.run(insert(11));
  await overtaken`commit`;

  expect(await service.migrate({ table: 'clone.outbox' })).toEqual({ outcome: 'adopted' });
  expect(await service.migrate()).toEqual({ outcome: 'unchanged' });
  expect(await service.sent()).toEqual([3, 2]);
  expect((await drain(service.pool, 'clone.outbox', 'clone')).map(({ data }) => data)).toEqual([11, 12]);
});

test('no index has a comment, which some tools that clone schemas cannot copy', async () => {
  const service = await original();
  expect(
    await service.sql`select from pg_description join pg_index on indexrelid = objoid
    where classoid = 'pg_class'::regclass`,
  ).toHaveLength(0);
});
