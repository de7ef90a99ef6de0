import { expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { createHandler } from '../../lib/consumer/index.ts';
import { enqueueMany } from '../../lib/producer/index.ts';
import { runRelay } from '../../lib/run.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { createService, effect, eventNamed } from './fixtures.ts';

const quiet = { info() {}, warn() {}, error() {} };

const record = (body, { queue = 'queue', group, attributes = {}, messageId = crypto.randomUUID() } = {}) => ({
  messageId,
  eventSource: 'aws:sqs',
  eventSourceARN: `arn:aws:sqs:us-east-1:123456789012:${queue}`,
  body: typeof body === 'string' ? body : JSON.stringify(body),
  attributes: { MessageGroupId: group },
  messageAttributes: Object.fromEntries(
    Object.entries(attributes).map(([name, stringValue]) => [name, { stringValue }]),
  ),
});
const onBus = ({ source, type, body, resources = [] }) => ({
  ...{ version: '0', id: crypto.randomUUID(), source, 'detail-type': type, resources },
  detail: JSON.parse(body),
});
const batch = (names, queue) => ({
  Records: names.map((name) => record(eventNamed(name), { queue, group: name[0], messageId: name })),
});
const failures = ({ batchItemFailures }) => batchItemFailures.map(({ itemIdentifier }) => itemIdentifier);

/** A handler whose event A1 fails. */
async function billing(options) {
  const service = await createService();
  const [ran, logs] = [[], []];
  async function handle({ id }, tx) {
    ran.push(id);
    await effect(tx, id);
    if (id === 'A1') throw new Error('Declined');
  }
  const log = { ...quiet, error: (_, fields) => logs.push(fields) };
  return {
    ...service,
    ran,
    logs,
    handler: createHandler({ sql: service.sql, consumer: 'billing', on: { test: handle }, log, ...options }),
  };
}

test('every way that the relay sends an event unwraps to the same one, large payloads included', async () => {
  const aws = await startStandIn({ buses: ['bus'] });
  onTestFinished(aws.close);
  vi.stubEnv('AWS_ENDPOINT_URL', aws.url);
  const payloadBucket = aws.createBucket('payloads');
  const { sql, url } = await createService();
  const classic = [onBus, (entry) => ({ Records: [record(onBus(entry))] })];
  const destinations = {
    'eventbridge:bus': classic,
    [`eventbridgev2:${aws.createBusV2('bus')}`]: [
      (entry) => [onBus(entry)],
      (entry) => [{ Data: onBus(entry), SystemMetadata: {} }],
    ],
    [`sqs:${aws.createQueue('queue')}`]: [(entry) => ({ Records: [record(entry.body, entry)] })],
  };
  const payloads = [{ specversion: 'theirs', detail: 1 }, 'text', { large: 'x'.repeat(1_100_000) }];
  const common = { type: 'test', aggregateType: 'order', aggregateId: 'a:1', headers: { tenant: 'acme' } };

  for (const format of ['cloudevents', 'raw']) {
    for (const [to, deliveries] of Object.entries(destinations)) {
      const ids = await sql.begin((tx) =>
        enqueueMany(
          tx,
          payloads.map((payload) => ({ ...common, payload })),
        ),
      );
      await runRelay({
        database: url,
        source: 'shop',
        to,
        format,
        payloadBucket,
        drain: true,
        rebind: true,
        log: quiet,
      });
      const entries = aws.accepted.splice(0);
      for (const [n, deliver] of deliveries.entries()) {
        const seen = [];
        const handler = createHandler({
          sql,
          consumer: `c${n}`,
          payloadBucket,
          on: { test: (event) => void seen.push(event) },
        });
        // The second time, with new ids from AWS, changes nothing.
        for (const entry of [...entries, ...entries]) await handler(deliver(entry));
        const envelope = { source: 'shop', subject: 'a:1', aggregatetype: 'order', headers: '{"tenant": "acme"}' };
        const sequence = expect.stringMatching(/^\d{19}$/);
        expect(seen, `${format} ${to}`).toMatchObject(
          payloads.map((data, n) => ({ ...envelope, id: ids[n], sequence, data })),
        );
      }
    }
  }

  const calls = aws.calls.length;
  const handler = createHandler({ sql, consumer: 'c', payloadBucket, on: { test: expect.unreachable }, log: quiet });
  for (const dataref of ['s3://other/key', 's3://payloads-other/key', `${aws.url}/payloads/key`]) {
    await expect(handler(eventNamed('A1', { dataref }))).rejects.toMatchObject({ code: 'PAYLOAD_BUCKET' });
  }
  expect(aws.calls).toHaveLength(calls);
});

test('on a FIFO queue a failure fails the rest of its group only', async () => {
  const { handler, ran, effects } = await billing();
  expect(failures(await handler(batch(['A1', 'B1', 'A2', 'B2'], 'queue.fifo')))).toEqual(['A1', 'A2']);
  expect([ran, await effects()]).toEqual([
    ['A1', 'B1', 'B2'],
    ['B1', 'B2'],
  ]);
});

test('on a standard queue only the message that failed comes back, even if it is the whole batch', async () => {
  const { handler } = await billing();
  expect(failures(await handler(batch(['A1', 'A2'])))).toEqual(['A1']);
  expect(failures(await handler(batch(['A1'])))).toEqual(['A1']);
  expect(failures(await handler(batch(['A2'])))).toEqual([]);
});

test("a bus's batch rejects, once the other aggregates have been applied", async () => {
  const { handler, effects } = await billing();
  await expect(handler(['A1', 'B1', 'A2'].map((name) => eventNamed(name)))).rejects.toThrow('Declined');
  expect(await effects()).toEqual(['B1']);
});

test('what cannot be applied fails visibly, and its payload stays out of the log', async () => {
  const { handler, logs, ran } = await billing({ catalogue: { test: z.object({ name: z.string() }) } });
  const unusable = [{ id: undefined }, { id: undefined }, { data: { name: ['secret'] } }, { type: 'constructor' }];
  const Records = [...unusable.map((rest) => eventNamed('B1', rest)), 'secret', 'null'].map((body) => record(body));
  expect(failures(await handler({ Records }))).toHaveLength(6);
  expect(logs.map(({ code }) => code).join()).toBe('BAD_EVENT,BAD_EVENT,BAD_EVENT,UNHANDLED_EVENT,BAD_EVENT,BAD_EVENT');
  expect([ran, JSON.stringify(logs).includes('secret')]).toEqual([[], false]);
});

test("otherwise takes the other types, with the schema's output", async () => {
  const seen = [];
  const catalogue = { other: z.object({ name: z.string() }).transform(({ name }) => name) };
  const { handler } = await billing({ catalogue, otherwise: ({ data }) => seen.push(data) });
  await handler(eventNamed('B1', { type: 'other' }));
  expect(seen).toEqual(['B1']);
});

test('records from a trigger that ignores a list of failures fail the invocation', async () => {
  const handler = createHandler({ consumer: 'c', on: {}, log: quiet });
  const Records = [{ EventSource: 'aws:sns', Sns: { Message: JSON.stringify(eventNamed('B1')) } }];
  await expect(handler({ Records })).rejects.toMatchObject({ code: 'BAD_EVENT' });
});

test('the handlers in a list all run, and commit together or not at all', async () => {
  const first = { test: ({ id }, tx) => [effect(tx, `first ${id}`)] };
  const second = { test: ({ id }, tx) => (id === 'A1' ? tx`select 1 / 0` : effect(tx, `second ${id}`)) };
  const { handler, effects } = await billing({ on: [first, second] });
  expect(failures(await handler(batch(['A1', 'B1', 'B1'])))).toEqual(['A1']);
  expect(await effects()).toEqual(['first B1', 'second B1']);
});
