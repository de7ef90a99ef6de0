import { describe, expect, test } from 'vitest';
import { runRelay } from '../../lib/index.ts';
import { checkEvery } from '../relay/scene.ts';
import { runCommand } from '../support/command.ts';
import { createOutbox, fill, put } from '../support/outbox.ts';
import { ALL_KINDS, KINDS, standIn } from './fixtures.ts';

const log = { info() {}, warn() {}, error() {} };
const nameOf = ({ body }) => JSON.parse(body).data?.name;
const insert = (sql, aggregate, payload, type = 'test') =>
  sql`insert into outbox (aggregate_id, event_type, payload) values (${aggregate}, ${type}, ${payload}::text::jsonb)`;
const padded = (name, padding) => JSON.stringify({ name, padding });

async function setUp(create) {
  const [aws, outbox] = await Promise.all([standIn(), createOutbox()]);
  const to = create(aws);
  const relay = (options) => runRelay({ database: outbox.pool, source: 'shop', to, log, ...options });
  return { ...outbox, aws, to, relay, drain: (options?) => relay({ drain: true, ...options }) };
}

describe.each(Object.keys(ALL_KINDS))('the relay and any destination: %s', (kind) => {
  const { create } = ALL_KINDS[kind];

  test("an aggregate's events are accepted in order, though one of them fails at first", async () => {
    const { aws, sql, drain } = await setUp(create);
    await fill(sql, 12, `'k' || g % 2`);
    const faults = ['InternalFailure'];
    aws.intercept(() => ({ failEntry: (entry) => (nameOf(entry) === 'k0/4' ? faults.pop() : undefined) }));

    expect(await drain()).toMatchObject({ published: 12, errors: 1 });
    const names = aws.accepted.map(nameOf).filter((name) => name.startsWith('k0'));
    expect(names).toEqual([2, 4, 6, 8, 10, 12].map((n) => `k0/${n}`));
  });

  test('failed and unanswered entries go out later, and acknowledged ones only once', async () => {
    const { aws, sql, drain } = await setUp(create);
    await fill(sql, 25, `'k' || g`);
    const faults = { 'k3/3': 'InternalFailure', 'k7/7': 'unanswered' };
    let calls = 0;
    aws.intercept(({ entries }) => {
      if (entries.length > 0 && ++calls === 2) return { error: 'outage' };
      return {
        failEntry(entry) {
          const fault = faults[nameOf(entry)];
          delete faults[nameOf(entry)];
          return fault;
        },
      };
    });

    expect(await drain()).toMatchObject({ published: 25, parked: 0 });
    expect(faults).toEqual({});
    expect(aws.accepted).toHaveLength(25);
    expect(new Set(aws.accepted.map(nameOf)).size).toBe(25);
  });

  test('awkward aggregates, characters and types stop nothing else', async () => {
    const { aws, sql, drain } = await setUp(create);
    for (const aggregate of ['a b', 'a-b', '注文', 'x'.repeat(200)]) await insert(sql, aggregate, '{"name":"\\uffff"}');
    await insert(sql, 'long', '{"name":"\\uffff"}', 't'.repeat(129));

    const parked = kind.endsWith('bus') ? 1 : 0;
    expect(await drain()).toMatchObject({ published: 5 - parked, parked });
    expect(aws.accepted.map(nameOf)).toEqual(Array(5 - parked).fill('\uffff'));
  });
});

