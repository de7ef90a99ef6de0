import { gunzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { migrateInbox } from '../../lib/consumer/inbox/migrate.ts';
import { runInProcess } from '../cli/in-process.ts';
import { createDatabase } from '../support/database.ts';
import { put, relayPool } from '../support/outbox.ts';
import { createOperatorScene, fillHistory, lockRows } from './scene.ts';

const BUCKETS = ['--payload-bucket', 'payloads', '--archive-bucket', 'archive'];

/** Customers A, B and C each have a payload in every store. */
async function createShop() {
  const scene = await createOperatorScene();
  const { sql, aws, ask, command, drain, idOf } = scene;
  for (const name of ['payloads', 'archive']) aws.createBucket(name);
  await sql`insert into outbox (aggregate_type, aggregate_id, event_type, payload, headers)
    select 'customer', who, kind, jsonb_build_object('name', who || kind, 'secret', 'secret-' || who,
      'filler', case when kind ~ 'large' then repeat('x', 1100000) end), jsonb_build_object('by', 'secret-' || who)
    from unnest('{lost-large,archived,repaired,kept,discarded}'::text[]) with ordinality kinds(kind, n), unnest('{A,B,C}'::text[]) who
    order by n`;
  await sql`update outbox set relay_parked_at = now() where event_type = 'repaired'`;
  await command('discard', '--type', 'discarded', '--yes');
  for (const who of 'ABC') {
    const { request } = await ask('previewRepair', { id: await idOf(`${who}repaired`) });
    await ask('repair', { ...request, payload: '{}' });
  }
  await drain({ payloadBucket: 'payloads' });
  await sql`delete from outbox where event_type = 'lost-large'`;
  await sql`update outbox set published_at = now() - interval '9 days' where event_type in ('archived', 'repaired')`;
  await command('cleanup', '--archive-bucket', 'archive');

  /** How often a customer's secret occurs in each store. */
  async function traces(who) {
    const inBucket = (name, read) =>
      [...aws.objects].flatMap(([key, { body }]) => (key.includes(name) ? `${read(body)}` : []));
    const stores = {
      outbox: await sql`select * from outbox`,
      journal: await sql`select * from outbox_relay.journal`,
      payloads: inBucket('//payloads/', String),
      archive: inBucket('//archive/', gunzipSync),
    };
    return Object.values(stores).map((store) => JSON.stringify(store).split(`secret-${who}`).length - 1);
  }
  return { ...scene, traces, erase: (who, ...words) => command('erase', '--aggregate', who, ...BUCKETS, ...words) };
}

test('erase removes one aggregate from every store, and a refusal changes nothing', async () => {
  const { sql, aws, url, command, erase, traces, ask } = await createShop();
  const whole = await traces('A');
  expect(Math.min(...whole)).toBeGreaterThan(0);
  const refuses = (result, error, code = 1) =>
    expect(result).toMatchObject({ code, stderr: expect.stringMatching(error) });

  refuses(
    await erase('A'),
    /Not reached:.*backups.*2 rows, 1 old payload in the journal, 1 object in the payload bucket, 2 events/s,
    3,
  );
  refuses(await erase('A', '-y', '--aggregate-type', ''), /--aggregate-type/);
  refuses(await command('erase', '-y'), /--aggregate is missing/);
  for (const action of ['ListObjectsV2', 'GetObject', 'PutObject', 'DeleteObject']) {
    aws.intercept((call) => (call.action === action ? { error: 'deny' } : undefined));
    refuses(await erase('A', '-y'), /AccessDenied.*allow s3:/);
  }
  aws.intercept();
  const role = `eraser_${Date.now()}`;
  await sql.unsafe(`create role ${role} login password 'x'`);
  await command('migrate', '--grant-to', role);
  const asRole = Object.assign(new URL(url), { username: role, password: 'x' }).href;
  const eraseAsRole = () =>
    runInProcess(['erase', '--aggregate', 'A', ...BUCKETS, '-y', '--reason', 'asked', '--json'], {
      DATABASE_URL: asRole,
    });
  const denied = await eraseAsRole();
  refuses(denied, /DATABASE_PRIVILEGE/);
  await sql`insert into outbox (aggregate_type, aggregate_id, event_type, payload, relay_deliver_at)
    values ('order', 'A', 'later', '{}', now() + interval '1 day')`;
  refuses(await erase('A', '-y'), /1 event that a relay has yet to send/);
  await command('discard', '--type', 'later', '--yes');
  refuses(await erase('A', '-y'), /2 types have this id: customer, order/);
  expect(await erase('A', '-y', '--aggregate-type', 'order')).toMatchObject({ code: 0 });
  expect(await traces('A')).toEqual(whole);

  await sql.unsafe(/grant .*;/.exec(denied.stderr)[0]);
  const done = await eraseAsRole();
  expect([done.code, JSON.parse(done.stdout).erased]).toEqual([0, 4]);
  expect([await traces('A'), await traces('B')]).toEqual([[0, 0, 0, 0], whole]);
  expect((await ask('history')).entries[0]).toMatchObject({
    operation: 'erase',
    user: role,
    reason: 'asked',
    count: 4,
  });
  expect(await erase('A')).toMatchObject({ code: 0, stdout: expect.stringContaining('nothing to erase') });
});

test('erase can be repeated after a failure, and two erasures of one object both hold', async () => {
  const { aws, sql, ask, erase, traces } = await createShop();
  const unlock = await lockRows(sql, "aggregate_id = 'A' and event_type = 'kept'");
  let puts = 0;
  aws.intercept(({ action }) => (action === 'PutObject' && ++puts > 1 ? { error: 'deny' } : undefined));
  expect(await erase('A', '-y')).toMatchObject({ code: 1, stderr: expect.stringContaining('again to finish') });
  aws.intercept();
  expect(await erase('A', '-y')).toMatchObject({ code: 2, stdout: expect.stringContaining('Left: 1 row, locked') });
  await unlock();
  expect(await erase('A', '-y')).toMatchObject({ code: 0 });

  const request = (aggregate) => ({ aggregate, payloadBucket: 'payloads', archiveBucket: 'archive' });
  let overtaking;
  aws.intercept(async ({ action }) => {
    if (action !== 'PutObject' || overtaking) return;
    overtaking = ask('erase', request('C'));
    await overtaking;
  });
  await ask('erase', request('B'));
  expect((await Promise.all([...'ABC'].map(traces))).flat()).toEqual(Array(12).fill(0));
});

test('an archive that takes many steps is searched and rewritten whole, each object once', async () => {
  const { sql, aws, command } = await createOperatorScene();
  await fillHistory(sql, 70, '20 days');
  await sql`update outbox set published_at = date_trunc('day', now() - interval '20 days', 'UTC')
    + relay_sequence % 10 * interval '1 day' + relay_sequence % 100 * interval '1 s'`;
  await command('cleanup', '--archive-bucket', aws.createBucket('archive'));
  // Two rows of a change that are written at the same moment would have one key.
  await sql.unsafe(`create function alone() returns timestamptz language sql as $$
      select outbox_relay.require(pg_try_advisory_xact_lock(1), 'written side by side'), pg_sleep(0.02); select clock_timestamp() $$;
    alter table outbox_relay.journal alter changed_at set default alone()`);
  const now = performance.now.bind(performance);
  const reads = () => aws.calls.filter(({ action }) => action === 'GetObject').length;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 1000 * reads());
  const erased = await command('erase', '--aggregate', 'h3', '--archive-bucket', 'archive', '-y', '--json').finally(
    () => clock.mockRestore(),
  );
  expect(erased.code, erased.stderr).toBe(0);
  expect([JSON.parse(erased.stdout).erased, reads()]).toEqual([10, 20]);
  expect(await sql`select from outbox_relay.history where state ? 'after'`).toHaveLength(2);
  const lines = [...aws.objects.values()].flatMap(({ body }) => `${gunzipSync(body)}`.trim().split('\n'));
  expect([lines.length, lines.filter((line) => line.includes('h3'))]).toEqual([60, []]);
});

