import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { captureOf } from '../../lib/capture/state.ts';
import { Capturer } from '../../lib/capture/stream/capturer.ts';
import { migrateOutbox } from '../../lib/operations/migrate.ts';
import { runRelay } from '../../lib/run.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { createDatabase } from '../support/database.ts';
import { preparing, relayPool } from '../support/outbox.ts';
import { BRIEF, startPostgres } from '../support/postgres-server.ts';
import { startProxy } from '../support/tcp-proxy.ts';

export const DEBEZIUM = `create table outbox (
  id uuid primary key default gen_random_uuid(), aggregatetype varchar(255), aggregateid varchar(255), type varchar(255), payload jsonb)`;

/** Less for each slot to read, and no visits to the databases of finished tests. */
const LEAN = { ...BRIEF, autovacuum: 'off', max_connections: 100, shared_buffers: '16MB' };

/** A cluster for one file's tests: making a slot waits for every open transaction in the cluster. */
export function ownCluster(settings) {
  const server = {};
  beforeAll(async () => void Object.assign(server, await startPostgres({ ...LEAN, ...settings })));
  afterAll(() => server.stop());
  return server;
}

/** Inserts aggregate A's event `n` into Debezium's table. Its type is its name: "A1", "A2" and so on. */
export function put(sql, aggregate, n) {
  return sql`insert into outbox (aggregateid, type, payload) values (${aggregate}, ${`${aggregate}${n}`}, '{}')`;
}

/** Inserts events of types "1" to `count`, in one transaction. */
export function fill(sql, count) {
  return sql`insert into outbox (aggregateid, type, payload) select 'k' || g % 100, g, '{}' from generate_series(1, ${count}::int) g`;
}

export const numbers = (count) => Array.from({ length: count }, (_, index) => String(index + 1));

export function recordingLog() {
  const lines = [];
  const record = (message, fields) => lines.push({ message, ...fields });
  return { lines, info: record, warn: record, error: record };
}

/** A database with the service's table, not yet captured. */
export async function createService(server, ddl = DEBEZIUM, table = 'outbox') {
  const database = await createDatabase(server.url);
  const { sql, url } = database;
  await sql.unsafe(ddl).simple();
  const pool = preparing(relayPool(url, { timeoutSeconds: 0 }));
  const outbox = () => openOutbox(pool, table);
  const rows = () => sql`select * from outbox_relay.captured_1 order by number`;
  return {
    ...database,
    pool,
    outbox,
    rows,
    migrate: (options) => migrateOutbox(pool, { table, capture: 'log', ...options }),
    state: async () => captureOf(await outbox()),
    slots: () => sql`select * from pg_replication_slots where database = current_database()`,
    /** The types of the captured events, in the order in which they are sent. */
    captured: async () =>
      (await sql`select event_type from outbox_relay.captured_1 order by relay_order`).map((row) => row.event_type),

    /** Captures in the background, with no relay. */
    async start({ through = url, leaseMs = 30_000, timeoutSeconds } = {}) {
      const stopping = new AbortController();
      const run = { log: recordingLog(), caughtUp: false, failures: [] };
      const own = relayPool(through, { timeoutSeconds });
      // A short timeout is meant for the capturer, which tries again.
      const capturer = new Capturer(
        await vi.waitFor(() => openOutbox(own, table), { timeout: 60_000, interval: 1000 }),
        1,
        {
          leaseMs,
          log: run.log,
          onCaughtUp: () => Object.assign(run, { caughtUp: true }),
          onFailure: (error) => run.failures.push(error),
        },
      );
      const running = capturer.run(stopping.signal);
      const stop = () => stopping.abort() ?? running;
      onTestFinished(stop);
      return Object.assign(run, { stop });
    },

    async catchUp() {
      const run = await this.start();
      await expect.poll(() => run.caughtUp || run.failures.length > 0).toBe(true);
      await run.stop();
      if (run.failures[0]) throw run.failures[0];
    },
  };
}

export async function createCaptured(server, ddl, options) {
  const service = await createService(server, ddl, options?.table);
  await service.migrate(options);
  return service;
}

export async function loseSlot({ sql, slots }) {
  await expect.poll(async () => (await slots())[0].active).toBe(false);
  await sql`select pg_drop_replication_slot(slot) from outbox_relay.captures`;
}

export async function proxyTo(url) {
  const proxy = await startProxy(url);
  onTestFinished(proxy.close);
  return proxy;
}

/** A bus, and ways to run whole relays from `url` to it. */
export async function createBus(url) {
  const aws = await startStandIn({ buses: ['shop'] });
  onTestFinished(aws.close);
  vi.stubEnv('AWS_ENDPOINT_URL', aws.url);
  const log = recordingLog();
  function start(options) {
    const stopping = new AbortController();
    const done = runRelay({
      database: url,
      to: 'eventbridge:shop',
      source: 'shop',
      log,
      signal: stopping.signal,
      ...options,
    });
    const over = done.catch(() => {});
    const stop = () => stopping.abort() ?? over;
    onTestFinished(async () => void (await stop()));
    return { done, stop };
  }
  return {
    aws,
    log,
    start,
    drain: (options) => start({ drain: true, ...options }).done,
    types: () => aws.accepted.map(({ type }) => type),
  };
}