describe.each(Object.keys(KINDS))('the relay and a %s', (kind) => {
  const { create } = KINDS[kind];

  test('the command delivers small and large payloads to the digit, and prints only its own log', async () => {
    const { aws, to, url, sql, count } = await setUp(create);
    const exact = '{"e": [], "n": 9007199254740993, "p": 1.10, "z": null}';
    await insert(sql, 'A', exact);
    await insert(sql, 'A', padded('large', 'x'.repeat(1_100_000)));
    await put(sql, 'A', 3);

    const flags = ['--to', to, '--source', 'shop', '--payload-bucket', aws.createBucket('payloads'), '--drain'];
    const { code, stderr } = await runCommand(['run', ...flags], { ...aws.env, DATABASE_URL: url });
    expect(stderr.split('\n').filter((line) => line && !line.startsWith('{"level":"INFO"'))).toEqual([]);
    expect(code).toBe(0);
    const [small, large, last] = aws.accepted;
    expect(small.body).toContain(`"data":${exact}`);
    expect(JSON.parse(aws.objects.get(JSON.parse(large.body).dataref).body).name).toBe('large');
    expect(nameOf(last)).toBe('A3');
    expect(await count('published_at is null')).toBe(0);
  });

  test('a row that fails any call it is in is parked, and holds only its aggregate', async () => {
    const { aws, sql, drain } = await setUp(create);
    await put(sql, 'BAD', 1);
    await put(sql, 'BAD', 2);
    await fill(sql, 20, `'k' || g`);
    const code = { 'classic bus': 'ValidationException', 'V2 bus': 'InvalidInputException' }[kind];
    const error = {
      status: 400,
      code: code ?? (kind.endsWith('topic') ? 'InvalidParameter' : 'InvalidParameterValue'),
      message: 'no\0good',
    };
    aws.intercept(({ entries }) => (entries.map(nameOf).includes('BAD1') ? { error } : undefined));

    expect(await drain()).toMatchObject({ published: 20, parked: 1 });
    expect(aws.accepted.map(nameOf).filter((name) => name.startsWith('BAD'))).toEqual([]);
    expect(aws.calls.length).toBeLessThan(25);
  });
});

test.each(['V2 bus', 'FIFO queue', 'FIFO topic'])(
  'despite lost replies, a %s shows each event once and in order',
  async (kind) => {
    const { aws, sql, drain } = await setUp(KINDS[kind].create);
    await fill(sql, 60, `'k' || g % 12`);
    let calls = 0;
    aws.intercept(({ entries }) => ({ dropReply: entries.length > 0 && ++calls <= 6 && calls % 2 === 1 }));

    expect(await drain()).toMatchObject({ published: 60 });
    expect(aws.calls.flatMap(({ entries }) => entries).length).toBeGreaterThan(60);
    for (let key = 0; key < 12; key++) {
      const expected = [0, 1, 2, 3, 4].map((n) => `k${key}/${(key || 12) + 12 * n}`);
      expect(aws.accepted.filter(({ group }) => group === `k${key}`).map(nameOf)).toEqual(expected);
    }
  },
);

describe.each([
  ['V2 bus', (aws, to, on) => aws.createBusV2(to, on ? {} : { subscribers: [] })],
  ['FIFO topic', (aws, to, on) => aws.createTopic(to, { subscriptions: [on] })],
])('what a %s accepted as its last subscriber left is not dropped as a duplicate', (kind, subscribe) => {
  /** The subscriber leaves during the first send. `fault` applies to each call from then on. */
  async function leaving(fault) {
    const scene = await setUp(KINDS[kind].create);
    const { aws, to, sql, drain } = scene;
    const arn = to.replace(/^\w+:/, '');
    let left = false;
    await put(sql, 'A', 1);
    aws.intercept((call) => {
      if (call.entries.length > 0) subscribe(aws, arn, false);
      left ||= call.entries.length > 0;
      return left ? fault?.(call) : undefined;
    });
    async function expectDeliveryOnReturn() {
      aws.intercept();
      subscribe(aws, arn, true);
      expect(await drain()).toMatchObject({ published: 1 });
      expect(aws.accepted.map(nameOf)).toEqual(['A1']);
    }
    return { ...scene, expectDeliveryOnReturn };
  }

  test.each([false, true])('with the reply lost: %s', async (dropReply) => {
    const { drain, expectDeliveryOnReturn } = await leaving(({ entries }) => entries.length > 0 && { dropReply });
    await expect(drain()).rejects.toMatchObject({ code: 'NO_SUBSCRIBERS' });
    await expectDeliveryOnReturn();
  });

  test('when only a later relay sees that it has left', async () => {
    const stopping = new AbortController();
    const { aws, drain, expectDeliveryOnReturn } = await leaving(({ entries }) => {
      stopping.abort();
      return entries.length > 0 ? undefined : { error: 'outage' };
    });
    expect(await drain({ signal: stopping.signal })).toMatchObject({ published: 0 });
    aws.intercept();
    const before = aws.calls.length;
    await expect(drain()).rejects.toMatchObject({ code: 'NO_SUBSCRIBERS' });
    // The drain ends on the first check that shows it, and does not wait for another.
    expect(aws.calls.slice(before).filter(({ action }) => /^(Describe|GetTopic)/.test(action))).toHaveLength(1);
    await expectDeliveryOnReturn();
  });

  test('when the database at first fails to record that', async () => {
    const { sql, drain, expectDeliveryOnReturn } = await leaving();
    await sql.unsafe(`
      create sequence tries;
      create function refuse() returns trigger language plpgsql as $$
      begin if nextval('tries') < 3 then raise 'not now'; end if; return new; end $$;
      create trigger refuse before update of unsubscribed_at on outbox_relay.outboxes for each row execute function refuse()`);
    await expect(drain()).rejects.toMatchObject({ code: 'NO_SUBSCRIBERS' });
    await expectDeliveryOnReturn();
  });
});