test("erase keeps the service's own history unless told, and never a row that is referred to", async () => {
  const { sql, drain, command, count } = await createOperatorScene();
  await sql`insert into outbox (aggregate_id, event_type, payload, published_at, relay_order) values ('A', 'audit', '{}', now(), null)`;
  for (const n of [1, 2]) await put(sql, 'A', n);
  await sql`create table notes (event uuid references outbox on delete cascade)`;
  await sql`insert into notes select id from outbox where payload ->> 'name' = 'A1'`;
  await drain();
  const erase = (...words) => command('erase', '--aggregate', 'A', '-y', ...words);
  expect(await erase()).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/1 row that cleanup.*1 row that a foreign.*--payload-bucket/s),
  });
  expect(await count()).toBe(2);
  await erase('--include-kept');
  expect([await count(), (await sql`select from notes`).length]).toEqual([1, 1]);

  await sql`create table events (id serial primary key, aggregate_id text, event_type text, payload jsonb)`;
  await command('migrate', '--table', 'events');
  await sql`insert into events (aggregate_id, event_type, payload) values ('A', 'one', '{}'), ('B', 'two', '{}')`;
  await drain({ table: 'events', source: 'store' });
  expect([(await erase('--table', 'events')).code, (await sql`select from events`).length]).toEqual([2, 2]);
  expect([(await erase('--table', 'events', '--include-kept')).code, (await sql`select from events`).length]).toEqual([
    0, 1,
  ]);
});

