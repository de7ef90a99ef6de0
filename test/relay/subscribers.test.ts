import { expect, test } from 'vitest';
import { fill, put } from '../support/outbox.ts';
import { createScene, gate } from './scene.ts';

const troubleCode = async (sql) => (await sql`select trouble_code from outbox_relay.outboxes`)[0].trouble_code;

test('events stay pending while the bus has no rule, and flow by themselves once it has one', async () => {
  const { sql, aws, start, drain, sends, names, count, allPublished } = await createScene();
  aws.setRules('shop', []);
  await put(sql, 'A', 1);
  await expect(drain()).rejects.toMatchObject({ code: 'BUS_HAS_NO_RULE' });
  start();
  await expect.poll(() => troubleCode(sql)).toBe('BUS_HAS_NO_RULE');
  expect(sends()).toEqual([]);
  aws.setRules('shop', ['ENABLED']);
  await allPublished();

  aws.setRules('shop', ['DISABLED']);
  await put(sql, 'A', 2);
  await expect
    .poll(() => count('published_at is null and relay_sequence is not null and relay_claimed_by is null'))
    .toBe(1);
  aws.setRules('shop', ['ENABLED']);
  await allPublished();
  expect(names().at(-1)).toBe('A2');
  await expect.poll(() => troubleCode(sql)).toBe(null);
});

test('assumeSubscribers sends to a bus whose listeners cannot be seen', async () => {
  const { sql, aws, drain } = await createScene();
  aws.setRules('shop', []);
  await put(sql, 'A', 1);
  expect(await drain({ assumeSubscribers: true })).toMatchObject({ ended: 'drained', published: 1 });
});

test('a first run against a bus that cannot be reached leaves word of why, and binds nothing', async () => {
  const { sql, aws, start } = await createScene();
  aws.intercept(() => ({ error: 'outage' }));
  start();
  await expect
    .poll(async () => (await sql`select source, trouble from outbox_relay.outboxes`)[0])
    .toEqual({ source: null, trouble: expect.stringContaining('event bus shop') });
});

test('a trickle shares one check of the bus, and its lag ends at the acknowledgement', async () => {
  const { sql, aws, start, names } = await createScene();
  const checks = () => aws.calls.filter(({ action }) => action === 'DescribeEventBus').length;
  const startedAt = performance.now();
  const relay = start({ lease: '30s' });
  for (let n = 1; n <= 10; n++) {
    await put(sql, 'A', n);
    await expect.poll(() => names().length).toBe(n);
  }
  expect(checks()).toBeLessThanOrEqual(1 + (performance.now() - startedAt) / 5000);
  await put(sql, 'A', 11);
  await expect.poll(() => names().length).toBe(11);
  await relay.stop();
  const markedTogether = sql`select from outbox earlier join outbox later on earlier.xmin = later.xmin
    where earlier.relay_sequence < later.relay_sequence and earlier.published_at < later.published_at - interval '10 ms'`;
  expect(await markedTogether).not.toHaveLength(0);
});

test('a throttled check delays only the marks', async () => {
  const { sql, aws, start, names, count, allPublished } = await createScene();
  let [checks, throttling] = [0, true];
  aws.intercept(({ action }) =>
    action === 'DescribeEventBus' && ++checks > 1 && throttling ? { error: 'throttle' } : undefined,
  );
  await put(sql, 'A', 1);
  start({ checkMs: 3000 });
  await expect.poll(() => checks).toBeGreaterThan(1);
  await fill(sql, 3, `'A'`);
  await expect.poll(() => names().length).toBe(4);
  expect(await count('published_at is not null')).toBe(0);
  throttling = false;
  await allPublished();
});

test('a relay that has lost its lease does not say that it parked the row', async () => {
  const { sql, start, onSend, logged, sends } = await createScene();
  const { open, opened } = gate();
  onSend(() => ({ holdReply: opened, failEntry: () => 'MalformedDetail' }));
  await put(sql, 'A', 1);
  const relay = start();
  await expect.poll(() => sends().length).toBe(1);
  await sql`update outbox set relay_claimed_by = 'another'`;
  open();
  expect(await relay.stop()).toMatchObject({ parked: 0 });
  expect(logged.filter(({ message }) => /park/i.test(message))).toEqual([]);
});

test('a relay that is stopped during a check gives it up for one that covers every row', async () => {
  const { sql, aws, start, names, count } = await createScene();
  let checks = 0;
  aws.intercept(({ action }) => (action === 'DescribeEventBus' && ++checks === 2 ? new Promise(() => {}) : undefined));
  const relay = start({ checkMs: 1000 });
  await put(sql, 'A', 1);
  await expect.poll(() => checks).toBe(2);
  await put(sql, 'B', 1);
  await expect.poll(names).toEqual(['A1', 'B1']);
  expect(await relay.stop()).toMatchObject({ published: 2, errors: 0 });
  expect(await count('published_at is null')).toBe(0);
});

test('the more shares there are, the less often each relay checks', async () => {
  const { aws, start } = await createScene();
  aws.intercept(() => ({ error: 'outage' }));
  const startedAt = performance.now();
  for (const share of [1, 2, 3]) start({ share: `${share}/16`, checkMs: 1500 });
  await expect.poll(() => aws.calls.length).toBeGreaterThanOrEqual(6);
  expect(aws.calls.length).toBeLessThanOrEqual(3 * (1 + (performance.now() - startedAt) / 1400));
});

test('a stopping relay marks what it sent, although its last check of the bus fails once', async () => {
  const { sql, aws, start, names, count } = await createScene();
  const relay = start({ lease: '60s' });
  await put(sql, 'A', 1);
  await expect.poll(names).toEqual(['A1']);
  let failures = 1;
  aws.intercept(({ action }) => (action === 'DescribeEventBus' && failures-- > 0 ? { error: 'outage' } : undefined));
  await relay.stop();
  expect(await count('published_at is null')).toBe(0);
});
