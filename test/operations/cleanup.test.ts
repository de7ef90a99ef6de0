import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { migrate } from '../../lib/install/migrate.ts';
import { cleanUp } from '../../lib/operations/cleanup/cleanup.ts';
import { followUpdate, holdForCutover } from '../../lib/operations/cutover.ts';
import { readCleanedBefore } from '../../lib/operations/published.ts';
import { gate } from '../relay/scene.ts';
import { startCommand } from '../support/command.ts';
import { put } from '../support/outbox.ts';
import { createOperatorScene, fillHistory, lockRows, SHOP } from './scene.ts';

const archived = (aws) =>
  [...aws.objects].flatMap(([key, { body }]) =>
    gunzipSync(body)
      .toString()
      .trimEnd()
      .split('\n')
      .map((line) => ({ key, ...JSON.parse(line) })),
  );

test('dead rows outlive cleanup, stay visible, and go out in order after a retry', async () => {
  const { sql, ask, poison, drain, names, count, finish } = await createOperatorScene();
  await put(sql, 'A', 1);
  await put(sql, 'A', 2);
  await poison('A1');
  await sql`update outbox set created_at = now() - interval '90 days'`;
  await sql`insert into outbox (event_type, payload, created_at, relay_discarded_at, relay_deliver_at) values
    ('discarded', '{}', '2000-01-01', '2000-01-01', null), ('delayed', '{}', '2000-01-01', null, '2999-01-01')`;

  expect(await ask('cleanup', { retention: '0s' })).toMatchObject({ deleted: 0, finished: true });
  expect(await count()).toBe(4);
  expect(await ask('status')).toMatchObject({ parked: 1, pending: 2 });
  await finish('retry', {});
  await drain();
  expect(names()).toEqual(['A1', 'A2']);
});

test('cleanup goes by publish time, through many batches and equal times, and waits for no lock', async () => {
  const { sql, outbox, count } = await createOperatorScene();
  await fillHistory(sql, 4500, '8 days');
  await sql`update outbox set published_at = now() - interval '8 days'`;
  await fillHistory(sql, 5, '6 days');
  await sql`update outbox set created_at = '2000-01-01' where published_at > now() - interval '7 days'`;
  const unlock = await lockRows(sql, `payload->>'name' = 'h3/1200'`);
  expect(await cleanUp(outbox, { retention: 'forever' })).toMatchObject({ deleted: 0 });
  expect(await cleanUp(outbox, { signal: AbortSignal.abort() })).toMatchObject({ deleted: 0, finished: false });
  expect(await cleanUp(outbox)).toMatchObject({
    deleted: 4499,
    deletedAtSource: 0,
    archived: 0,
    finished: true,
    notes: [],
  });
  await unlock();
  expect(await cleanUp(outbox)).toMatchObject({ deleted: 1 });
  expect(await count()).toBe(5);
});

test('rows published before adoption are kept until a retention is stated, even once replayed', async () => {
  const { sql, outbox, replay, drain } = await createOperatorScene();
  await fillHistory(sql, 7, '1 year');
  await sql`update outbox set relay_order = null, relay_sequence = null`;
  await replay({ aggregate: 'h1' });
  await drain();
  await sql`update outbox set published_at = now() - interval '30 days'`;
  expect(await cleanUp(outbox)).toMatchObject({
    deleted: 0,
    notes: [expect.stringContaining('before adoption are kept')],
  });
  expect(await cleanUp(outbox, { retention: '7d' })).toMatchObject({ deleted: 7, notes: [] });
});

test("cleanup never cascades into the service's data, though the key came after the migration", async () => {
  const { sql, ask, aws, count } = await createOperatorScene();
  await fillHistory(sql, 1100, '8 days');
  await sql`create table receipts (event uuid primary key references outbox on delete cascade)`;
  await sql`insert into receipts select id from outbox order by published_at limit 1050`;
  const result = await ask('cleanup', { archiveBucket: aws.createBucket('archive') });
  expect(result).toMatchObject({ deleted: 50, notes: ['Rows that receipts refers to are kept.'] });
  expect(await count('id in (select event from receipts)')).toBe(1050);
  expect(archived(aws)).toHaveLength(50);
});