test('erase --inbox removes the subject and ended sagas, and a duplicate is still dropped', async () => {
  const { sql, url } = await createDatabase();
  await migrateInbox(relayPool(url));
  const isNew = async (id, subject) =>
    (await sql`select inbox_record('ledger', 'shop', ${id}, 'paid', ${subject}) as new`)[0].new;
  await isNew('1', 'A');
  await isNew('2', 'B');
  await sql`insert into inbox_sagas (saga, id, status, data, progress) values ('refund', 'A', 'running', '"secret"', '{}')`;
  const erase = (...words) => runInProcess(['erase', '--inbox', '--aggregate', 'A', ...words], { DATABASE_URL: url });
  const subjects = async () => (await sql`select event_subject from inbox order by id`).map((row) => row.event_subject);
  expect(await erase('-y')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"refund" with this id has not ended'),
  });
  await sql`update inbox_sagas set status = 'completed'`;
  expect(await erase()).toMatchObject({ code: 3, stderr: expect.stringContaining('with this id: refund') });
  expect([
    (await erase('-y', '--reason', 'x')).code,
    (await erase('-y', '--table', 'nowhere')).code,
    await subjects(),
  ]).toEqual([1, 1, ['A', 'B']]);
  expect(await erase('-y')).toMatchObject({ code: 0, stdout: expect.stringContaining('1 record, and 1 saga') });
  expect([await isNew('1', 'A'), await subjects(), await sql`select from inbox_sagas`]).toEqual([
    false,
    [null, 'B'],
    [],
  ]);
});

test('a cleanup that has already read the rows does not bring them back in the archive, even if it then fails', async () => {
  const { sql, aws, ask, command, traces, count } = await createShop();
  await sql`update outbox set published_at = now() - interval '9 days' where event_type = 'kept'`;
  let erasing;
  let failing = true;
  // The object is stored only after the erasure has deleted its rows, and cleanup never hears of it.
  aws.intercept(async ({ action }) => {
    if (action !== 'PutObject' || !failing) return;
    erasing ??= ask('erase', { aggregate: 'A', payloadBucket: 'payloads', archiveBucket: 'archive' });
    await vi.waitUntil(async () => (await count("aggregate_id = 'A'")) === 0, 10_000);
    return { dropReply: true };
  });
  expect((await command('cleanup', '--archive-bucket', 'archive')).stderr).toContain('ARCHIVE_FAILED');
  failing = false;
  // Nothing is searched yet, so the lines that were archived earlier are still there too.
  expect((await traces('A'))[3]).toBe((await traces('B'))[3]);
  expect(await sql`update outbox_relay.outboxes set uploads = array[now()] where uploads <> '{}'`).toMatchObject({
    count: 1,
  });
  expect(await erasing).toMatchObject({ done: true, leftAlone: [] });
  expect(await traces('A')).toEqual([0, 0, 0, 0]);
});

