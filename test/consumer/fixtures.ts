import { inject } from 'vitest';
import { migrateInbox } from '../../lib/consumer/index.ts';
import { client, createDatabase } from '../support/database.ts';

async function createTables() {
  const { sql, url } = await createDatabase(inject('postgresUrl'), inject('outboxTemplate'));
  await migrateInbox(sql);
  await sql`create table effects (n serial, name text)`;
  return url;
}

let created;

/**
 * A service's database: an outbox, an inbox, and a table of effects that lists what handlers have committed.
 * The tests of a file take turns with one, which each finds empty.
 */
export async function createService() {
  created ??= createTables();
  const url = await created;
  const sql = client(url);
  const tables = ['outbox', 'inbox', 'inbox_sequences', 'inbox_sagas', 'effects'];
  await sql.unsafe(tables.map((table) => `delete from ${table};`).join(''));
  const rowsIn = (table) => async () => (await sql`select count(*)::int from ${sql(table)}`)[0].count;
  return {
    sql,
    url,
    count: rowsIn('outbox'),
    recorded: rowsIn('inbox'),
    effects: async () => (await sql`select name from effects order by n`).map(({ name }) => name),
  };
}

export const effect = (tx, name) => tx`insert into effects (name) values (${name})`;

/** Event "A1" is the first of aggregate A. */
export function eventNamed(name, rest = {}) {
  const [, subject, n] = /^(\D+)(\d+)$/.exec(name);
  const time = '2027-01-02T11:00:00.000000Z';
  const sequence = n.padStart(19, '0');
  return {
    specversion: '1.0',
    id: name,
    source: 'shop',
    type: 'test',
    subject,
    time,
    sequence,
    data: { name },
    ...rest,
  };
}

export async function someoneWaitsOnALock(sql) {
  const rows = await sql`select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
  return rows.count > 0;
}
