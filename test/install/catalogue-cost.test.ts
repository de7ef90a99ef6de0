import { expect, test } from 'vitest';
import { migrate } from '../../lib/install/migrate.ts';
import { readSchemaState } from '../../lib/install/plan/state.ts';
import { readTableActivity } from '../../lib/operations/doctor/activity.ts';
import { findTables } from '../../lib/postgres/catalogue.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { findStop } from '../../lib/store/readiness.ts';
import { createService, PLAIN_TABLE } from '../adoption/service.ts';
import { within } from '../store/blocks.ts';

const OTHER_TABLES = 400;

test("describing an outbox reads nothing of the catalogue's other tables", async () => {
  const { sql, pool } = await createService(`${PLAIN_TABLE}; create table root (id int primary key)`);
  await migrate(pool, { table: 'outbox' });
  const outbox = await openOutbox(pool, 'outbox');
  await sql.unsafe(`do $$ begin for n in 1..${OTHER_TABLES} loop
    execute format('create table other_%s (id int references root)', n);
    execute format('create function claim_%s() returns int return 1', n + 10);
    execute format('create trigger outbox_relay_log_commit before update on other_%s for each row
      execute function suppress_redundant_updates_trigger()', n); end loop; end $$; analyze`);

  await sql.begin(async (tx) => {
    const rowsRead = async () => {
      const [{ rows }] = await tx`
        select sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_fetched(oid))::int as rows
        from unnest('{pg_class, pg_type, pg_constraint, pg_trigger, pg_proc}'::regclass[]) oid`;
      return rows;
    };
    const readers = {
      pattern: () => findTables(tx, 'public.outbo*'),
      migrate: () => readSchemaState(tx, { table: 'public.outbox', grantTo: 'postgres' }),
      'a new outbox': () => readSchemaState(tx, { table: 'public.fresh' }),
      status: () => findStop(within(tx, outbox)),
      doctor: () => readTableActivity(within(tx, outbox)),
    };
    for (const [name, read] of Object.entries(readers)) {
      // The first time fills the connection's caches.
      await read();
      const before = await rowsRead();
      await read();
      expect.soft((await rowsRead()) - before, name).toBeLessThan(OTHER_TABLES);
    }
  });

  // Nor does the description of all of them look costly enough to be compiled.
  const explaining = { unsafe: (text, values) => sql.unsafe(`explain (format json) ${text}`, values).values() };
  const [[[{ Plan }]]] = await findTables(explaining, '*.other_*');
  expect(Plan['Total Cost']).toBeLessThan(Number((await sql`show jit_above_cost`)[0].jit_above_cost));
});
