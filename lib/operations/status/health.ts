import { codeOf, messageOf } from '../../errors.ts';
import { secondsBetween } from '../../postgres/time.ts';
import type { Outbox } from '../../store/outbox.ts';
import type { Layout } from '../../table/layout.ts';
import { comeDue } from '../../table/row-state.ts';
import { BITMAP_PLANS, INDEX_PLANS } from '../rows/query.ts';
import { publishedBeforeAdoption } from '../rows/states.ts';
import { findTableLocks } from './locks.ts';

export const STALE_SECONDS = 60;
/** Few statements for many outboxes, yet few enough locks in each for the server's shared lock table. */
const OUTBOXES_A_STATEMENT = 25;
/** For a lock that is taken after the locked tables were listed. */
const LOCK_TIMEOUT = '200ms';

export interface Health {
  /** Every unpublished row that is due, including parked and leased ones. */
  readonly pending: number;
  readonly stale: number;
  readonly parked: number;
  readonly oldestPendingSeconds: number;
}

export const NO_BACKLOG: Health = { pending: 0, stale: 0, parked: 0, oldestPendingSeconds: 0 };

export interface Backlog extends Health {
  readonly number: number;
  readonly hasFailures: boolean;
}

/** Reads the indexes of unpublished rows, and no history. $1 is the age in seconds at which a row is stale. */
function backlogOf(layout: Layout): string {
  const { queued, waitingSince } = layout.row('t');
  return `select ${layout.number} as number, count(*)::float8 as pending,
      (count(*) filter (where due.since < now() - $1::float8 * interval '1 s'))::float8 as stale,
      count(due.parked_at)::float8 as parked, count(due.error) > 0 as "hasFailures",
      ${secondsBetween('min(due.since)', 'now()')} as "oldestPendingSeconds"
    from (
      select ${waitingSince} as since, t.relay_parked_at as parked_at, t.relay_error as error from ${layout.relation} t where ${queued}
      union all
      select greatest(t.relay_deliver_at, ${waitingSince}), null, null from ${layout.relation} t where ${comeDue(layout)}) due`;
}

/** One statement for all the outboxes, which are in one database. */
async function readBacklogs(
  outboxes: readonly Outbox[],
  staleSeconds = STALE_SECONDS,
  lockTimeout?: string,
): Promise<Backlog[]> {
  const text = outboxes.map(({ layout }) => backlogOf(layout)).join('\nunion all\n');
  const settings = { ...BITMAP_PLANS.settings, ...(lockTimeout && { lock_timeout: lockTimeout }) };
  return (await outboxes[0]?.query<Backlog>(text, [staleSeconds], { settings })) ?? [];
}

/** Why one table could not be read. With no SQLSTATE the fault is the connection's, and is thrown again. */
export function tableFault(error: unknown): string {
  if (/^[0-9][0-9A-Z]{4}$/.test(codeOf((error as Error).cause ?? error) ?? '')) return messageOf(error);
  throw error;
}

/** By outbox number, the backlog or why it could not be counted. A table that is locked or broken delays no other. */
export async function readEachBacklog(
  outboxes: readonly Outbox[],
  staleSeconds: number | undefined,
): Promise<Map<number, Backlog | string>> {
  const results = new Map<number, Backlog | string>();

  async function read(some: readonly Outbox[]): Promise<void> {
    const backlogs = await readBacklogs(some, staleSeconds, LOCK_TIMEOUT).catch(tableFault);
    const [only, another] = some;
    if (typeof backlogs !== 'string') for (const backlog of backlogs) results.set(backlog.number, backlog);
    else if (another) for (const outbox of some) await read([outbox]);
    else if (only) results.set(only.layout.number, backlogs);
  }

  for (const number of (await findTableLocks(outboxes)).keys())
    if (number !== null) results.set(number, 'it was locked');
  const free = outboxes.filter(({ layout }) => !results.has(layout.number));
  for (let start = 0; start < free.length; start += OUTBOXES_A_STATEMENT) {
    await read(free.slice(start, start + OUTBOXES_A_STATEMENT));
  }
  return results;
}

export function healthOf({ pending, stale, parked, oldestPendingSeconds }: Health): Health {
  return { pending, stale, parked, oldestPendingSeconds };
}

export async function readHealth(outbox: Outbox, staleSeconds?: number): Promise<Health> {
  return healthOf((await readBacklogs([outbox], staleSeconds))[0] as Backlog);
}

/** The mean wait of the latest 1,000 rows that were published in the last five minutes, if there are any. */
export async function readAverageLag(outbox: Outbox): Promise<number | null> {
  const { layout } = outbox;
  const t = layout.row('t');
  const time = t.column(layout.publishedColumn);
  const text = `select avg(latest.lag) as seconds from (
    select ${secondsBetween(t.waitingSince, t.publishedAt)} as lag from ${layout.relation} t
    where ${publishedBeforeAdoption(layout, false)} and ${time} > ${layout.timeFor(layout.publishedColumn, "(now() - interval '5 min')")}
    order by (t.relay_order is null) desc, ${time} desc limit 1000) latest`;
  return (await outbox.query<{ seconds: number | null }>(text, [], INDEX_PLANS))[0]?.seconds ?? null;
}