test('the archive has each row under its day, with the payload as it was', async () => {
  const { sql, ask, aws, count } = await createOperatorScene();
  const payload = '{"n": 9007199254740993, "p": 1.10, "s": "line\\nbreak €"}';
  await sql`alter table outbox add column tenant int default 7`;
  await sql`insert into outbox (aggregate_id, event_type, payload, published_at) values
    ('A', 'paid', ${payload}::text::jsonb, '2020-03-01T23:59:59.999999Z'), ('A', 'sent', 'null', '2020-03-02T00:00:00Z')`;
  const deployment = { ...SHOP, archiveBucket: aws.createBucket('archive') };
  expect(await ask('cleanup', { archiveBucket: 'elsewhere' }, deployment)).toMatchObject({ deleted: 2, archived: 2 });
  const rows = archived(aws);
  expect(rows).toMatchObject([
    {
      key: expect.stringMatching(/^s3:\/\/archive\/public.outbox\/day=2020-03-01\/\w+\.jsonl\.gz$/),
      type: 'paid',
      payload,
    },
    { key: expect.stringContaining('/day=2020-03-02/'), aggregate_id: 'A', payload: 'null' },
  ]);
  expect(JSON.parse(rows[0].columns).tenant).toBe(7);
  expect(await count()).toBe(0);
});

test('only what is safely stored is deleted, whatever fails and whatever changes meanwhile', async () => {
  const { sql, ask, aws, count } = await createOperatorScene();
  await fillHistory(sql, 20, '8 days');
  await sql`update outbox set published_at = '2020-03-01'`;
  const clean = () => ask('cleanup', { archiveBucket: 'archive' });
  await expect(clean()).rejects.toMatchObject({
    code: 'ARCHIVE_FAILED',
    problem: expect.stringContaining('NoSuchBucket'),
  });
  aws.createBucket('archive');
  // Stored but never confirmed, which is also what a crash before the deletion leaves.
  aws.intercept(() => ({ dropReply: true }));
  await expect(clean()).rejects.toMatchObject({ code: 'ARCHIVE_FAILED' });
  expect(await count()).toBe(20);

  aws.intercept(async () => {
    aws.intercept();
    await sql`update outbox set event_type = 'corrected' where payload->>'name' = 'h1/1'`;
    await sql`update outbox set published_at = null where payload->>'name' = 'h2/2'`;
  });
  expect(await clean()).toMatchObject({ deleted: 19 });
  expect(await count('published_at is null')).toBe(1);
  // The first object was written again under the same name, and the corrected row has one of its own.
  expect(archived(aws)).toHaveLength(21);
  expect(archived(aws).filter(({ type }) => type === 'corrected')).toHaveLength(1);
});

test('large rows are archived a few at a time', async () => {
  const { sql, outbox, aws } = await createOperatorScene();
  await sql`insert into outbox (event_type, payload, published_at)
    select 'large', to_jsonb(repeat('x', 3000000)), '2020-03-01' from generate_series(1, 5)`;
  await cleanUp(outbox, { archiveBucket: aws.createBucket('archive') });
  expect(aws.objects.size).toBe(2);
  expect(archived(aws).map(({ payload }) => payload.length)).toEqual(Array(5).fill(3_000_002));
});

test("a cleanup from anywhere honours the owning stack's retention and archive, and another stack deletes nothing", async () => {
  const { sql, outbox, ask, aws, drain } = await createOperatorScene();
  for (const age of ['8 days', '40 days', '100 days']) await fillHistory(sql, 1, age);
  await holdForCutover(outbox, { ...SHOP, retention: 'forever' });
  await drain();
  const staging = { ...SHOP, source: 'staging', retention: '1s' };
  await holdForCutover(outbox, staging);
  expect(await ask('cleanup', {}, staging)).toMatchObject({ deleted: 0, notes: [expect.stringContaining('bound to')] });
  expect(await ask('cleanup')).toMatchObject({ deleted: 0 });

  await followUpdate(outbox, SHOP, { ...SHOP, retention: '90d', archiveBucket: aws.createBucket('archive') });
  expect(await ask('cleanup')).toMatchObject({ deleted: 1, archived: 1 });
  expect(await ask('cleanup', { retention: '30d' })).toMatchObject({ deleted: 1, archived: 1 });
  expect(await ask('cleanup', { retention: '7d', archive: false })).toMatchObject({ deleted: 1, archived: 0 });

  await fillHistory(sql, 1, '1 hour');
  await ask('resume', { replace: SHOP }, staging);
  expect(await ask('cleanup')).toMatchObject({ deleted: 1, archived: 0 });
});

test('a cleanup that is killed between two objects, or between two deletions, loses nothing', async () => {
  const { sql, aws, url, ask, count } = await createOperatorScene();
  await fillHistory(sql, 2500, '8 days');
  await sql`update outbox set published_at = '2020-03-01Z'::timestamptz + relay_order % 2 * interval '1 day'`;
  const args = ['cleanup', '--archive-bucket', aws.createBucket('archive')];
  async function killWhen(reached, expected) {
    const { child, done } = startCommand(args, { ...aws.env, DATABASE_URL: url });
    await expect.poll(reached).toBe(expected);
    child.kill('SIGKILL');
    await done;
  }

  aws.intercept(() => (aws.objects.size > 0 ? { holdReply: gate().opened } : undefined));
  await killWhen(() => aws.calls.length, 2);
  expect(await count()).toBe(2500);

  aws.intercept();
  await sql`create function stall() returns trigger language plpgsql as $$ begin
    if (select count(*) from outbox) < 2500 then perform pg_advisory_xact_lock(7); end if; return null; end $$`;
  await sql`create trigger stall before delete on outbox execute function stall()`;
  const holder = await sql.reserve();
  await holder`select pg_advisory_lock(7)`;
  await killWhen(count, 500);
  await holder`select pg_advisory_unlock(7)`;
  holder.release();

  await expect.poll(() => ask('cleanup', { archiveBucket: 'archive' }).then(() => count())).toBe(0);
  expect(new Set(archived(aws).map(({ id }) => id)).size).toBe(2500);
});

