// What retry, discard and replay share. A step keeps nothing for the next, because a row that has been changed is no
// longer as it was shown, and so drops out of the selection.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { OutboxError } from '../../errors.ts';
import { type Entry, recordChange } from '../../store/journal.ts';
import type { Outbox } from '../../store/outbox.ts';
import type { Layout } from '../../table/layout.ts';
import { type RowState, statesOf } from '../../table/row-state.ts';
import { MAX_TEXT_LENGTH } from '../fields.ts';
import { describeSelection } from '../history/entry.ts';
import { STEP_MS } from '../operation.ts';
import { BITMAP_PLANS, INDEX_PLANS, LOCATOR, lockPicked, Parameters } from '../rows/query.ts';
import { type Filters, readSnapshot, type Selection, selected } from '../rows/selection.ts';
import { type Target, tableOf } from '../target.ts';
import { count } from '../wording.ts';
import { entryOf, type Journalled, type Outcome, type Preview, readRecorded, recordAlone } from './change.ts';
import { explainLeftAlone, type Skipped, whyWaiting } from './explain.ts';

/** The relay numbers no new row while a replay's batch is being queued. */
const BATCH_ROWS = 500;
const [MIN_LISTED, MAX_LISTED] = [50_000, 1_000_000];
/** Leaves room for the longest listing in the admin function's time. */
const MAX_STEP_MS = 120_000;

/** Parts of SET lists. */
export const UNPARK =
  'relay_claimed_at = null, relay_claimed_by = null, relay_held_until = null, relay_parked_at = null';
export const CLEAR_FAILURES = `${UNPARK}, relay_attempts = null, relay_error = null`;
/** With this transaction's xid, the row is out of reach of a discard that was shown it while it was parked. */
export const RETRY = `${CLEAR_FAILURES},
  relay_xid = case when t.relay_queue_position is null then t.relay_xid else txid_current() end`;

const snapshot = z.string().regex(/^\d+:\d+:[\d,]*$/);

/** Part of a preview's request, for events that were picked from a page: leaves out those that have changed since. */
export const picked = { snapshot: snapshot.optional() };

/** What a preview saw. */
export const shown = z.object({ outbox: z.int(), snapshot, rows: z.int().min(0) });
export type Shown = z.output<typeof shown>;

export interface Counts {
  readonly rows: number;
  readonly parked: number;
  /** Leased by a relay now. */
  readonly inFlight: number;
  /** Leased before, and not clearly refused by the destination. */
  readonly maybeDelivered: number;
}

export async function countRows(outbox: Outbox, selection: Selection): Promise<Counts> {
  const { layout } = outbox;
  const parameters = new Parameters();
  const { parked, sending } = statesOf(layout);
  // A row has a sequence once it has been claimed, so it may have reached the destination.
  const text = `select count(*)::float8 as rows, (count(*) filter (where ${parked}))::float8 as parked,
      (count(*) filter (where ${sending}))::float8 as "inFlight",
      (count(t.relay_sequence) filter (where (${parked} or ${sending}) is not true))::float8 as "maybeDelivered"
    from ${layout.relation} t where ${selected(layout, selection, parameters)}`;
  return (await outbox.query<Counts>(text, parameters.values, BITMAP_PLANS))[0] as Counts;
}

/** What sets one of the three apart. */
export interface RowChange {
  readonly operation: Entry['operation'];
  /** The states in which it changes a chosen row. */
  states(chosen: Filters & { parked?: boolean }): RowState[];
  /** A SET list over row `t`. A replay has a statement of its own instead. */
  set?(layout: Layout): string;
  readonly requeue?: Requeue;
  summary(events: string): string;
}

interface Requeue {
  /** An ORDER BY list over row `t`. */
  order(layout: Layout): string;
  /** WITH queries, of which `changed` returns each row's `id` and former `published_at`. */
  queries(layout: Layout, id: string): string;
}

/** All of a preview but its consequence. */
export async function previewRows<Chosen extends Filters>(
  outbox: Outbox,
  { snapshot, ...chosen }: Chosen & { snapshot?: string },
  states: RowState[],
): Promise<Omit<Preview<Omit<Chosen, 'snapshot'> & { change: string; shown: Shown }>, 'consequence'> & Counts> {
  snapshot ??= await readSnapshot(outbox);
  const counts = await countRows(outbox, { ...chosen, states, snapshot });
  const shown = { outbox: outbox.layout.number, snapshot, rows: counts.rows };
  const request = { ...chosen, change: randomUUID(), shown };
  return { ...counts, table: tableOf(outbox), selection: describeSelection(chosen), request };
}

/** The selection, limited to what the preview saw. */
export function asShown(outbox: Outbox, selection: Selection, shown: Shown | undefined): Selection {
  if (!shown || shown.outbox === outbox.layout.number) return { ...selection, snapshot: shown?.snapshot };
  const problem = `This change was shown for another outbox than ${tableOf(outbox)}.`;
  throw new OutboxError('BAD_SETTING', problem, 'Nothing was changed.');
}

