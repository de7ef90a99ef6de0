import { randomBytes } from 'node:crypto';
import postgres from 'postgres';
import { afterAll, vi } from 'vitest';
import { migrate } from '../../lib/install/migrate.ts';
import { connect, disconnect } from '../../lib/postgres/connect.ts';
import { runRelay } from '../../lib/run.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { client, createDatabase } from '../support/database.ts';
import { preparing, relayPool } from '../support/outbox.ts';

const quiet = { info() {}, warn() {}, error() {} };

export const PLAIN_TABLE = `create table outbox (id bigserial primary key, aggregate_id text, type text default 'test',
  payload jsonb, sent_at timestamptz)`;

export const insertNumbers = (from, to, aggregate = "'A'") =>
  `insert into outbox (aggregate_id, payload) select ${aggregate}, to_jsonb(g) from generate_series(${from}, ${to}) g`;

/** Drains a table through the real relay and SDK, and returns the events in the order in which the bus took them. */
export async function drain(database, table = 'outbox', source = 'shop') {
  const standIn = await startStandIn({ buses: ['events'] });
  vi.stubEnv('AWS_ENDPOINT_URL', standIn.url);
  try {
    await runRelay({ database, table, source, to: 'eventbridge:events', drain: true, log: quiet });
    return standIn.accepted.map(({ body }) => JSON.parse(body));
  } finally {
    await standIn.close();
  }
}

/** A service's database, as `setup` leaves it. */
export async function createService(setup = '', table = 'outbox') {
  const database = await createDatabase();
  return serviceOn({ ...database, pool: preparing(relayPool(database.url)) }, setup, table);
}

const WIPE = `do $$ declare name text; begin
  for name in select pubname from pg_publication loop execute format('drop publication %I', name); end loop;
  for name in select nspname from pg_namespace where nspname !~ '^(pg_|information_schema)' loop
    execute format('drop schema %I cascade', name);
  end loop; end $$; create schema public; grant usage on schema public to public`;

/** As `createService`, but a file's tests share one database and its connections, which cost more than most tests. */
export function reusingDatabase() {
  let database;
  afterAll(() => database && Promise.all([disconnect(database.sql), disconnect(database.pool)]));
  return async (setup = '', table = 'outbox') => {
    database ??= await createDatabase().then(({ name, url }) => ({
      name,
      url,
      sql: postgres(url, { onnotice: false }),
      pool: preparing(connect(url)),
    }));
    return serviceOn(database, `${WIPE}; ${setup}`, table);
  };
}

async function serviceOn(database, setup, table) {
  const { sql, url, pool } = database;
  const run = (text) => sql.unsafe(text).simple();
  await run(setup);
  return {
    ...database,
    run,
    migrate: (options = {}) => migrate(pool, { table, ...options }),
    open: (name = table) => openOutbox(pool, name),
    drain: () => drain(pool, table),
    sent: async () => (await drain(pool, table)).map(({ data }) => data),
    value: async (query) => Object.values((await sql.unsafe(query))[0])[0],
    untouched: async () => (await sql`select from pg_namespace where nspname = 'outbox_relay'`).count === 0,
    /** Leaves a transaction open after `statements`, and returns its connection. */
    async hold(statements) {
      const held = client(url, { max: 1 });
      await held.unsafe(`begin; ${statements}`).simple();
      return held;
    },
    /** A new role that can only log in. */
    async role() {
      const name = `role_${randomBytes(6).toString('hex')}`;
      await run(`create role ${name} login`);
      return { name, url: Object.assign(new URL(url), { username: name }).href };
    },
  };
}
