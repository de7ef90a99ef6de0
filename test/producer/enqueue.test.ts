import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { readHealth } from '../../lib/operations/status/health.ts';
import { createProducer, enqueue, enqueueMany } from '../../lib/producer/index.ts';
import { runRelay } from '../../lib/run.ts';
import { Outbox } from '../../lib/store/outbox.ts';
import { createService } from '../consumer/fixtures.ts';
import { blocksRead } from '../store/blocks.ts';
import { lease } from '../store/leases.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { createDatabase } from '../support/database.ts';
import { createOutbox } from '../support/outbox.ts';
import { startPgbouncer } from '../support/pgbouncer.ts';
import { postgres3 } from './libraries.ts';

const event = (rest) => ({ type: 'test', payload: {}, ...rest });
const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);

/** Returns a function that drains the outbox, and lists the events published so far. */
async function relayOf(url) {
  const aws = await startStandIn({ buses: ['bus'] });
  onTestFinished(aws.close);
  vi.stubEnv('AWS_ENDPOINT_URL', aws.url);
  const log = { info() {}, warn() {}, error() {} };
  return async () => {
    await runRelay({ database: url, source: 'shop', to: 'eventbridge:bus', drain: true, log });
    return aws.accepted.map(({ body }) => JSON.parse(body));
  };
}

test('events of one transaction are published in the order given, under the ids returned', async () => {
  const { sql, url } = await createOutbox();
  const drain = await relayOf(url);
  const ofA = () => event({ aggregateId: 'A', id: crypto.randomUUID().toUpperCase() });
  const ids = await sql.begin(async (tx) => {
    const ids = [await enqueue(tx, ofA()), ...(await enqueueMany(tx, Array.from({ length: 30 }, ofA)))];
    expect(await drain()).toEqual([]);
    return [...ids, ...(await enqueueMany(tx, [])), await enqueue(tx, event({ aggregateId: 'A' }))];
  });
  expect((await drain()).map(({ id }) => id)).toEqual(ids);
});

test('a writer needs only INSERT, and a batch can exceed the limit on parameters', async () => {
  const { sql, name, count } = await createOutbox();
  await sql.unsafe(`create role ${name}; grant insert on outbox to ${name}`);
  await sql.begin(async (tx) => {
    await tx.unsafe(`set local role ${name}`);
    await enqueue(tx, event({ aggregateId: 7 }));
    await enqueueMany(tx, Array.from({ length: 10_000 }, event));
  });
  expect(await count()).toBe(10_001);
});

test('what could never be stored or sent is refused, and the transaction goes on', async () => {
  const { sql, count } = await createService();
  const cycle = {};
  Object.assign(cycle, { left: cycle, right: cycle });
  const payloads = [
    ...[undefined, 1n, Number.NaN, [Infinity], [undefined], { f() {} }, Symbol(), new Map([[1, 2]]), new Set(), cycle],
    ...[
      'a\0',
      '\ud800',
      { '\0': 1 },
      { at: new Date(Number.NaN) },
      Promise.resolve(),
      nested(1000),
      'x'.repeat(2 ** 25),
    ],
  ];
  const events = [
    ...payloads.map((payload) => event({ payload })),
    ...[undefined, '', ' ', 'x'.repeat(129), 'a\0', 5].map((type) => event({ type })),
    ...[{}, 1.5, 'a\0', 'x'.repeat(2 ** 20 + 1)].map((aggregateId) => event({ aggregateId })),
    ...['', 'v2', 2, `urn:${'x'.repeat(1024)}`].map((dataschema) => event({ dataschema })),
    ...['tomorrow', new Date(Number.NaN), new Date(8e15)].map((deliverAt) => event({ deliverAt })),
    ...[{ id: '1' }, { headers: [] }, { headers: { a: '\0' } }, { aggregateID: 'A' }].map(event),
    null,
    'test',
  ];
  await sql.begin(async (tx) => {
    for (const bad of events) {
      await expect(enqueue(tx, bad)).rejects.toMatchObject({ code: 'BAD_EVENT' });
      await expect(enqueueMany(tx, [event(), bad])).rejects.toMatchObject({ code: 'BAD_EVENT' });
    }
    const sparse = Object.assign([], { 0: event(), 2: event() });
    await expect(enqueueMany(tx, sparse)).rejects.toThrow('At index 1: ');
    await expect(enqueueMany(tx, event())).rejects.toThrow('not an array');
    await expect(enqueue(tx, [event()])).rejects.toThrow('enqueueMany');
    const oversized = Array(100_000).fill(event({ payload: 'x'.repeat(2 ** 20) }));
    await expect(enqueueMany(tx, oversized)).rejects.toThrow('At index 39: The batch has passed');
    const twice = event({ id: crypto.randomUUID() });
    await expect(enqueueMany(tx, [twice, twice])).rejects.toThrow(/same id/);
    await expect(enqueue(tx, event({ payload: { lines: [{ price: 1n }] } }))).rejects.toThrow(
      '"payload.lines.0.price" is a bigint',
    );
    await enqueue(tx, event({ type: '😀'.repeat(128), payload: nested(999) }));
    await enqueue(tx, event({ payload: { at: new Date(0), unset: undefined, text: '\\u0000' } }));
  });
  expect(await count()).toBe(2);
});