test('an older queue gets calls within its limit, and only the row over it is parked', async () => {
  const limits = { maxBytes: 262_144, maxBatchBytes: 262_144 };
  const { aws, sql, drain, count } = await setUp((aws) => `sqs:${aws.createQueue('orders', limits)}`);
  for (let n = 0; n < 10; n++) await insert(sql, `k${n}`, padded('fits', '€'.repeat(20_000)));
  await insert(sql, 'big', padded('big', 'x'.repeat(300_000)));

  expect(await drain()).toMatchObject({ published: 10, parked: 1, errors: 1 });
  expect(aws.accepted).toHaveLength(10);
  expect(await count(`outbox::text ~ '300\\d{3} bytes.* 262144 bytes'`)).toBe(1);
});

test("when a queue's limit is lowered under a running relay, a row over it goes by way of S3", async () => {
  const { aws, sql, drain } = await setUp(KINDS['standard queue'].create);
  await insert(sql, 'A', padded('large', 'x'.repeat(3000)));
  aws.intercept(({ entries }) => void (entries.length > 0 && aws.createQueue('orders', { maxBytes: 2048 })));

  expect(await drain({ payloadBucket: aws.createBucket('payloads') })).toMatchObject({ published: 1, errors: 1 });
  expect(aws.objects.size).toBe(1);
});

test("when a queue's limit is raised under an idle relay, a row over the old one is sent", async () => {
  const { aws, sql, relay } = await setUp((aws) => `sqs:${aws.createQueue('orders', { maxBytes: 2048 })}`);
  const stop = new AbortController();
  checkEvery(150);
  const running = relay({ signal: stop.signal });
  await expect.poll(() => aws.calls.length).toBeGreaterThan(0);
  aws.createQueue('orders');
  const before = aws.calls.length;
  await expect.poll(() => aws.calls.length).toBeGreaterThan(before);
  await insert(sql, 'A', padded('large', 'x'.repeat(3000)));
  await expect.poll(() => aws.accepted.map(nameOf)).toEqual(['large']);
  stop.abort();
  await running;
});

test('an empty 413 splits a call', async () => {
  const { aws, sql, drain } = await setUp(KINDS['classic bus'].create);
  await fill(sql, 10, `'k' || g`);
  aws.intercept(({ entries }) => (entries.length > 3 ? { error: { status: 413 } } : undefined));
  expect(await drain()).toMatchObject({ published: 10, parked: 0 });
});

test('while S3 refuses a large payload, other aggregates go on and nothing is parked', async () => {
  const { aws, sql, relay, count } = await setUp(KINDS['classic bus'].create);
  await insert(sql, 'A', padded('large', 'x'.repeat(1_100_000)));
  await put(sql, 'A', 2);
  aws.intercept(({ service }) => (service === 's3' ? { error: 'deny' } : undefined));
  const stop = new AbortController();
  const running = relay({ payloadBucket: aws.createBucket('payloads'), signal: stop.signal });

  await expect.poll(() => aws.calls.some(({ service }) => service === 's3')).toBe(true);
  await put(sql, 'B', 1);
  await expect.poll(() => aws.accepted.map(nameOf)).toEqual(['B1']);
  aws.intercept();
  await expect.poll(() => count('published_at is null')).toBe(0);
  stop.abort();
  expect(await running).toMatchObject({ published: 3, parked: 0 });
  expect(aws.accepted.map(nameOf)).toEqual(['B1', undefined, 'A2']);
});

test('the command sends raw payloads, with the row id beside them', async () => {
  const { aws, to, url, sql } = await setUp(KINDS['classic bus'].create);
  await put(sql, 'A', 1);
  const flags = ['--to', to, '--source', 'shop', '--format', 'raw', '--drain'];
  await runCommand(['run', ...flags], { ...aws.env, DATABASE_URL: url });

  const [{ id }] = await sql`select id from outbox`;
  expect(aws.accepted).toMatchObject([{ body: '{"name": "A1"}', source: 'shop' }]);
  expect(aws.accepted[0].resources[0]).toBe(id);
});
