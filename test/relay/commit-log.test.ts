import { expect, test } from 'vitest';
import { migrate } from '../../lib/index.ts';
import { fill, put } from '../support/outbox.ts';
import { carries, createScene, gate } from './scene.ts';

test('a commit whose position the cursor has passed is read before its successor', async () => {
  const { sql, start, names } = await createScene();
  start();
  await sql.begin(async (tx) => {
    await put(tx, 'A', 1);
    await tx`set constraints all immediate`;
    await put(sql, 'B', 1);
    await expect.poll(names).toEqual(['B1']);
  });
  await put(sql, 'A', 2);
  await expect.poll(names).toEqual(['B1', 'A1', 'A2']);
});

test.each([true, false])(
  'with commitOrder %s, concurrent writers that lock first are relayed in order',
  async (commitOrder) => {
    const { sql, pool, start, names, expectInOrder } = await createScene();
    await migrate(pool, { table: 'outbox', commitOrder });
    await sql.unsafe(`create table counters as select 'k' || g as key, 0 as n from generate_series(0, 2) g`);
    start();
    const writer = async () => {
      for (let round = 0; round < 100; round++) {
        await sql`with counted as (update counters set n = n + 1 where key = ${`k${round % 3}`} returning *)
        insert into outbox (aggregate_id, event_type, payload)
        select key, 't', jsonb_build_object('name', key || '/' || n) from counted`;
      }
    };
    await Promise.all(Array.from({ length: 6 }, writer));
    await expect.poll(names).toHaveLength(600);
    expectInOrder();
  },
);

test('a transaction larger than a claim is relayed in order, and the log is then empty', async () => {
  const { sql, drain, names, expectInOrder } = await createScene();
  await fill(sql, 4500, `'k' || g % 1500`);
  await drain();
  expect(names()).toHaveLength(4500);
  expectInOrder();
  expect(await sql`select from outbox_relay.commits where position > 0`).toHaveLength(0);
});

test('a time that has passed is no delay, and delayed rows follow when they are due', async () => {
  const { sql, start, names } = await createScene();
  start();
  await sql.begin('isolation level repeatable read', async (old) => {
    await old`select 1`;
    await sql`insert into outbox (aggregate_id, event_type, payload, relay_deliver_at)
      select 'A', 't', jsonb_build_object('name', name), clock_timestamp() + delay::interval
      from (values ('later', '2 s'), ('soon', '1 s'), ('never', '100 years'), ('1', '-1 min'), ('2', '0 s')) e(name, delay)`;
    await expect.poll(names).toEqual(['1', '2', 'soon', 'later']);
  });
});

test('thousands of rows that are due at one time keep their order', async () => {
  const { sql, drain, names, expectInOrder } = await createScene();
  await fill(sql, 2500, `'k' || g % 500`);
  await sql`update outbox set relay_deliver_at = now()`;
  await drain();
  expect(names()).toHaveLength(2500);
  expectInOrder();
});

test.each([
  ['payload', `payload = '{"name": "new"}'`, ['A1', 'new']],
  ['headers', `headers = '{"k": "v"}'`, ['A1', 'A1']],
  ['creation time', 'created_at = now()', ['A1']],
])('a row whose %s the service changes after it was sent goes out as it then is', async (_, change, expected) => {
  const { sql, aws, drain, names, onSend } = await createScene();
  await put(sql, 'A', 1);
  const { open, opened } = gate();
  onSend((call) => (carries(call, 'A1') ? { holdReply: opened } : undefined));
  const done = drain();
  await expect.poll(names).toEqual(['A1']);
  await sql.unsafe(`update outbox set ${change}`);
  open();
  expect(await done).toMatchObject({ published: 1 });
  expect(names()).toEqual(expected);
  expect(new Set(aws.accepted.map(({ body }) => JSON.parse(body).sequence)).size).toBe(expected.length);
});

test('edits by hand are found: cleared markers, a deleted parked row and a row that was inserted as published', async () => {
  const { sql, start, names, count, aws } = await createScene();
  await sql.begin(async (tx) => {
    await put(tx, 'A', 2);
    await put(sql, 'A', 1);
  });
  await sql`insert into outbox (aggregate_id, event_type, payload, relay_parked_at, published_at) values
    ('P', 't', '{"name": "P1"}', now(), null), ('P', 't', '{"name": "P2"}', null, null), ('H', 't', '{"name": "H1"}', null, now())`;
  start();
  await expect.poll(() => count('published_at is not null')).toBe(3);
  const sent = aws.accepted.splice(0).map(({ body }) => body);
  await sql.unsafe('delete from outbox where relay_parked_at is not null; update outbox set published_at = null');
  await expect.poll(() => names().sort()).toEqual(['A1', 'A2', 'H1', 'P2']);
  expect(aws.accepted.map(({ body }) => body).filter((body) => body.includes('"subject":"A"'))).toEqual(sent);
});

test('a row that the service locks while its relay dies holds back only its aggregate', async () => {
  const { sql, start, names } = await createScene();
  await put(sql, 'A', 1);
  await sql`update outbox set relay_sequence = 1, relay_claimed_by = 'dead', relay_claimed_at = now(), relay_held_until = now()`;
  await put(sql, 'A', 2);
  await sql.begin(async (tx) => {
    await tx`select from outbox where relay_sequence = 1 for update`;
    start();
    await put(sql, 'B', 1);
    await expect.poll(names).toEqual(['B1']);
  });
  await expect.poll(names).toEqual(['B1', 'A1', 'A2']);
});
