// The recipes for leaving another relay and for changing destinations, as the docs give them.
import { expect, onTestFinished, test } from 'vitest';
import { createHandler } from '../../lib/consumer/index.ts';
import { migrate } from '../../lib/index.ts';
import { runInProcess } from '../cli/in-process.ts';
import { createOperatorScene } from '../operations/scene.ts';
import { put } from '../support/outbox.ts';
import { createService, insertNumbers } from './service.ts';

const UNMARKED = `create table outbox (id bigserial primary key, aggregate_id text, type text default 'test',
  payload jsonb, created_at timestamptz default now())`;

async function serviceWith(setup) {
  const service = await createService(`${UNMARKED}; ${setup}`);
  const command = (...args) => runInProcess(args, { DATABASE_URL: service.url });
  onTestFinished(() =>
    service.sql`select pg_drop_replication_slot(slot_name) from pg_replication_slots
    where database = current_database() and not active`.then(() => {}),
  );
  return { ...service, command };
}

test.each([
  ['polling', []],
  ['log capture', ['--capture', 'log']],
  ['a pattern', ['--table', 'out*']],
])('leaving a poller: %s goes on from its cursor', async (_, flags) => {
  const service = await serviceWith(insertNumbers(1, 5));
  for (const mistake of ['from:ID=4', 'from:id=four', 'from:created_at=2027-01-02 09:30', 'from:payload']) {
    const { code, stdout, stderr } = await service.command('migrate', '--existing', mistake, ...flags);
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('from:id=1042')]);
  }
  expect(await service.value(`select to_regclass('outbox_relay.outboxes')`)).toBeNull();
  expect(await service.command('migrate', '--existing', 'from:id=4', ...flags)).toMatchObject({ code: 0 });
  await service.run(insertNumbers(6, 6));
  expect(await service.sent()).toEqual([4, 5, 6]);
});

test('an adoption that is interrupted keeps its cut-off, and a row with no time is published', async () => {
  const service = await serviceWith(`${insertNumbers(1, 4)};
    update outbox set created_at = case when id < 4 then '2027-01-02T09:29:58Z'::timestamptz + id * interval '1 s' end`);
  const stop = new AbortController();
  const onProgress = (line) => line.includes('number the pending rows') && stop.abort();
  const existing = 'from:created_at=2027-01-02 10:30:00+01';
  expect(await migrate(service.url, { existing, signal: stop.signal, onProgress })).toEqual({ outcome: 'unfinished' });
  expect(await service.value('select count(relay_order)::int from outbox')).toBe(0);
  await migrate(service.url);
  expect(await service.sent()).toEqual([2, 3, 4]);
});

test('leaving Debezium: capture that starts before the connector stops has every row that the connector has not read', async () => {
  const service = await serviceWith('');
  const write = (n) => service.run(`${insertNumbers(n, n)}; delete from outbox`);
  // The connector's slot, from which it would read.
  await service.run(`select pg_create_logical_replication_slot('${service.name}', 'test_decoding')`);
  const readByConnector = async () =>
    (
      await service.sql`select substring(data from 'jsonb]:''(\\d+)')::int as n
      from pg_logical_slot_get_changes(${service.name}, null, null) where data like 'table public.outbox: INSERT%'`
    ).map(({ n }) => n);
  await write(1);
  await service.command('migrate', '--capture', 'log', '--existing', 'skip');
  await write(2);
  expect(await readByConnector()).toEqual([1, 2]);
  await write(3);
  await service.run(`select pg_drop_replication_slot('${service.name}')`);
  await write(4);
  expect(await service.sent()).toEqual([2, 3, 4]);
});

test('moving to another destination: each event goes to one of the two, in order', async () => {
  const { sql, aws, start, command, names, allPublished } = await createOperatorScene();
  const old = start();
  await put(sql, 'A', 1);
  await allPublished();
  await command('pause', '--yes');
  await old.stop();
  await put(sql, 'A', 2);
  start({ to: `sqs:${aws.createQueue('orders.fifo')}`, rebind: true });
  await expect
    .poll(async () => (await sql`select destination from outbox_relay.outboxes`)[0].destination)
    .toMatch(/^sqs:/);
  await put(sql, 'A', 3);
  await command('resume', '--yes');
  await allPublished();
  expect(names()).toEqual(['A1', 'A2', 'A3']);
  expect(aws.accepted.map(({ target }) => target.includes('orders.fifo'))).toEqual([false, true, true]);
});

test('feeding two: a second destination is refused, and two consumers of one topic each handle every event once', async () => {
  const { sql, aws, drain, command } = await createOperatorScene();
  await put(sql, 'A', 1);
  await drain({ to: `sns:${aws.createTopic('orders', { subscriptions: [true, true] })}` });
  await expect(drain()).rejects.toMatchObject({ code: 'BOUND_ELSEWHERE' });
  await command('migrate', '--inbox');
  const handled = [];
  const Records = aws.accepted.map(({ body }) => ({ EventSource: 'aws:sns', Sns: { Message: body } }));
  for (const consumer of ['ledger', 'search', 'ledger']) {
    await createHandler({ sql, consumer, otherwise: ({ data }) => void handled.push(`${consumer} ${data.name}`) })({
      Records,
    });
  }
  expect(handled).toEqual(['ledger A1', 'search A1']);
});