export interface RowsOutcome extends Outcome {
  /** Once done: rows that still qualify, and that a relay or another transaction holds. Asking again tries them again. */
  readonly busy: number;
  /** Once done: the named events that were not changed. */
  readonly skipped: readonly Skipped[];
}

/** One step. */
export async function changeRows(
  target: Target,
  kind: RowChange,
  { change, reason, shown, ...chosen }: Filters & Journalled & { shown: Shown },
): Promise<RowsOutcome> {
  const { outbox } = await target.open();
  const selection = asShown(outbox, { ...chosen, states: kind.states(chosen) }, shown);
  const entry = { ...entryOf(target, kind.operation, { change, reason }, chosen), state: shown };
  const patience = performance.now() + STEP_MS;
  let step = await changeNext(outbox, kind, selection, entry);
  // Most locks are brief.
  while (!step.all && step.changed === 0 && performance.now() < patience) {
    await sleep(200);
    step = await changeNext(outbox, kind, selection, entry);
  }

  const changed = (await readRecorded([outbox], change)).get(shown.outbox) ?? 0;
  const progress = { changed, summary: kind.summary(count(changed, 'event')) };
  if (!step.all && step.changed > 0) {
    return { ...progress, done: false, leftAlone: [], waiting: null, busy: 0, skipped: [] };
  }
  const { rows: busy } = await countRows(outbox, selection);
  const gone = shown.rows - changed - busy;
  // Otherwise the journal's count would pass for that of a change that stopped half way.
  if (changed > 0 && gone > 0 && busy === 0)
    await recordAlone(outbox, { ...entry, state: { ...shown, finished: true } }, 0);
  const leftAlone = await explainLeftAlone(outbox, change, selection, { busy, gone });
  const waiting = changed > 0 ? await whyWaiting(outbox, change) : null;
  return { ...progress, done: true, ...leftAlone, waiting, busy };
}

/** Lists the first rows of the selection, and changes them in batches. It never touches one that may be in flight. */
async function changeNext(
  outbox: Outbox,
  { set, requeue }: RowChange,
  selection: Selection,
  entry: Entry & { state: Shown },
): Promise<{ changed: number; all: boolean }> {
  const { layout } = outbox;
  const limit = Math.min(Math.max(Math.ceil(entry.state.rows / 2), MIN_LISTED), MAX_LISTED);
  const parameters = new Parameters();
  // The tail of each queue goes first, so that what waits behind a discarded row is never sent.
  const order = requeue?.order(layout) ?? `${layout.sendRank} desc, t.relay_order desc`;
  const listing = `select string_agg(${LOCATOR}, ' ' order by t.n) as locators, count(*)::int as rows
    from (
      select sorted.*, row_number() over () - 1 as n from (
        select t.tableoid, t.ctid, t.xmin from ${layout.relation} t
        where ${selected(layout, selection, parameters)} and ${statesOf(layout).sending} is not true
        order by ${order} limit ${limit}) sorted) t
    group by t.n / ${BATCH_ROWS} order by t.n / ${BATCH_ROWS}`;
  const started = performance.now();
  const batches = await outbox.query<{ locators: string; rows: number }>(listing, parameters.values, BITMAP_PLANS);
  // Each step sorts all that is left, so it lasts long enough to make that a small part of its time.
  const deadline = performance.now() + Math.min(Math.max(5 * (performance.now() - started), STEP_MS), MAX_STEP_MS);

  const id = `left(${layout.row('t').id}, ${MAX_TEXT_LENGTH})`;
  const update = `picked as materialized (${lockPicked(layout, 'no key update')}), changed as (
    update ${layout.relation} t set ${set?.(layout)}
    from picked where t.ctid = picked.ctid and t.tableoid = picked.tableoid and not picked.missed returning ${id} as id)`;
  const columns = { event_ids: 'array_agg(id)', ...(requeue && { published_at: 'array_agg(published_at)' }) };
  const text = `with ${requeue?.queries(layout, id) ?? update}, recorded as (${recordChange(layout.number, '$2', columns)})
    select count(*)::int as changed, ${outbox.announcement} from changed`;
  // A replay draws positions in the queues, and must not pass a row that it has missed.
  const options = { ...INDEX_PLANS, locked: requeue !== undefined };
  const recorded = JSON.stringify(entry);
  let changed = 0;
  for (const { locators, rows } of batches) {
    const [batch] = await outbox.query<{ changed: number }>(text, [locators.split(' '), recorded], options);
    changed += batch?.changed ?? 0;
    if ((requeue && batch?.changed !== rows) || performance.now() > deadline) break;
  }
  return { changed, all: changed < limit && changed === batches.reduce((sum, { rows }) => sum + rows, 0) };
}
