// An aggregate's rows are deleted, and not blanked: any column may hold a part of the event, and may refuse a blank.
import { OutboxError } from '../../errors.ts';
import { identifier } from '../../postgres/quote.ts';
import type { Entry } from '../../store/journal.ts';
import type { Outbox } from '../../store/outbox.ts';
import { captureNumberOf } from '../../table/captured.ts';
import { statesOf } from '../../table/row-state.ts';
import { hadNoMarker } from '../cleanup/expire.ts';
import { purge } from '../cleanup/queries.ts';
import { BITMAP_PLANS, LOCATOR, Parameters } from '../rows/query.ts';
import { filtered } from '../rows/selection.ts';
import { FIRST_CLOCK_SEQUENCE } from '../rows/states.ts';
import { tableOf } from '../target.ts';
import { commandLine, count } from '../wording.ts';

/** No index finds an aggregate's history, so each step reads the whole table. */
const STEP_ROWS = 50_000;
/** Any aggregate may be anywhere in the table. */
export const SCAN = { settings: { ...BITMAP_PLANS.settings, enable_seqscan: 'on' } };

export interface Erasure {
  readonly outbox: Outbox;
  /** These two are spelt as events spell them. */
  readonly aggregate: string;
  readonly aggregateType?: string;
  /** Also deletes the rows that cleanup would keep for the service. */
  readonly includeKept?: boolean;
  /** Also takes the objects that another outbox has stored in the same buckets. */
  readonly includeOthers?: boolean;
  /** The outbox's, if one is stated. */
  readonly retention?: string;
}

export interface RowCounts {
  /** To be deleted. */
  readonly rows: number;
  /** Kept for the service, unless `includeKept`. */
  readonly kept: number;
  /** Never deleted, since that would cascade or fail. */
  readonly referenced: number;
  readonly types: readonly (string | null)[];
}

/** A select list for `RowCounts`. */
export const counting = (erasable: string, unreferenced: string, type: string): string => `
  (count(*) filter (where ${unreferenced} and ${erasable}))::int as rows,
  (count(*) filter (where ${unreferenced} and (${erasable}) is not true))::int as kept,
  (count(*) filter (where not (${unreferenced})))::int as referenced,
  coalesce(json_agg(distinct ${type}), '[]') as types`;

export function notSettled({ outbox, aggregate }: Erasure, events: number): OutboxError {
  const list = commandLine(['list', '--any', '--aggregate', aggregate], { table: tableOf(outbox) });
  const problem = `This aggregate has ${count(events, 'event')} that a relay has yet to send.`;
  return new OutboxError('NOT_SETTLED', problem, `Wait for that, or discard them. "${list}" shows them.`);
}

/** The condition on row `t` under which cleanup would delete it one day, or it is ours, or was given up. */
function erasable({ outbox, includeKept, retention }: Erasure): string {
  const { layout } = outbox;
  const stated = retention !== undefined && retention !== 'forever';
  const { discarded, published, withdrawn } = statesOf(layout);
  // As a condition, `withdrawn` includes published rows.
  if (includeKept || captureNumberOf(layout.table) !== undefined) return `(${discarded} or ${withdrawn})`;
  if (!stated && hadNoMarker(outbox)) return 'false';
  const ours = `t.relay_order is not null and (t.relay_sequence < ${FIRST_CLOCK_SEQUENCE}) is not true`;
  return retention === 'forever' ? discarded : `(${discarded} or ${published} and ${stated || ours})`;
}

function rowsOf({ outbox: { layout }, aggregate, aggregateType }: Erasure, parameters: Parameters): string {
  return `${layout.relation} t where ${filtered(layout, { aggregate, aggregateType }, parameters)}`;
}

/** Refuses while an event is still to be sent. */
export async function countInTable(erasure: Erasure): Promise<RowCounts> {
  const { outbox } = erasure;
  const t = outbox.layout.row('t');
  const parameters = new Parameters();
  const [found] = await outbox.query<RowCounts & { unsent: number }>(
    `select ${counting(erasable(erasure), t.unreferenced, t.aggregate(outbox.layout.mapping.aggregateType))},
      (count(*) filter (where ${t.pending} and t.relay_discarded_at is null))::int as unsent
    from ${rowsOf(erasure, parameters)}`,
    parameters.values,
    SCAN,
  );
  const { unsent, ...counts } = found as RowCounts & { unsent: number };
  if (unsent > 0) throw notSettled(erasure, unsent);
  return counts;
}

/** The locators of the aggregate's rows that meet `condition`. */
export async function listRows(erasure: Erasure, condition = 'true', limit: number | 'all' = 'all'): Promise<string[]> {
  const parameters = new Parameters();
  const text = `select ${LOCATOR} as locator from ${rowsOf(erasure, parameters)} and ${condition} limit ${limit}`;
  return (await erasure.outbox.query<{ locator: string }>(text, parameters.values, SCAN)).map(({ locator }) => locator);
}

/** One step. Returns whether there may be more. */
export async function deleteFromTable(erasure: Erasure, entry: Entry): Promise<boolean> {
  const { outbox } = erasure;
  const locators = await listRows(
    erasure,
    `${erasable(erasure)} and ${outbox.layout.row('t').unreferenced}`,
    STEP_ROWS,
  );
  const deleted = await purge(outbox, locators, entry);
  return deleted > 0 && locators.length === STEP_ROWS;
}

/** Before anything is deleted, since an erasure cannot be undone when a later part of it is refused. */
export async function assertMayErase(outbox: Outbox, relations: readonly string[]): Promise<void> {
  const [rights] = await outbox.query<{ role: string; tables: string[]; journal: boolean }>(
    `select current_user as role,
      to_json(array(select name from unnest($1::text[]) name where not has_table_privilege(name, 'delete'))) as tables,
      has_column_privilege('outbox_relay.history', 'old_payload', 'update')
        and has_column_privilege('outbox_relay.history', 'count', 'insert') as journal`,
    [relations],
  );
  const { role, tables, journal } = rights as NonNullable<typeof rights>;
  const lacked = tables.map((table) => `delete on ${table}`);
  if (!journal) lacked.push('update (old_payload) on outbox_relay.history');
  if (lacked.length === 0) return;
  throw new OutboxError(
    'DATABASE_PRIVILEGE',
    `The role "${role}" may not erase from ${tableOf(outbox)}.`,
    `Beside the grants of "migrate --grant-to", it needs: ${lacked.map((what) => `grant ${what} to ${identifier(role)};`).join(' ')}`,
  );
}
