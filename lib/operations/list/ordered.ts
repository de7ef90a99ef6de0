// Lists events in commit order, by a key that never changes. One aggregate's go first by their turns to be sent, which
// differ from that order where commits overlapped, or a delayed event had to wait for a relay.
import { codeOf, OutboxError } from '../../errors.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { microseconds } from '../../postgres/time.ts';
import type { Outbox } from '../../store/outbox.ts';
import { commitPosition, DUE_MICROSECONDS, INSERT_ORDER, recordsCommit } from '../../table/commit-order.ts';
import type { Layout } from '../../table/layout.ts';
import { LOWEST } from '../../table/relay-columns.ts';
import { statesOf } from '../../table/row-state.ts';
import { bigint } from '../fields.ts';
import { described } from '../rows/describe.ts';
import { HASH_JOINS, INDEX_PLANS, Parameters } from '../rows/query.ts';
import { selected } from '../rows/selection.ts';
import { creationTime, FIRST_CLOCK_SEQUENCE, publishedBeforeAdoption } from '../rows/states.ts';
import { fitted, type Match, matching, type Page, type Search, wrongCursor } from './page.ts';
import { ageKey, identityOf } from './ranges.ts';

const orderedSql = sqlFile<string>(import.meta.url, 'ordered.sql');

const HIGHEST = LOWEST.slice(1);
/** Added to a commit's position and to a due time, they give turns above every sequence. */
const [UNNUMBERED, DELAYED] = [2n ** 62n, 3n * 2n ** 61n];
const MAX_MS = 20_000;
const TIMED_OUT = '57014';

export interface Options {
  /** The filters name an aggregate or an event. So the rows are few, and are counted. */
  readonly named?: boolean;
  /** With no cursor, gives a page's worth on each side of the first event that waits to be sent. */
  readonly atHead?: boolean;
  readonly maxMs?: number;
}

/** Which rows to read: how many on each side of which gap. */
interface Window {
  /** The key of a cursor's row, its turn if that is final, and whether the gap lies after that row. */
  readonly key?: Key;
  readonly sequence?: bigint;
  readonly pastRow: boolean;
  readonly earlier: number;
  readonly later: number;
}

type Row = Match & { readonly later: boolean | null; readonly total: number | null };

/** Oldest first, except for published events, and for a search of every state that names no aggregate. */
export async function readOrdered(outbox: Outbox, request: Search, options: Options = {}): Promise<Page> {
  const { state, limit, before, after } = request;
  const descending = state === 'published' || (state === 'any' && !options.named);
  const cursor = before ?? after;
  const towardsOldest = (before !== undefined) !== descending;
  const window = {
    ...(cursor !== undefined && parseCursor(cursor)),
    pastRow: cursor?.startsWith('a') !== descending,
    earlier: towardsOldest || (options.atHead && !cursor) ? limit : 0,
    later: towardsOldest ? 0 : limit,
  };
  const horizon = state === 'pending' && !options.named ? await findHorizon(outbox, window) : undefined;
  let found = await readWindow(outbox, request, window, options, horizon);
  if (horizon && !towardsOldest && found.length <= limit) found = await readWindow(outbox, request, window, options);

  const [earlier, later] = [found.filter((row) => row.later === false), found.filter((row) => row.later)];
  const rows = [...earlier.slice(Math.max(earlier.length - window.earlier, 0)), ...later.slice(0, window.later)];
  const cameFrom = !options.named && cursor !== undefined;
  const more = [
    earlier.length > window.earlier || (cameFrom && !towardsOldest),
    later.length > window.later || (cameFrom && towardsOldest),
  ];
  const [hasPrevious, hasNext] = descending ? more.reverse() : more;
  if (descending) rows.reverse();
  const gap = (side: 'a' | 'b', edge?: Match): string | null => (edge ? side + edge.position : (cursor ?? null));
  const ends = { previous: hasPrevious ? gap('b', rows[0]) : null, next: hasNext ? gap('a', rows.at(-1)) : null };
  const total = found[0]?.total ?? null;
  const searched = { rows: total ?? rows.length, timedOut: false, reached: null };
  return { ...fitted({ matches: rows, ...ends }, before !== undefined), total, searched };
}

