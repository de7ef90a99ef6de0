import { SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { consumeQueue, createHandler } from '../../lib/consumer/index.ts';
import { enqueueMany } from '../../lib/producer/index.ts';
import { runRelay } from '../../lib/run.ts';
import { sqsReceiving } from '../support/aws/sqs-receiving.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { createService, effect } from './fixtures.ts';

async function queueNamed(name, options, now) {
  const aws = await startStandIn();
  onTestFinished(aws.close);
  vi.stubEnv('AWS_ENDPOINT_URL', aws.url);
  const { queued } = aws.serve(sqsReceiving(aws.accepted, now));
  const queueUrl = aws.createQueue(name, options);
  const logs = [];
  const write = (message) => void logs.push(message);
  const log = { info() {}, warn: write, error: write };

  /** Message "A1" is of group A. */
  async function send(names) {
    const sqs = new SQSClient({ endpoint: aws.url });
    for (const Id of names) {
      const fifo = name.endsWith('.fifo') && { MessageDeduplicationId: Id };
      const Entries = [{ Id, MessageBody: Id, MessageGroupId: Id[0], ...fifo }];
      await sqs.send(new SendMessageBatchCommand({ QueueUrl: queueUrl, Entries }));
    }
    sqs.destroy();
  }
  function consume(handler, more) {
    const stopping = new AbortController();
    const done = consumeQueue({ queueUrl, handler, log, signal: stopping.signal, ...more });
    function stop() {
      stopping.abort();
      return done;
    }
    onTestFinished(stop);
    return stop;
  }
  return { aws, queueUrl, log, logs, send, consume, queued: () => queued(queueUrl) };
}
const bodyOf = ({ Records: [{ body }] }) => body;
function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open: () => open() });
}

test("two consumers apply each aggregate's events once and in order, past a failure and lost deletes", async () => {
  const { aws, queueUrl, log, logs, consume, queued } = await queueNamed('queue.fifo', { visibilitySeconds: 1 });
  const { sql, url, effects } = await createService();
  const namesOf = (group) => Array.from({ length: 12 }, (_, n) => group + n);
  const events = ['A', 'B', 'C']
    .flatMap(namesOf)
    .map((payload) => ({ type: 'test', aggregateId: payload[0], payload }));
  await sql.begin((tx) => enqueueMany(tx, events));
  await runRelay({
    database: url,
    source: 'shop',
    to: `sqs:${queueUrl}`,
    format: 'raw',
    drain: true,
    rebind: true,
    log,
  });
  const denials = [{ error: 'deny' }];
  aws.intercept(({ action }) => (action === 'DeleteMessageBatch' ? denials.pop() : undefined));
  const failing = new Set(['B3']);
  const on = { test: ({ data }, tx) => (failing.delete(data) ? tx`select 1 / 0` : effect(tx, data)) };
  for (const concurrency of [2, 10]) consume(createHandler({ sql, consumer: 'c', on, log }), { concurrency });

  await expect.poll(queued).toEqual([]);
  expect((await effects()).toSorted((a, b) => a.charCodeAt(0) - b.charCodeAt(0))).toEqual(events.map((e) => e.payload));
  expect(logs).toEqual(expect.arrayContaining(['An event failed', 'Could not delete handled messages']));
});

test('it takes no more than it can handle, keeps that hidden, and outlasts an outage', async () => {
  let now = 1;
  const { aws, logs, send, consume, queued } = await queueNamed('queue', { visibilitySeconds: 1 }, () => now);
  await send(Array.from({ length: 20 }, (_, n) => `A${n}`));
  const [started, slow] = [[], gate()];
  consume((input) => started.push(bodyOf(input)) && slow, { concurrency: 12 });
  // The queue's clock moves only once each message is hidden for a whole second more, and ends past the first timeout.
  const roundsMs = [];
  for (; roundsMs.length < 5; now += 600) {
    const startedAt = performance.now();
    await expect.poll(() => queued().filter(({ visibleAt }) => visibleAt === now + 1000)).toHaveLength(12);
    roundsMs.push(performance.now() - startedAt);
  }
  // The first was the receive. A busy machine may delay some extensions past the timeout, but not all.
  expect(Math.min(...roundsMs.slice(1))).toBeLessThan(1000);
  expect([started.length, queued().filter(({ visible }) => !visible).length]).toEqual([12, 12]);

  aws.intercept(({ action }) => (action === 'ReceiveMessage' ? { error: 'outage' } : undefined));
  slow.open();
  await expect.poll(() => logs).toContain('Could not receive messages');
  aws.intercept();
  await expect.poll(queued).toEqual([]);
  expect([started.length, new Set(started).size]).toEqual([20, 20]);
});

test('a stop ends the poll, finishes what has started and hands back the rest', async () => {
  const { aws, logs, send, consume, queued } = await queueNamed('queue.fifo');
  await send(['A1', 'A2', 'A3', 'B1', 'B2']);
  const [started, slow] = [[], gate()];
  let polls = 0;
  aws.intercept(({ action }) => (action === 'ReceiveMessage' && ++polls > 1 ? gate() : undefined));
  const stop = consume(async (input) => {
    started.push(bodyOf(input));
    if (bodyOf(input) === 'B1') throw new Error('Declined');
    await slow;
  });
  await expect.poll(() => polls).toBe(2);
  const stopped = stop();
  slow.open();
  await stopped;
  expect([started, logs]).toEqual([['A1', 'B1'], ['A message failed']]);
  expect(queued().map(({ body, visible }) => `${body} ${visible}`)).toEqual([
    'A2 true',
    'A3 true',
    'B1 false',
    'B2 false',
  ]);
});

test('a wrong queue or setting fails the start', async () => {
  const { queueUrl } = await queueNamed('queue');
  const start = (options) => consumeQueue({ queueUrl, handler() {}, ...options });
  await expect(start({ queueUrl: `${queueUrl}x` })).rejects.toMatchObject({ code: 'DESTINATION_MISSING' });
  await expect(start({ queueUrl: `sqs:${queueUrl}` })).rejects.toThrow('Set it to https://sqs.');
  for (const options of [{ queueUrl: undefined }, { handler: undefined }, { concurrency: 0 }, { concurrency: '5' }]) {
    await expect(start(options)).rejects.toMatchObject({ code: 'BAD_SETTING' });
  }
});