test('two databases with one source and the same buckets neither erase nor replay the objects of the other', async () => {
  const { sql, url, aws, command } = await createOperatorScene();
  const other = await createOperatorScene();
  const there = (...words) => runInProcess(words, { ...aws.env, DATABASE_URL: other.url });
  for (const name of ['payloads', 'archive']) aws.createBucket(name);
  for (const [name, db, database] of [
    ['ours', sql, url],
    ['theirs', other.sql, other.url],
  ]) {
    const run = (...words) => runInProcess(words, { ...aws.env, DATABASE_URL: database });
    await db`insert into outbox (aggregate_id, event_type, payload)
      values ('7', 'large', jsonb_build_object('name', ${name}::text, 'filler', repeat('x', 1100000)))`;
    await run('run', '--drain', '--source', 'shop', '--to', 'eventbridge:shop', '--payload-bucket', 'payloads');
    await run('cleanup', '--retention', '0s', '--archive-bucket', 'archive');
  }
  const stored = () =>
    [...aws.objects].flatMap(
      ([key, { body }]) => `${key.endsWith('.gz') ? gunzipSync(body) : body}`.match(/ours|theirs/) ?? [],
    );
  expect(stored()).toEqual(['ours', 'ours', 'theirs', 'theirs']);

  const replay = async (...words) => (await command('replay', '--to', 'eventbridge:shop', ...BUCKETS, ...words)).stderr;
  expect(await replay()).toMatch(/Left out: 1 S3 object that another outbox.*sends 1 event /s);
  expect(await replay('--include-others')).toContain('sends 2 events');
  const erase = ['erase', '--aggregate', '7', ...BUCKETS, '-y'];
  expect(await command(...erase)).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('Kept whole: 2 S3 objects'),
  });
  expect(stored()).toEqual(['theirs', 'theirs']);

  // As when the table is copied without our schema, and migrated again.
  await other.sql`update outbox_relay.outboxes set uid = default`;
  expect((await there('replay', '--to', 'eventbridge:shop', ...BUCKETS)).stderr).toMatch(/include-others.*NO_HISTORY/);
  expect([(await there(...erase)).code, stored()]).toEqual([2, ['theirs', 'theirs']]);
  expect([(await there(...erase, '--include-others')).code, stored()]).toEqual([0, []]);
});

test("erase leaves the large payloads of another table with the same source, and needs an aggregate's id", async () => {
  const { sql, aws, drain, command } = await createOperatorScene();
  await sql`create table other (id uuid primary key default gen_random_uuid(), aggregate_id text, event_type text, payload jsonb)`;
  await sql`create table plain (id uuid primary key, event_type text, payload jsonb)`;
  for (const table of ['other', 'plain']) await command('migrate', '--table', table);
  const payloadBucket = aws.createBucket('payloads');
  for (const table of ['outbox', 'other']) {
    await sql`insert into ${sql(table)} (aggregate_id, event_type, payload)
      values ('7', 'large', jsonb_build_object('name', ${table}::text, 'filler', repeat('x', 1100000)))`;
    await drain({ table, payloadBucket });
  }
  const erase = (...words) => command('erase', '--aggregate', '7', '--payload-bucket', 'payloads', '-y', ...words);
  const { stdout } = await erase();
  expect([...aws.objects.values()].map(({ body }) => JSON.parse(body).name)).toEqual(['other']);
  expect(stdout).toContain('1 S3 object that another outbox has stored');
  expect(await erase('--table', 'plain')).toMatchObject({ code: 2, stdout: expect.stringContaining('no aggregate') });
});