/** A position in the commit log before which a page usually ends. It spares the page the ranking of a long backlog. */
async function findHorizon(outbox: Outbox, { key, later }: Window): Promise<string | undefined> {
  const [entry] = await outbox.query<{ position: string }>(
    `select position::text from outbox_relay.commits c where outbox = ${outbox.layout.number}
      and c.position > ${key?.[0] ?? LOWEST} order by c.position offset ${2 * later + 1} limit 1`,
    [],
    INDEX_PLANS,
  );
  return entry?.position;
}

/** Oldest first, with one row more on a side if the list goes on there. */
function readWindow(
  outbox: Outbox,
  request: Search,
  window: Window,
  options: Options,
  horizon?: string,
): Promise<Row[]> {
  const { layout } = outbox;
  const { state, since, until } = request;
  const { key, sequence, pastRow, earlier, later } = window;
  const { named = false, atHead = false, maxMs = MAX_MS } = options;
  const parameters = new Parameters();
  const head = atHead ? '(select min(array[turn, rank, tie, identity]) from ranked where queued)' : 'null';
  const edge = `array_fill(${earlier > 0 ? HIGHEST : LOWEST}, '{4}')`;
  const scopes = scopesOf(layout, request, parameters);
  // The cursor's row has a turn to look up, and may have been published since.
  const looksUpTurn = named && state === 'pending' && key && !sequence;
  if (looksUpTurn) scopes.push(publishedSinceInsert(layout, key, parameters));
  const text = orderedSql({
    ...keysOf(layout),
    table: layout.relation,
    byWriter: `c.outbox = ${layout.number} and ${recordsCommit(layout)}`,
    materialized: named ? 'materialized' : 'not materialized',
    selected: `(${scopes.join(' or ')}) and ${matching(layout, request, parameters)}`,
    listed: looksUpTurn ? statesOf(layout).pending : 'true',
    horizon: horizon ?? HIGHEST,
    turn: named ? turnOf(window) : '0',
    sequence: named ? `case when own_turn < ${UNNUMBERED} then own_turn end` : 'null',
    start: key ? `array[${named ? (sequence ?? turnAt(key)) : 0}, ${key}]::bigint[]` : `coalesce(${head}, ${edge})`,
    startRow: `(${[1, 2, 3, 4].map((n) => `(select key[${n}] from start)`)})`,
    before: key && pastRow ? '<=' : '<',
    after: key && pastRow ? '>' : '>=',
    // Only among few rows is it worth a look at the side that the cursor came from.
    earlier: earlier > 0 || named ? earlier + 1 : 0,
    later: later > 0 || named ? later + 1 : 0,
    total: named ? 'select count(*) from ranked where listed' : 'null',
    described: described(layout),
  });
  const readsHistory = state === 'any' || state === 'published';
  const settings = {
    ...HASH_JOINS.settings,
    // The planner may use the service's own index on the id or the aggregate, and otherwise reads the table in one pass.
    ...(readsHistory && !since && !until && { enable_seqscan: 'on' }),
    ...((readsHistory || named) && { statement_timeout: String(maxMs) }),
  };
  return outbox.query<Row>(text, parameters.values, { settings }).catch((error: unknown) => {
    throw codeOf(error) === TIMED_OUT && 'statement_timeout' in settings ? tookTooLong(maxMs) : error;
  });
}

type Key = readonly [rank: bigint, tie: bigint, identity: bigint];

function parseCursor(cursor: string): Pick<Window, 'key' | 'sequence'> {
  const values = cursor.slice(1).split('_');
  if (![3, 4].includes(values.length) || !values.every((value) => bigint.safeParse(value).success)) throw wrongCursor();
  const numbers = values.map(BigInt);
  return { key: numbers.slice(0, 3) as unknown as Key, sequence: numbers[3] };
}

