import { expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../lib/install/migrate.ts';
import { fill, put } from '../support/outbox.ts';
import { createOperatorScene, operatorOf } from './scene.ts';

const EVERY = 'public.out*';

/** Stands in for a running relay that sends at this rate. */
const beat = (sql, rate) => sql`
  insert into outbox_relay.heartbeats (outbox, slot, relay, started_at, seen_at, stopped, events_per_second)
  select number, 'slot', 'relay', now(), now(), false, ${rate} from outbox_relay.outboxes
  on conflict (outbox, slot) do update set seen_at = now(), events_per_second = excluded.events_per_second`;

/** The diagnosis of `status`, having checked that a pattern, the overview, `doctor` and the event's page agree with it. */
async function agreedDiagnosis(pool, id) {
  // A relay would go on beating, however long these take.
  const beatAgain = () => pool`update outbox_relay.heartbeats set seen_at = now() where relay = 'relay'`;
  const [one, many] = [operatorOf(pool), operatorOf(pool, EVERY)].map(({ ask }) => ({
    ask: (...args) => beatAgain().then(() => ask(...args)),
  }));
  const { diagnosis } = await one.ask('status');
  const { cause, next, command, remedy } = diagnosis;
  const others = [(await many.ask('status')).outboxes[0], (await one.ask('overview')).outboxes[0]];
  if (id) others.push(await one.ask('show', { id }));
  for (const other of others) expect(other.diagnosis).toMatchObject({ cause, next, command, remedy });
  for (const { ask } of [one, many]) {
    const check = (await ask('doctor')).checks.find((each) => each.cause === cause);
    expect(check).toMatchObject({
      next,
      remedy: expect.stringContaining(remedy ?? (next[0] === 'doctor' ? '' : command)),
    });
  }
  if (command) expect(command).toContain(' --table public.outbox');
  return diagnosis;
}

test('status, a pattern, the overview, doctor and an event name the same cause and the same next step', async () => {
  const { sql, pool, ask, idOf, command } = await createOperatorScene();
  for (const n of [1, 2]) await put(sql, 'A', n);
  const [first, second] = await Promise.all(['A1', 'A2'].map(idOf));
  await sql`update outbox set created_at = now() - interval '5 min'`;
  const diagnosis = async (rate = 100) => {
    await beat(sql, rate);
    return agreedDiagnosis(pool, second);
  };
  expect(await agreedDiagnosis(pool, second)).toMatchObject({ level: 'problem', cause: 'no-relay' });

  await sql`update outbox set relay_error = 'Busy', relay_held_until = now() + interval '20 s' where id = ${first}`;
  expect(await diagnosis()).toMatchObject({ level: 'problem', cause: 'failing', next: ['show', first] });
  const { retryAt } = await ask('show', { id: ` ${first} ` });
  expect(Date.parse(retryAt)).toBeGreaterThan(Date.now());

  await sql`update outbox set relay_parked_at = now() where id = ${first}`;
  expect(await diagnosis()).toMatchObject({ cause: 'parked', next: ['show', first] });

  await sql`update outbox_relay.outboxes set paused_at = now(), pause_reason = 'bad deploy'`;
  expect(await diagnosis()).toMatchObject({ cause: 'paused', command: 'outbox-relay resume --table public.outbox' });
  expect((await command('show', second)).stdout).toMatch(
    /bad deploy\.\nNext: .* resume --table.*\nAlso: .* waits behind parked/,
  );
});

test('a parked event hides no stale ones, and holds up no event of another aggregate', async () => {
  const { sql, pool, ask, idOf } = await createOperatorScene();
  for (const n of [1, 2]) await put(sql, 'A', n);
  await sql`update outbox set relay_parked_at = now(), relay_error = 'Bad' where payload->>'name' = 'A1'`;
  await fill(sql, 30, 'g');
  await sql`update outbox set created_at = now() - interval '5 min'`;
  const causes = ({ diagnosis, otherDiagnoses }) => [diagnosis, ...otherDiagnoses].map(({ cause }) => cause);
  const [other, behind] = await Promise.all(['7/7', 'A2'].map(idOf));

  await beat(sql, 0);
  expect((await agreedDiagnosis(pool, other)).text).toContain('30 stale events did not move');
  expect(causes(await ask('status'))).toEqual(['not-moving', 'parked']);
  expect(causes(await ask('show', { id: other }))).toEqual(['not-moving']);
  expect(causes(await ask('show', { id: behind }))).toEqual(['parked']);
  await beat(sql, 50);
  expect((await ask('status')).diagnosis).toMatchObject({ level: 'problem', cause: 'backlog' });
  await sql`update outbox_relay.heartbeats set stopped = true`;
  expect(causes(await ask('status'))).toEqual(['no-relay', 'parked']);
  await sql`delete from outbox where aggregate_id <> 'A'`;
  expect(causes(await ask('status'))).toEqual(['parked', 'no-relay']);
});

test('a lock is named with the statement that ends it, and a table that cannot be read has no figures', async () => {
  const { sql, pool, ask, idOf, command } = await createOperatorScene();
  const holder = await sql.reserve();
  onTestFinished(() => holder`rollback`.then(() => holder.release()));
  await put(sql, 'A', 1);
  const id = await idOf('A1');
  const [{ pid }] = await holder`select pg_backend_pid() as pid`;
  const remedy = expect.stringContaining(`pg_terminate_backend(${pid})`);
  await holder`begin`;
  await holder`select from outbox for update`;
  await expect.poll(async () => (await ask('status')).diagnosis.text).toContain('row lock');
  await beat(sql, 100);
  const text = expect.stringMatching(`^Connection ${pid} .* holds a row lock on event ${id}.*Aggregate A waits`);
  expect(await agreedDiagnosis(pool, id)).toMatchObject({ cause: 'locked', text, remedy });

  for (const [lock, what] of [
    ['outbox_relay.commits in share mode', 'the commit log against writes'],
    ['outbox in share mode', 'the table against writes'],
    ['outbox', 'the table,'],
  ]) {
    await holder.unsafe(`savepoint before; lock table ${lock}`);
    expect(await agreedDiagnosis(pool)).toMatchObject({ text: expect.stringContaining(`has locked ${what}`), remedy });
    expect((await ask('doctor')).healthy).toBe(false);
    if (lock !== 'outbox') await holder`rollback to before`;
  }
  expect(await ask('status')).toMatchObject({ counted: false, pending: null, averageLagSeconds: null });
  expect(await command('status')).toMatchObject({ code: 2, stdout: expect.stringMatching(/Pending +\?/) });
  expect((await command('status', '--table', EVERY)).stdout).toContain('at least 0 pending');
  await beat(sql, 100);
  expect((await ask('doctor')).checks.filter(({ status }) => status === 'ok').map(({ name }) => name)).toEqual([
    'connection',
    'tls',
    'relay',
    'transactions',
  ]);
});

test('lag is unknown while stale events stand still', async () => {
  const { sql, ask, drain } = await createOperatorScene();
  await put(sql, 'A', 1);
  await drain();
  expect((await ask('status')).averageLagSeconds).toBeGreaterThanOrEqual(0);
  await sql`insert into outbox (event_type, payload, created_at) values ('t', '{}', now() - interval '2 min')`;
  expect((await ask('status')).averageLagSeconds).toBeNull();
});

test.each([
  ['a function is gone', 'drop function outbox_relay.draw_sequences'],
  ['the commit log is gone', 'drop table outbox_relay.commits'],
  ['the trigger is off', 'alter table outbox disable trigger user'],
])('the cause and the command are given before any relay has, when %s', async (_, damage) => {
  const { sql, pool, ask } = await createOperatorScene();
  await sql.unsafe(damage);
  const command = expect.stringContaining('outbox-relay migrate --table public.outbox');
  expect(await agreedDiagnosis(pool)).toMatchObject({ level: 'problem', cause: 'stopped', text: command, command });
  await migrate(pool, { table: 'outbox' });
  expect((await ask('status')).diagnosis.cause).toBe('no-relay');
});

test('a first run that could not reach its bus is not taken for no run at all', async () => {
  const { sql, ask, aws, start } = await createOperatorScene();
  aws.intercept(() => ({ error: 'outage' }));
  const relay = start();
  await expect.poll(async () => (await ask('status')).diagnosis.cause).toBe('destination');
  await relay.stop();
  await sql`update outbox_relay.outboxes set trouble_at = now() - interval '1 h'`;
  await sql`delete from outbox_relay.heartbeats`;
  expect((await ask('status')).diagnosis.text).toMatch(/^No relay seen for 60 min\. The last one said: /);
});

test('status names an aggregate that is the bottleneck, and the two choices', async () => {
  const { sql, ask } = await createOperatorScene();
  await beat(sql, 45);
  await fill(sql, 400, `case when g % 10 = 0 then g::text else 'hot' end`);
  await sql`update outbox set created_at = now() - interval '5 s'`;
  expect((await ask('status')).diagnosis).toMatchObject({
    cause: 'hot-aggregate',
    text: expect.stringMatching(/^Aggregate hot .* 360 events.*--order relaxed.*--format cloudevents-batch/),
  });
  await fill(sql, 400, 'g');
  expect((await ask('status')).diagnosis.cause).toBe('healthy');
});

test('doctor warns of two outboxes with one source and integer ids', async () => {
  const { sql, pool } = await createOperatorScene();
  for (const table of ['one', 'two']) {
    await sql.unsafe(
      `create table ${table} (id serial primary key, event_type text, payload jsonb, sent_at timestamptz)`,
    );
    await migrate(pool, { table });
  }
  await sql`update outbox_relay.outboxes set source = 'shop', destination = 'stdout'`;
  const clashes = async (table) =>
    (await operatorOf(pool, table).ask('doctor')).checks.filter(({ name }) => name === 'source');
  expect(await clashes('one')).toMatchObject([
    { status: 'warning', detail: expect.stringContaining('shared with two') },
  ]);
  expect(await clashes('outbox')).toEqual([]);
});

test('a relay whose last beat is from before the clock stepped back is not shown as running', async () => {
  const { sql, ask } = await createOperatorScene();
  await put(sql, 'A', 1);
  await sql`update outbox set created_at = now() - interval '5 min'`;
  await beat(sql, 100);
  await sql`update outbox_relay.heartbeats set seen_at = now() + interval '1 h'`;
  expect(await ask('status')).toMatchObject({ relays: [], diagnosis: { cause: 'no-relay' } });
});
