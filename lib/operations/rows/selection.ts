import type { Outbox } from '../../store/outbox.ts';
import type { Layout } from '../../table/layout.ts';
import { type RowState, statesOf } from '../../table/row-state.ts';
import type { Parameters } from './query.ts';
import { CAUSE, creationTime, publishedBeforeAdoption } from './states.ts';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const isBigint = (id: string): boolean =>
  /^(0|-?[1-9]\d{0,18})$/.test(id) && BigInt.asIntN(64, BigInt(id)) === BigInt(id);

export interface Filters {
  readonly ids?: readonly string[];
  readonly type?: string;
  readonly aggregate?: string;
  readonly aggregateType?: string;
  readonly cause?: string;
}

/** Rows in any of `states`, or in any state at all, that meet every other condition. */
export interface Selection extends Filters {
  readonly states?: readonly RowState[];
  /** Bounds on the publish time: from `since`, and before `until`. */
  readonly since?: string;
  readonly until?: string;
  /** A `txid_snapshot`. Leaves out what it could not see, so that only what an operator was shown is changed. */
  readonly snapshot?: string;
}

export async function readSnapshot(outbox: Outbox): Promise<string> {
  const [now] = await outbox.query<{ snapshot: string }>('select txid_current_snapshot()::text as snapshot');
  return now?.snapshot as string;
}

/** An id may be pasted with space around it, and a UUID typed in capitals. */
export const spellingsOf = (id: string): string[] => [
  ...new Set([id, UUID.test(id.trim()) ? id.trim().toLowerCase() : id.trim()]),
];

/** The condition on row `t` for a selection. */
export function selected(layout: Layout, selection: Selection, parameters: Parameters): string {
  const { states, snapshot } = selection;
  const inState = states?.map((state) =>
    state === 'published' ? published(layout, selection, parameters) : statesOf(layout)[state],
  );
  const conditions = [
    inState && `(${inState.join(' or ')})`,
    filtered(layout, selection, parameters),
    snapshot && seenBy(parameters.add(snapshot, 'text::txid_snapshot'), selection),
  ];
  return conditions.filter(Boolean).join(' and ');
}

export function filtered(layout: Layout, filters: Filters, parameters: Parameters): string {
  const t = layout.row('t');
  const { mapping } = layout;
  const { ids, type, aggregate, aggregateType, cause } = filters;
  const same = (field: typeof mapping.aggregateId, value: string): string =>
    `${t.aggregate(field)} = ${t.aggregate(field, parameters.add(value))}`;
  const conditions = [
    ids && hasId(layout, ids.flatMap(spellingsOf), parameters),
    type && `${t.text(mapping.type)} = ${parameters.add(type)}`,
    aggregate && same(mapping.aggregateId, aggregate),
    aggregateType && same(mapping.aggregateType, aggregateType),
    cause && `${CAUSE} = ${parameters.add(cause)}`,
  ];
  return conditions.filter(Boolean).join(' and ') || 'true';
}

function published(layout: Layout, selection: Selection, parameters: Parameters): string {
  const [since, until] = [
    parameters.time(selection.since ?? '-infinity'),
    parameters.time(selection.until ?? 'infinity'),
  ];
  const column = layout.row('t').column(layout.publishedColumn);
  const stored = (instant: string): string => layout.timeFor(layout.publishedColumn, instant);
  return `(${publishedBeforeAdoption(layout, true, false)} and (
    ${column} >= ${stored(since)} and ${column} < ${stored(until)}
    or ${column} is null and ${creationTime(layout)} >= ${since} and ${creationTime(layout)} < ${until}))`;
}

/**
 * The snapshot saw this very version of row `t`. Relays keep updating the rows that they are sending, so unless their
 * errors matter, it need only have seen the transaction that made those pending. After a restore that xid can lie in
 * the future, and so can the snapshot, which then saw nothing here.
 */
function seenBy(snapshot: string, { states, cause }: Selection): string {
  const end = `(select txid_snapshot_xmax(${snapshot}))`;
  const next = '(select txid_snapshot_xmax(txid_current_snapshot()))';
  // xmin has only the low 32 bits of an xid.
  const version = `${next} - ((${next} - t.xmin::text::bigint) & 4294967295)`;
  const madePending = `case when t.relay_xid < ${end} then t.relay_xid else ${version} end`;
  const saw = (xid: string): string => `txid_visible_in_snapshot(${xid}, (select ${snapshot}))`;
  const inRelaysHands = 't.relay_sequence is not null and t.relay_parked_at is null';
  const seen =
    states?.includes('pending') && !cause
      ? `${saw(madePending)} and (${inRelaysHands} or ${saw(version)})`
      : saw(version);
  return `${end} <= ${next} and ${seen}`;
}

/** Compares in the column's own type, so that its index can be used. An id of another form matches nothing. */
function hasId(layout: Layout, ids: readonly string[], parameters: Parameters): string {
  const t = layout.row('t');
  const { id } = layout.mapping;
  const among = (valid: (id: string) => boolean = () => true): string => parameters.add(ids.filter(valid), 'text[]');
  if (typeof id !== 'string') return `${t.id} = any(${among()})`;
  const { type, nullable } = layout.column(id);
  const [valid, cast] = type === 'uuid' ? [(id: string) => UUID.test(id), 'uuid'] : [isBigint, 'bigint'];
  const byColumn = /^(uuid|int[248])$/.test(type)
    ? `${t.column(id)}::${type} = any(${among(valid)}::${cast}[])`
    : `${t.text(id)} = any(${among()})`;
  return nullable ? `(${byColumn} or ${t.column(id)} is null and ${t.id} = any(${among()}))` : byColumn;
}