test('any JSON value is stored as it is, alone or in a batch', async () => {
  const { sql } = await createService();
  const values = fc.sample(fc.jsonValue({ stringUnit: 'grapheme' }), { seed: 1, numRuns: 200 });
  const events = [null, '{"a":1}', ...values].map((payload) => event({ payload }));
  await sql.begin((tx) => [...events.map((one) => enqueue(tx, one)), enqueueMany(tx, events)]);
  const stored = await sql`select payload from outbox order by relay_order`;
  expect([...stored]).toEqual(JSON.parse(JSON.stringify([...events, ...events].map(({ payload }) => ({ payload })))));
});

test('toJSON is called as JSON.stringify calls it', async () => {
  const { sql } = await createService();
  const payload = { key: { toJSON: (key) => key.toUpperCase() }, hidden: { toJSON() {} }, at: new Date(0) };
  await sql.begin((tx) => enqueue(tx, event({ payload })));
  expect((await sql`select payload from outbox`)[0].payload).toEqual({ key: 'KEY', at: '1970-01-01T00:00:00.000Z' });
});

test('a catalogue checks what consumers will receive, and keeps values out of its error', async () => {
  const { sql, count } = await createService();
  const catalogue = { paid: z.object({ at: z.iso.datetime() }), dated: z.date() };
  const typed = createProducer({ catalogue });
  await sql.begin(async (tx) => {
    await typed.enqueue(tx, { type: 'paid', payload: { at: new Date() } });
    const error = await typed.enqueueMany(tx, [{ type: 'paid', payload: { at: 'secret' } }]).catch((error) => error);
    expect(error.message).toMatch(/^(?!.*secret).*payload\.at/);
    await expect(typed.enqueue(tx, { type: 'dated', payload: new Date() })).rejects.toThrow(/schema/);
    await expect(typed.enqueue(tx, { type: 'constructor', payload: {} })).rejects.toThrow(/no type/);
  });
  expect(await count()).toBe(1);
});

test('pipelined calls keep their order through a catalogue', async () => {
  const { sql } = await createService();
  const typed = createProducer({ catalogue: { test: z.int() } });
  const [first, ...rest] = [0, 1, 2, 3, 4].map((payload) => event({ payload }));
  await sql.begin((tx) => [typed.enqueueMany(tx, [first, ...rest.slice(0, -1)]), typed.enqueue(tx, rest.at(-1))]);
  expect((await sql`select payload from outbox order by relay_order`.values()).flat()).toEqual([0, 1, 2, 3, 4]);
});

test('on postgres.js 3 behind a pooler, no good write is refused: in a savepoint, after one, or beside others', async () => {
  const service = await createService();
  const sql = postgres3(await startPgbouncer(service.url), { max: 4, prepare: false });
  const write = (aggregateId) =>
    sql.begin(async (tx) => {
      const step = (payload) => event({ aggregateId, payload });
      await tx.savepoint((inner) => enqueue(inner, step('undone')).then(() => inner`select 1 / 0`)).catch(() => {});
      await tx.savepoint((inner) => enqueue(inner, step(1)));
      await Promise.all([enqueueMany(tx, [step(2), step(3)]), enqueue(tx, step(4))]);
    });
  await Promise.all([...'ABCDEFGH'].map(write));
  const rows =
    await service.sql`select jsonb_agg(payload order by relay_order) from outbox group by aggregate_id`.values();
  expect(rows.flat()).toEqual(Array(8).fill([1, 2, 3, 4]));
});

