import { inject, onTestFinished } from 'vitest';
import { connect, disconnect } from '../../lib/postgres/connect.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { Outbox } from '../../lib/store/outbox.ts';
import { createDatabase, dropAfterTest } from './database.ts';

/** A pool as the relay makes it, closed when the test ends. */
export function relayPool(url, options) {
  const pool = connect(url, options);
  onTestFinished(() => disconnect(pool));
  return pool;
}

/** Has a direct pool prepare statements, as for a pattern. Planning them afresh is a third of what a migration costs. */
export function preparing(pool) {
  pool.options.prepare = true;
  return pool;
}

/** Inserts aggregate A's event `n`, known to tests as "A1", "A2" and so on. */
export function put(sql, aggregate, n) {
  return sql`insert into outbox (aggregate_id, event_type, payload)
    values (${aggregate}, 'test', jsonb_build_object('name', ${`${aggregate ?? '-'}${n}`}::text))`;
}

/** Inserts `count` events. `aggregate` is an SQL expression over their number `g`, and each is named "aggregate/g". */
export function fill(sql, count, aggregate) {
  return sql.unsafe(`insert into outbox (aggregate_id, event_type, payload)
    select ${aggregate}, 'test', jsonb_build_object('name', concat(${aggregate}, '/', g)) from generate_series(1, ${count}) g`);
}

let firstCopy;

/** Copies of the template differ only in name, so a worker reads the catalogue once, and an unused pool never connects. */
async function openCopy(pool, name) {
  firstCopy ??= { name, outbox: await openOutbox(pool, 'outbox') };
  const { layout, uid } = firstCopy.outbox;
  return new Outbox(pool, layout, true, uid.replace(firstCopy.name, name));
}

/** A new database with the default table. `sql` is the service's connection, and `pool` the relay's. */
export async function createOutbox() {
  const database = await createDatabase(inject('postgresUrl'), inject('outboxTemplate'));
  dropAfterTest(database.name);
  const pool = relayPool(database.url);
  const count = async (where = 'true') =>
    (await database.sql.unsafe(`select count(*)::int from outbox where ${where}`))[0].count;
  return { ...database, pool, count, outbox: await openCopy(pool, database.name) };
}
