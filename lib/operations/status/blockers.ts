import { sqlFile } from '../../postgres/sql-file.ts';
import type { Outbox } from '../../store/outbox.ts';
import { type RowSummary, summaryAt } from '../rows/describe.ts';
import { HASH_JOINS, INDEX_PLANS } from '../rows/query.ts';
import type { Backlog } from './health.ts';
import type { Lock } from './locks.ts';

const blockersSql = sqlFile<'table' | 'key' | 'queued' | 'waitingSince' | 'head'>(import.meta.url, 'blockers.sql');

/** A backlog that is younger than this needs no explanation. */
const WAITING_SECONDS = 1;
/** At one event for each round trip, a queue of this length takes seconds. */
const BOTTLENECK_ROWS = 200;

/** An event that holds up its aggregate. That of the `busiest` aggregate is merely the first of a long queue. */
export interface Blocker {
  readonly kind: 'parked' | 'locked' | 'failing' | 'busiest';
  readonly head: RowSummary;
  readonly key: string;
  /** The transaction that has locked the row, if one has. */
  readonly xid: string;
  /** The aggregate's pending events, with this one. */
  readonly events: number;
  /** All the aggregates that are held up in this way, and their stale events. */
  readonly aggregates: number;
  readonly stale: number;
}

interface Wanted {
  readonly locks: readonly Lock[];
  readonly staleSeconds: number;
  /** The aggregate to name, if it is held up. */
  readonly key?: string | null;
}

/** At most one of each kind. Only an outbox whose counts or locks suggest one is read again. */
export async function findBlockers(outbox: Outbox, backlog: Backlog, wanted: Wanted): Promise<Blocker[]> {
  const { layout } = outbox;
  const { key, queued, waitingSince } = layout.row('t');
  const waiting = backlog.oldestPendingSeconds >= WAITING_SECONDS;
  const xids = waiting ? wanted.locks.flatMap((lock) => lock.xids) : [];
  const busiest = waiting && backlog.pending > BOTTLENECK_ROWS ? await findBusiest(outbox) : null;
  if (!backlog.hasFailures && backlog.parked === 0 && xids.length === 0 && !busiest) return [];
  const text = blockersSql({ table: layout.relation, key, queued, waitingSince, head: summaryAt(layout, 'longest') });
  return outbox.query(text, [wanted.staleSeconds, xids, busiest, wanted.key ?? null], HASH_JOINS);
}

/** The aggregate with the most of the newest pending rows. The oldest are the ones that wait behind parked events. */
async function findBusiest(outbox: Outbox): Promise<string | null> {
  const { key, queued } = outbox.layout.row('t');
  const text = `select key from (
      select ${key} as key from ${outbox.layout.relation} t where ${queued} and t.relay_xid is not null
      order by t.relay_xid desc, t.relay_order desc limit 1000) newest
    group by key having count(*) > ${BOTTLENECK_ROWS} order by count(*) desc limit 1`;
  return (await outbox.query<{ key: string }>(text, [], INDEX_PLANS))[0]?.key ?? null;
}