test('on postgres.js 3 pipelined calls keep their order, and one that outlives a rollback writes nothing', async () => {
  const service = await createService();
  const sql = postgres3(service.url, { max: 1 });
  const [a, b, c, d] = [0, 1, 2, 3].map((payload) => event({ payload }));
  await sql.begin((tx) => [enqueue(tx, a), enqueueMany(tx, [b, c]), enqueueMany(tx, []), enqueue(tx, d)]);
  const ended = await sql.begin((tx) => Promise.reject(tx)).catch((tx) => tx);
  await expect(enqueue(ended, a)).rejects.toMatchObject({ code: 'NOT_A_TRANSACTION' });
  expect((await sql`select payload from outbox order by relay_order`.values()).flat()).toEqual([0, 1, 2, 3]);
});

test('a savepoint that rolls back takes only its own events', async () => {
  const { sql } = await createService();
  const put = (tx, type) => enqueue(tx, event({ type, aggregateId: 'A' }));
  await sql.begin(async (tx) => {
    await put(tx, 'before');
    await tx.savepoint(async (outer) => {
      await outer.savepoint((inner) => put(inner, 'undone').then(() => Promise.reject(new Error()))).catch(() => {});
      await put(outer, 'after');
    });
  });
  expect((await sql`select event_type from outbox order by relay_order`.values()).flat()).toEqual(['before', 'after']);
});

test('a missing table, or one of another shape, is explained', async () => {
  const { sql } = await createDatabase();
  await expect(sql.begin((tx) => enqueue(tx, event()))).rejects.toThrow('outbox-relay migrate --table outbox');
  await sql`create table outbox (id uuid, topic text)`;
  await expect(sql.begin((tx) => enqueue(tx, event()))).rejects.toThrow(/lacks the default columns.*event_type/);
});

test('a delayed event holds back nothing and is not pending until it is due', async () => {
  const { sql, url, outbox } = await createOutbox();
  const drain = await relayOf(url);
  const types = async () => (await drain()).map(({ type }) => type);
  const at = (type, ms) => event({ type, aggregateId: 'A', deliverAt: ms && new Date(Date.now() + ms) });
  await sql.begin((tx) => enqueueMany(tx, [at('next year', 365 * 86_400_000), at('now')]));
  await sql`update outbox set created_at = now() - interval '1 day'`;
  expect(await types()).toEqual(['now']);
  expect(await readHealth(outbox)).toMatchObject({ pending: 0, stale: 0 });

  await sql.begin(async (tx) => {
    // A time that had passed by the insert would be no delay.
    await enqueue(tx, at('soon', 3_600_000));
    await tx`update outbox set relay_deliver_at = clock_timestamp() + '300 ms' where event_type = 'soon'`;
  });
  await expect.poll(types, { interval: 100 }).toEqual(['now', 'soon']);
  expect(await sql`select from outbox where event_type = 'soon' and published_at >= relay_due_at`).toHaveLength(1);
});

// WAITING=1000000 runs it at full size.
test('waiting events cost a claim nothing', async () => {
  const { sql, outbox } = await createOutbox();
  const connection = await sql.reserve();
  onTestFinished(() => connection.release());
  const claim = async () => expect((await lease(new Outbox(connection, outbox.layout, true))).rows).toEqual([]);
  async function buffers() {
    // The first call also plans its queries.
    await claim();
    await connection`begin`;
    return blocksRead(connection, claim).finally(() => connection`commit`);
  }
  const empty = await buffers();
  expect(empty).toBeGreaterThan(0);
  await sql`insert into outbox (event_type, payload, relay_deliver_at)
    select 'test', '{}', now() + interval '1 day' from generate_series(1, ${process.env.WAITING ?? 20_000}::int)`;
  expect(await buffers()).toBeLessThanOrEqual(empty + 5);
});

test("the schema option writes to one tenant's outbox, and refuses a name that could mean another's", async () => {
  const { sql, count } = await createService();
  await sql`create schema "Tenant 1" create table outbox (like public.outbox including all)`;
  await sql.begin(async (tx) => {
    await enqueue(tx, event(), { schema: 'Tenant 1' });
    await createProducer({ table: 'public.outbox' }).enqueueMany(tx, [event(), event()], { schema: 'Tenant 1' });
    for (const schema of ['', null, 'a.b', 'x'.repeat(64)]) {
      await expect(enqueue(tx, event(), { schema })).rejects.toMatchObject({ code: 'BAD_SETTING' });
    }
  });
  expect([(await sql`select from "Tenant 1".outbox`).count, await count()]).toEqual([3, 0]);
});
