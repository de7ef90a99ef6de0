import { expect, test } from 'vitest';
import { fill, put } from '../support/outbox.ts';
import { carries, createScene, gate, nameOf } from './scene.ts';

const BAD_REQUEST = { status: 400, code: 'ValidationException', message: 'bad\0thing' };

test('only acknowledged entries are marked, and they are not sent again', async () => {
  const { sql, drain, names, onSend } = await createScene();
  await fill(sql, 25, `'k' || g`);
  const faults = [{ failEntry: (_, index) => (index === 2 ? 'InternalFailure' : undefined) }, { error: 'outage' }];
  onSend(() => faults.shift());
  expect(await drain()).toMatchObject({ published: 25, parked: 0, errors: 11 });
  expect(new Set(names()).size).toBe(25);
  expect(names()).toHaveLength(25);
});

test('an entry that fails is not overtaken, and keeps its sequence', async () => {
  const { sql, drain, names, onSend, sends } = await createScene();
  for (const [aggregate, n] of ['A1', 'A2', 'B1']) await put(sql, aggregate, n);
  let failures = 2;
  onSend(() => ({ failEntry: (entry) => (nameOf(entry) === 'A1' && failures-- > 0 ? 'InternalFailure' : undefined) }));
  await drain();
  expect(names()).toEqual(['B1', 'A1', 'A2']);
  const attempts = sends().flatMap((call) => call.entries.filter((entry) => nameOf(entry) === 'A1'));
  expect(attempts.map((entry) => entry.body)).toEqual(Array(3).fill(attempts[0].body));
});

test('a call refused whole is split, and only the culprit is charged and parked', async () => {
  const { sql, drain, names, onSend, sends } = await createScene();
  await put(sql, 'BAD', 1);
  await put(sql, 'BAD', 2);
  await fill(sql, 20, `'k' || g`);
  onSend((call) => (carries(call, 'BAD1') ? { error: BAD_REQUEST } : undefined));
  expect(await drain()).toMatchObject({ ended: 'drained', published: 20, parked: 1 });
  expect(names()).not.toContain('BAD2');
  expect(sends().length).toBeLessThan(15);
  const charged = await sql`select payload->>'name' as name, relay_error, relay_parked_at is not null as parked
    from outbox where relay_attempts > 0`;
  expect([...charged]).toEqual([{ name: 'BAD1', relay_error: 'ValidationException: bad\\u0000thing', parked: true }]);
});

test('a row that makes every call fail with a 500 holds back nothing else, and is not parked', async () => {
  const { sql, start, count, onSend } = await createScene();
  await put(sql, 'BAD', 1);
  await fill(sql, 9, `'k' || g`);
  onSend((call) => (carries(call, 'BAD1') ? { error: 'outage' } : undefined));
  start();
  await expect.poll(() => count('published_at is not null')).toBe(9);
  await expect.poll(() => count('relay_attempts > 1 and relay_parked_at is null')).toBe(1);
});

test('an event that can never be sent is parked without a call, behind its predecessors', async () => {
  const { sql, drain, names } = await createScene();
  await put(sql, 'A', 1);
  await sql`insert into outbox (aggregate_id, event_type, payload) values ('A', repeat('t', 129), '{}')`;
  await put(sql, 'A', 3);
  expect(await drain()).toMatchObject({ published: 1, parked: 1 });
  expect(names()).toEqual(['A1']);
});

test.each(['outage', 'throttle', 'deny'])('a long %s parks nothing, and is probed gently', async (error) => {
  const { sql, start, count, onSend, sends, logged, expectInOrder } = await createScene();
  await fill(sql, 400, `'k' || g % 200`);
  await sql`update outbox set relay_attempts = 5000`;
  const times = [];
  onSend(() => {
    times.push(performance.now());
    return { error };
  });
  start();
  // Eight calls start at once; the probes after them wait at least 50, 100, 200 and 400 ms.
  await expect.poll(() => sends().length).toBeGreaterThanOrEqual(13);
  expect(times.at(-1) - times[0]).toBeGreaterThan(700);
  expect(await count('relay_parked_at is not null or published_at is not null')).toBe(0);
  onSend(() => undefined);
  // Only a wait within the cap is cut short, so a longer one still fails the test.
  const endWaits = () => sql`update outbox set relay_held_until = null
    where relay_claimed_by is null and relay_held_until <= clock_timestamp() + interval '20 s'`;
  await expect.poll(() => endWaits().then(() => count('published_at is null'))).toBe(0);
  expectInOrder();
  expect(logged.length).toBeLessThan(5);
});

