import { setTimeout as sleep } from 'node:timers/promises';
import { expect, inject, onTestFinished, test } from 'vitest';
import { MAX_PAYLOAD_BYTES } from '../../lib/event/payload.ts';
import { withDatabase } from '../../lib/lambda/database.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { client } from '../support/database.ts';
import { environmentFor } from '../support/lambda/environment.ts';
import { bundleOf, startFunction } from '../support/lambda/function.ts';
import { createOutbox, fill, put } from '../support/outbox.ts';
import { startPasswordGate } from '../support/password-gate.ts';
import { startProxy } from '../support/tcp-proxy.ts';

async function setUp(settings = {}, options = {}) {
  const aws = await startStandIn({ buses: ['orders'] });
  onTestFinished(() => aws.close());
  const database = await createOutbox();
  const env = environmentFor(aws, database.url, { source: 'shop', to: 'eventbridge:orders', drain: true, ...settings });
  const relay = await startFunction({ folder: bundleOf('relay'), env, ...options });
  onTestFinished(relay.stop);
  return { aws, relay, ...database };
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

test('an empty run emits zeros, and a busy one records that CloudWatch accepts', async () => {
  const { relay, sql } = await setUp();
  await relay.invoke();
  const zeros = [
    'PendingCount',
    'StaleCount',
    'ParkedCount',
    'OldestPendingAge',
    'RelayLag',
    'Published',
    'PublishErrors',
  ];
  for (const name of zeros) expect(new Set(relay.metric(name)), name).toEqual(new Set([0]));

  await fill(sql, 2500, `'k' || g % 50`);
  await sql`update outbox set created_at = now() - interval '1 hour' where payload->>'name' = 'k7/7'`;
  expect(await relay.invoke()).toMatchObject({ ended: 'drained', published: 2500 });
  expect(sum(relay.metric('Published'))).toBe(2500);
  expect(Math.max(...relay.metric('RelayLag'))).toBeGreaterThanOrEqual(3600);
  for (const record of relay.metricRecords()) {
    const [{ Namespace, Dimensions, Metrics }] = record._aws.CloudWatchMetrics;
    expect([Namespace, Dimensions, record.outbox]).toEqual(['OutboxRelay', [['outbox']], 'shop']);
    for (const { Name } of Metrics) {
      const values = [record[Name]].flat();
      expect(values.length).toBeLessThanOrEqual(100);
      expect(values.every(Number.isFinite)).toBe(true);
    }
  }
});

test('the backlog is reported while the destination refuses everything', async () => {
  const { aws, relay, sql } = await setUp();
  await fill(sql, 3, `'k' || g`);
  await sql`update outbox set created_at = now() - interval '5 min' where aggregate_id = 'k1'`;
  aws.deleteBus('orders');

  await expect(relay.invoke()).rejects.toThrow(/orders/);
  expect([relay.metric('PendingCount'), relay.metric('StaleCount')]).toEqual([[3], [1]]);
  expect(relay.metric('OldestPendingAge')[0]).toBeGreaterThanOrEqual(300);
  expect(sum(relay.metric('PublishErrors'))).toBeGreaterThan(0);
});

test('with the database down there is an error and no backlog figure, and the next run works', async () => {
  const { relay, sql, name } = await setUp();
  const server = client(inject('postgresUrl'));
  await put(sql, 'A', 1);
  await server`alter database ${server(name)} allow_connections false`;

  await expect(relay.invoke()).rejects.toThrow(/not currently accepting connections/);
  expect(sum(relay.metric('PublishErrors'))).toBe(1);
  for (const gauge of ['PendingCount', 'StaleCount', 'OldestPendingAge', 'RelayLag']) {
    expect(relay.metric(gauge), gauge).toEqual([]);
  }

  await server`alter database ${server(name)} allow_connections true`;
  expect(await relay.invoke()).toMatchObject({ published: 1 });
});

test('a connection that is killed in mid-send is replaced, and none outlives the invocation', async () => {
  const { aws, relay, sql, pool, count } = await setUp();
  await pool.end();
  const backends = sql`from pg_stat_activity where datname = current_database() and application_name = 'outbox-relay'`;
  await put(sql, 'A', 1);
  aws.intercept(async ({ action }) => {
    if (action === 'PutEvents') await sql`select pg_terminate_backend(pid) ${backends}`;
  });

  await relay.invoke();
  expect(await count('published_at is null')).toBe(0);
  await expect.poll(async () => (await sql`select ${backends}`).count).toBe(0);
});

test('with little time left it claims nothing, and it stops by itself before the timeout', async () => {
  const { relay, sql, count } = await setUp({ drain: false, maxRate: 20 });
  await fill(sql, 1000, `'k' || g`);
  expect(await relay.invoke({}, { timeoutMs: 20_000 })).toMatchObject({ ended: 'stopped', published: 0 });
  expect(await relay.invoke({}, { timeoutMs: 36_000 })).toMatchObject({ ended: 'stopped' });
  expect(await count('relay_claimed_by is not null')).toBe(0);
});

test('a run of the largest payloads fits in the default memory', async () => {
  const { aws, relay, sql } = await setUp({ payloadBucket: 'payloads' }, { exact: true });
  aws.createBucket('payloads');
  await sql`insert into outbox (event_type, payload)
    select 'large', to_jsonb(repeat('x', ${MAX_PAYLOAD_BYTES - 2}::int)) from generate_series(1, 3)`;
  expect(await relay.invoke()).toMatchObject({ published: 3 });
  expect(relay.peakMegabytes).toBeLessThan(256);
});

test('under a pattern, a young relay is replaced only if it has died or its settings have changed', async () => {
  const settings = { source: 'shop', to: 'eventbridge:orders', drain: false, table: 'public.outbo*' };
  const { aws, relay: first, sql, url } = await setUp(settings);
  async function another(changes) {
    const instance = await startFunction({
      folder: bundleOf('relay'),
      env: environmentFor(aws, url, { ...settings, ...changes }),
    });
    onTestFinished(instance.stop);
    return instance;
  }
  const [second, redeployed] = await Promise.all([another(), another({ maxRate: 500 })]);
  const holder = async () => (await sql`select relay from outbox_relay.heartbeats`)[0]?.relay;
  async function takeOver(instance) {
    const before = await holder();
    const ended = instance.invoke().catch(() => {});
    await expect.poll(holder).not.toBe(before);
    return { ended };
  }

  const running = await takeOver(first);
  expect(await second.invoke()).toEqual({ ended: 'stopped', published: 0, parked: 0, errors: 0 });
  expect(second.metricRecords()).toEqual([]);
  const newer = await takeOver(redeployed);
  expect(await running.ended).toMatchObject({ ended: 'succeeded' });

  /** A heartbeat that was on its way would otherwise undo the test's update. */
  async function kill(instance) {
    await instance.stop();
    await sql`select pg_terminate_backend(pid, 60000) from pg_stat_activity
      where datname = current_database() and application_name = 'outbox-relay'`;
  }
  await takeOver(first);
  await newer.ended;
  await kill(first);
  await sql`update outbox_relay.heartbeats set seen_at = now() - interval '6 s'`;
  await takeOver(second);
  await kill(second);
  await sql`update outbox_relay.heartbeats set seen_at = now(), started_at = now() - interval '10 min'`;
  await takeOver(await another());
});

test('only the first worker reports gauges', async () => {
  const { relay, sql } = await setUp();
  await fill(sql, 20, 'g');
  const { published } = await relay.invoke({ worker: 2, workers: 2 });
  expect(published).toBeGreaterThan(0);
  expect([relay.metric('PendingCount'), sum(relay.metric('Published'))]).toEqual([[], published]);
});

test('a secret that is rotated while the function is warm is used at once, in either shape', async () => {
  const { aws, relay, sql, name } = await setUp();
  await relay.invoke();
  await sql`create role ${sql(`${name}_clone`)} login in role postgres`;
  const attached = { engine: 'postgres', host: 'not-the-proxy.invalid', port: 1, dbname: 'other' };
  aws.setSecret(name, { ...attached, username: `${name}_clone`, password: 'new' });
  await sql`alter table outbox add column marked_by text`;
  await sql`create function note_user() returns trigger language plpgsql
    as 'begin new.marked_by = session_user; return new; end'`;
  await sql`create trigger note_user before update on outbox for each row execute function note_user()`;
  await put(sql, 'A', 1);

  await relay.invoke();
  expect([...(await sql`select marked_by from outbox`)]).toEqual([{ marked_by: `${name}_clone` }]);
});

test('with IAM authentication the password is a token signed for that host, port and user', async () => {
  const { port: databasePort, passwords: tokens } = await startPasswordGate();
  const { aws, relay, sql } = await setUp({ databaseSecret: undefined, databaseIamUser: 'postgres', databasePort });
  await put(sql, 'A', 1);

  expect(await relay.invoke()).toMatchObject({ published: 1 });
  const token = new URL(`https://${tokens[0]}`);
  expect(token.host).toBe(`127.0.0.1:${databasePort}`);
  expect(Object.fromEntries(token.searchParams)).toMatchObject({ Action: 'connect', DBUser: 'postgres' });
  expect(token.searchParams.get('X-Amz-Credential')).toMatch(/us-east-1\/rds-db\/aws4_request$/);
  expect(aws.calls.map(({ service }) => service)).not.toContain('secretsmanager');
});

test('a database that is slow to wake is waited for', async () => {
  const proxy = await startProxy(inject('postgresUrl'));
  onTestFinished(proxy.close);
  const databasePort = Number(new URL(proxy.url).port);
  const settings = { databaseHost: '127.0.0.1', databasePort, databaseName: 'postgres', databaseIamUser: 'postgres' };
  // The first connection gets no answer, and outlasts the first statement.
  let first;
  proxy.onData = (_chunk, { link }) => {
    if (!first) setTimeout(link.cut, 2200);
    first ??= link;
    return link !== first;
  };
  const [{ answer }] = await withDatabase(settings, { timeoutSeconds: 2 }, (sql) => sql`select 42 as answer`);
  expect(answer).toBe(42);
});

test('a secret that is not JSON is refused without being quoted', async () => {
  const { aws, relay, name } = await setUp();
  aws.setSecret(name, 'hunter2');
  await expect(relay.invoke()).rejects.toMatchObject({ code: 'SECRET_UNREADABLE' });
  expect(relay.lines.join('\n')).not.toContain('hunter2');
});

test('a secret that was made from a file with a byte order mark is read', async () => {
  const { aws, relay, name, sql } = await setUp();
  await sql.unsafe(`create role ${name}_file superuser login password 'saved'`);
  aws.setSecret(name, `\ufeff{"username": "${name}_file", "password": "saved"}\r\n`);
  await put(sql, 'A', 1);
  expect(await relay.invoke()).toMatchObject({ published: 1 });
});

const idsIn = (aws) => aws.accepted.map(({ body }) => JSON.parse(body).id);
const subjectsOf = (entries) => new Set(entries.map(({ body }) => JSON.parse(body).subject));

test("workers divide an outbox's aggregates, and a worker that does not exist is refused", async () => {
  const { aws, relay, sql, count } = await setUp();
  await fill(sql, 300, `'k' || g % 60`);
  for (const event of [{ worker: 4, workers: 3 }, { worker: 0 }, { worker: 'one' }, { workers: 33 }]) {
    await expect(relay.invoke(event)).rejects.toThrow(/share.*I from 1 to N/);
  }
  const shares = [];
  for (const worker of [1, 2, 3]) {
    const { published } = await relay.invoke({ worker, workers: 3 });
    shares.push(subjectsOf(aws.accepted.splice(0)).size);
    expect(published).toBe(5 * shares.at(-1));
  }
  expect([Math.min(...shares) > 5, sum(shares), await count('published_at is null')]).toEqual([true, 60, 0]);
});

test('each worker hands over to its successor, and two workers to one, with no repeat and no wait for a lease', async () => {
  const settings = { source: 'shop', to: 'eventbridge:orders', drain: false, lease: '1h' };
  const { aws, relay, sql, url, count } = await setUp(settings);
  const another = () => startFunction({ folder: bundleOf('relay'), env: environmentFor(aws, url, settings) });
  const [second, third] = await Promise.all([another(), another()]);
  for (const instance of [second, third]) onTestFinished(instance.stop);
  let [written, writing] = [0, true];
  const writer = (async () => {
    for (; writing; await sleep(10)) {
      await put(sql, `k${written % 20}/`, ++written);
      // No worker is ever missed, so only a handover can pass the outbox on.
      await sql`update outbox_relay.heartbeats set seen_at = now() where seen_at < now() - interval '2.5 s' and not stopped`;
    }
  })();
  /** Waits for new events of every aggregate, and so of every share. */
  async function flows() {
    const [from, goal] = [aws.accepted.length, written + 40];
    await expect.poll(() => aws.accepted.length > goal && subjectsOf(aws.accepted.slice(from)).size).toBe(20);
  }

  const firsts = [relay.invoke({ worker: 1, workers: 2 }), second.invoke({ worker: 2, workers: 2 })];
  await flows();
  const successor = third.invoke({ worker: 1, workers: 2 });
  expect(await firsts[0]).toMatchObject({ ended: 'succeeded', errors: 0 });
  await flows();
  firsts[1].catch(() => {});
  relay.invoke({ worker: 1, workers: 1 }).catch(() => {});
  expect((await successor).published).toBeGreaterThan(0);
  await flows();
  writing = false;
  await writer;
  await expect.poll(() => count('published_at is null')).toBe(0);

  expect([idsIn(aws).length, new Set(idsIn(aws)).size]).toEqual([written, written]);
  const events = aws.accepted.map(({ body }) => JSON.parse(body));
  for (const key of subjectsOf(aws.accepted)) {
    const numbers = events.flatMap(({ subject, data }) => (subject === key ? Number(data.name.split('/')[1]) : []));
    expect(numbers).toEqual(numbers.toSorted((a, b) => a - b));
  }
});