test('a table that is rewritten during an upload loses no row that took the place of an archived one', async () => {
  const { sql, ask, aws, count } = await createOperatorScene();
  await sql`insert into outbox (event_type, payload, published_at) values
    ('gap', '{}', null), ('old', '{}', '2020-03-01'), ('pending', '{}', null)`;
  await sql`delete from outbox where event_type = 'gap'`;
  aws.intercept(async () => {
    aws.intercept();
    await sql`vacuum full outbox`;
  });
  await ask('cleanup', { archiveBucket: aws.createBucket('archive') });
  expect(await count(`event_type = 'pending'`)).toBe(1);
});

test('JSON that jsonb cannot hold does not stop the archive', async () => {
  const { sql, ask, aws } = await createOperatorScene();
  await sql`alter table outbox add column "100% raw" json`;
  await sql`insert into outbox (event_type, payload, "100% raw", published_at)
    values ('odd', '{}', ${'"\\u0000"'}::text::json, '2020-03-01')`;
  expect(await ask('cleanup', { archiveBucket: aws.createBucket('archive') })).toMatchObject({ deleted: 1 });
  const columns = JSON.parse(archived(aws)[0].columns);
  expect(columns['100% raw']).toBe('\0');
  expect(columns).not.toHaveProperty('payload');
});

test('a table that had no marker loses no row until a retention is stated', async () => {
  const { sql, pool, drain, command } = await createOperatorScene();
  await sql`create table events (id serial primary key, event_type text, payload jsonb)`;
  await migrate(pool, { table: 'events' });
  await sql`insert into events (event_type, payload) values ('t', '{}')`;
  await drain({ table: 'events' });
  await sql`update events set relay_published_at = relay_published_at - interval '1 year'`;
  expect((await command('cleanup', '--table', 'events')).stdout).toMatch(/^Deleted 0 .*no published marker/s);
  expect((await command('cleanup', '--table', 'events', '--retention', '7d')).stdout).toMatch(/^Deleted 1 /);
});

test.each(['outbox', 'public.outbo*'])(
  'a cleanup of %s deletes the log entries of outboxes that are dropped or not registered, and of no other',
  async (table) => {
    const { sql, pool, command } = await createOperatorScene();
    for (const name of ['outbox', 'dropped', 'restored']) {
      await migrate(pool, { table: name });
      await sql`insert into ${sql(name)} (event_type, payload) values ('pending', '{}')`;
    }
    await sql`drop table dropped`;
    await sql`update outbox_relay.outboxes set relation = 1 where number = 3`;
    await sql`insert into outbox_relay.commits select 99, g, g, g from generate_series(1, 50001) g`;
    expect(await command('cleanup', '--table', table)).toMatchObject({ code: 0 });
    const left = await sql`select outbox from outbox_relay.commits where position > 0 order by 1`;
    expect(left.map(({ outbox }) => outbox)).toEqual([1, 3]);
  },
);

test('cleanup records how far it has cut, and ends although rows keep expiring', async () => {
  const { sql, outbox, count } = await createOperatorScene();
  await fillHistory(sql, 1, '1 hour');
  await cleanUp(outbox);
  await expect(cleanUp(outbox, { retention: '0s', archiveBucket: 'missing' })).rejects.toThrow();
  expect(await readCleanedBefore(outbox)).toBeNull();

  await sql`create function publish_another() returns trigger language plpgsql as $$ begin
    insert into outbox (event_type, payload, published_at) values ('new', '{}', clock_timestamp()); return null; end $$`;
  await sql`create trigger publish_another after delete on outbox for each row execute function publish_another()`;
  expect(await cleanUp(outbox, { retention: '0s' })).toMatchObject({ deleted: 1, finished: true });
  const cut = await readCleanedBefore(outbox);
  expect(await count(`published_at - '${cut}' between '0 s' and '1 min'`)).toBe(1);

  await fillHistory(sql, 1, '8 days');
  expect(await cleanUp(outbox)).toMatchObject({ deleted: 1 });
  expect(await readCleanedBefore(outbox)).toBe(cut);
});