test('an unknown entry error parks a row only while others are going through', async () => {
  const { sql, start, count, onSend, names } = await createScene();
  onSend(() => ({ failEntry: (entry) => (nameOf(entry) === 'A1' ? 'SomethingNew' : undefined) }));
  await put(sql, 'A', 1);
  await sql`update outbox set relay_attempts = 20`;
  start();
  await expect.poll(() => count('relay_attempts = 21 and relay_parked_at is null')).toBe(1);
  await put(sql, 'B', 1);
  await expect.poll(names).toEqual(['B1']);
  await sql`update outbox set relay_held_until = null`;
  await expect.poll(() => count('relay_parked_at is not null')).toBe(1);
});

test('a reply that never comes is given up on, and the event is sent again', async () => {
  const { sql, drain, names, onSend } = await createScene();
  await put(sql, 'A', 1);
  const faults = [{ holdReply: new Promise(() => {}) }];
  onSend(() => faults.shift());
  expect(await drain({ lease: '3s' })).toMatchObject({ published: 1 });
  expect(names().slice(0, 2)).toEqual(['A1', 'A1']);
});

test('nothing is sent to a bus that does not exist', async () => {
  const { sql, drain, count, sends } = await createScene();
  await put(sql, 'A', 1);
  await expect(drain({ to: 'eventbridge:shpo' })).rejects.toThrow(/shpo does not exist/);
  expect(sends()).toEqual([]);
  expect(await count('relay_sequence is null')).toBe(1);
});

test('events acknowledged by a bus that has vanished are not marked, and go out when it is back', async () => {
  const { sql, aws, start, count, names, sends, allPublished } = await createScene();
  await put(sql, 'A', 1);
  start();
  await allPublished();
  aws.deleteBus('shop');
  await sql.begin((tx) => [put(tx, 'A', 2), put(tx, 'A', 3)]);
  await expect.poll(() => sends().length).toBeGreaterThan(1);
  await expect.poll(() => count('published_at is null and relay_claimed_by is null')).toBe(2);
  await expect
    .poll(async () => (await sql`select trouble from outbox_relay.outboxes`)[0].trouble)
    .toMatch(/does not exist/);
  aws.createBus('shop');
  await allPublished();
  expect(names()).toEqual(['A1', 'A2', 'A3']);
});

test('a bus deleted and made again between two checks loses nothing', async () => {
  const { sql, aws, drain, names } = await createScene();
  await put(sql, 'A', 1);
  let calls = 0;
  aws.intercept(({ action }) => {
    if (action === 'ListRules') return;
    calls += 1;
    if (calls === 2) aws.deleteBus('shop');
    if (calls === 3) {
      aws.skipTime(5000);
      aws.createBus('shop');
    }
  });
  await drain();
  expect(names()).toEqual(['A1']);
});

test.each(['strict', 'relaxed'])(
  'so does a reply from the time between that comes after the check, in %s order',
  async (order) => {
    const { sql, aws, start, names, count } = await createScene();
    const { open, opened } = gate();
    let dropped = false;
    aws.intercept((call) => {
      if (call.action !== 'PutEvents' || dropped) return;
      dropped = true;
      aws.deleteBus('shop');
      return { holdReply: opened };
    });
    await put(sql, 'A', 1);
    start({ order, checkMs: 2000 });
    await expect.poll(() => dropped).toBe(true);
    aws.skipTime(5000);
    aws.createBus('shop');
    await put(sql, 'B', 1);
    await expect.poll(() => names().length).toBeGreaterThan(1);
    open();
    await expect.poll(() => count('published_at is null')).toBe(0);
    expect(names()).toContain('A1');
  },
);

test('a slow check delays marks, but not the next event of an aggregate', async () => {
  const { sql, aws, drain, names, count } = await createScene();
  await fill(sql, 80, `'A'`);
  const { open, opened } = gate();
  let checks = 0;
  aws.intercept((call) => (call.action === 'DescribeEventBus' && ++checks > 1 ? { holdReply: opened } : undefined));
  const done = drain();
  await expect.poll(() => names().length).toBe(80);
  expect(await count('published_at is not null')).toBe(0);
  open();
  expect(await done).toMatchObject({ published: 80 });
});