/** Expressions over row `t`, and over `c`, its transaction's entry in the commit log. */
function keysOf(layout: Layout): Record<string, string> {
  const t = layout.row('t');
  const [ageSql, ageType] = ageKey(layout);
  const age = ageType === 'bigint' ? ageSql : microseconds(`least(greatest(${ageSql}, '0001-01-01Z'), '9999-01-01Z')`);
  const beforeAdoption = `t.relay_order is null or t.relay_sequence < ${FIRST_CLOCK_SEQUENCE}`;
  const rank = (logged: string): string =>
    `case when ${beforeAdoption} then ${LOWEST} else ${commitPosition(logged)} end`;
  return {
    rank: rank('c.position'),
    // Known before the join.
    leastRank: rank('null'),
    tie: `case when ${beforeAdoption} then ${age} else ${INSERT_ORDER} end`,
    identity: identityOf(layout),
    ownTurn: `case when t.relay_sequence >= ${FIRST_CLOCK_SEQUENCE} then t.relay_sequence
      when t.relay_sequence is not null then null
      when ${t.queued} then ${UNNUMBERED} + coalesce(greatest(c.position, t.relay_order), 0)
      when ${t.delayed} then ${DELAYED} + ${DUE_MICROSECONDS} end`,
    queued: t.queued,
  };
}

/**
 * A row with no turn, such as one that was discarded unread, goes before those that were committed after it, which
 * include the cursor's even if that is gone. A rank above the row's own turn is no commit's: a replay by 0.2.0 wrote it.
 */
function turnOf({ key, sequence }: Window): string {
  const later = ['min(own_turn) filter (where rank <= own_turn) over (order by rank desc, tie desc, identity desc)'];
  if (key && sequence && key[0] <= sequence)
    later.push(`case when (rank, tie, identity) < (${key}) then ${sequence} end`);
  return `coalesce(own_turn, least(${later}), ${HIGHEST})`;
}

/** The turn that a cursor's row has now. If it is gone, it counts as a row with no turn. */
const turnAt = (key: Key): string =>
  `(select coalesce(min(turn) filter (where (rank, tie, identity) = (${key})), min(turn), ${HIGHEST})
    from ranked where (rank, tie, identity) >= (${key}))`;

/** Conditions, of which a listed row meets one. */
function scopesOf(layout: Layout, { state, since, until }: Search, parameters: Parameters): string[] {
  const bounded = Boolean(since ?? until);
  if (state === 'any' && !bounded) return ['true'];
  const published = (): string =>
    bounded
      ? selected(layout, { states: ['published'], since, until }, parameters)
      : publishedBeforeAdoption(layout, false, true);
  if (state === 'published') return [published()];
  const states = statesOf(layout);
  const unpublished = [
    state === 'any' ? `(${states.pending} or ${states.delayed} or ${states.discarded})` : states[state],
    since && `${creationTime(layout)} >= ${parameters.time(since)}`,
    until && `${creationTime(layout)} < ${parameters.time(until)}`,
  ];
  const scope = unpublished.filter(Boolean).join(' and ');
  return state === 'any' ? [scope, published()] : [scope];
}

function publishedSinceInsert(layout: Layout, [, inserted]: Key, parameters: Parameters): string {
  const since = new Date(Math.max(Number(inserted / 1000n), 0)).toJSON() ?? undefined;
  return selected(layout, { states: ['published'], since }, parameters);
}

function tookTooLong(ms: number): OutboxError {
  return new OutboxError(
    'SEARCH_TOO_SLOW',
    `The search was stopped after ${ms / 1000} s, because no index covers it.`,
    "Narrow it by time or state, as with --since 2h. An index on the aggregate's id makes a search for one quick.",
  );
}
