import { setTimeout as sleep } from 'node:timers/promises';
import postgres from 'postgres';
import { installDebianPackages } from '../../test/support/install.ts';
import { ROWS } from '../harness/rows.ts';
import { type Message, peer } from './peer.ts';

const BATCH_SIZE = 5000;
const POLL_MS = 50;

/** The least that a queue in PostgreSQL can write: events are never updated. It needs a C extension that RDS lacks. */
export const pgq = peer(import.meta.url, {
  name: 'PgQ',
  kind: 'reference',
  ordered: false,
  async install({ sql }) {
    const [{ major, available }] = await sql`
      select current_setting('server_version_num')::int / 10000 as major,
             exists (select from pg_available_extensions where name = 'pgq') as available`;
    if (!available) installDebianPackages(`postgresql-${major}-pgq3`);
    await sql`create extension pgq`;
    await sql`select pgq.create_queue('events'), pgq.register_consumer('events', 'relay')`;
    await sql`update pgq.queue set queue_ticker_max_count = ${BATCH_SIZE}`;
  },
  insert: `select count(pgq.insert_event('events', event_type, payload::text, id::text, aggregate_type, aggregate_id, null))
           from ${ROWS}`,
  // The ticker, which is a daemon in production, divides the events into batches.
  afterInsert: `select pgq.ticker('events')`,
  unsent: `select from pgq.get_consumer_info('events') where pending_events > 0`,
  async relay(databaseUrl, send) {
    const sql = postgres(databaseUrl, { max: 1 });
    await sql`select pgq.force_tick('events'), pgq.ticker('events')`;
    for (;;) {
      const [{ batch }] = await sql`select pgq.next_batch('events', 'relay')::text as batch`;
      if (batch === null) {
        await sleep(POLL_MS);
        continue;
      }
      const events = await sql<Message[]>`
        select ev_extra1 as id, ev_type as type, ev_extra2 as "aggregateType", ev_extra3 as "aggregateId",
               to_json(ev_time) #>> '{}' as time, ev_data as payload
        from pgq.get_batch_events(${batch}::bigint)`;
      await Promise.all(events.map(send));
      await sql`select pgq.finish_batch(${batch}::bigint)`;
    }
  },
});
