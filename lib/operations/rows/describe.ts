import { SEQUENCE_DIGITS } from '../../event/event.ts';
import { utcText } from '../../postgres/time.ts';
import type { Layout } from '../../table/layout.ts';
import { HELD_UNTIL, type RowState, stateOf } from '../../table/row-state.ts';
import { ERROR } from './states.ts';

const MAX_SHOWN_LENGTH = 1000;

/** Text of more than 1,000 characters is cut there, and ends in an ellipsis. */
export interface RowSummary {
  readonly id: string;
  readonly type: string;
  readonly aggregateType: string | null;
  readonly aggregateId: string | null;
  readonly state: RowState;
  /** Null until the first claim. */
  readonly sequence: string | null;
  readonly createdAt: string;
  readonly dueAt: string | null;
  readonly publishedAt: string | null;
  readonly parkedAt: string | null;
  readonly discardedAt: string | null;
  /** When a `retrying` event will next be tried, at the earliest. */
  readonly retryAt: string | null;
  readonly attempts: number;
  readonly error: string | null;
}

/** The parts of a row that make its event, uncut. */
export interface Contents extends Pick<RowSummary, 'id' | 'type' | 'aggregateType' | 'aggregateId'> {
  readonly headers: string | null;
  readonly payload: string | null;
  /** Why the event cannot be read from the row, if it cannot. */
  readonly problem: string | null;
}

export interface FoundRow {
  readonly summary: RowSummary;
  /** Sorts the pending rows in the order of sending, as an array of numbers. */
  readonly order: string | null;
  /** Identifies the aggregate, while the row is in its queue. */
  readonly key: string | null;
  /** The size of the payload and the headers, and that of the id, type and aggregate. Zero unless contents are wanted. */
  readonly bytes: number;
  readonly nameBytes: number;
  /** Null if either size is over the limit that was asked for. */
  readonly contents: Contents | null;
}

export const clipped = (text: string): string =>
  `left(${text}, ${MAX_SHOWN_LENGTH}) || case when substr(${text}, ${MAX_SHOWN_LENGTH + 1}, 1) <> '' then '…' else '' end`;

const jsonObject = (fields: Record<string, string>): string =>
  `json_build_object(${Object.entries(fields).map(([key, value]) => `\n'${key}', ${value}`)})`;

export function namesOf(layout: Layout): Record<string, string> {
  const t = layout.row('t');
  const { type, aggregateType, aggregateId } = layout.mapping;
  return {
    id: t.id,
    type: `coalesce(${t.text(type)}, '')`,
    aggregateType: t.aggregate(aggregateType),
    aggregateId: t.aggregate(aggregateId),
  };
}

/** Row `t` as a `RowSummary`. */
function summaryOf(layout: Layout): string {
  const t = layout.row('t');
  return jsonObject({
    ...Object.fromEntries(Object.entries(namesOf(layout)).map(([key, value]) => [key, clipped(value)])),
    state: stateOf(layout),
    sequence: `lpad(t.relay_sequence::text, ${SEQUENCE_DIGITS}, '0')`,
    createdAt: t.time,
    dueAt: utcText(`greatest(t.relay_deliver_at, ${t.waitingSince})`),
    publishedAt: utcText(t.publishedAt),
    parkedAt: utcText('t.relay_parked_at'),
    discardedAt: utcText('t.relay_discarded_at'),
    retryAt: utcText(`case when ${stateOf(layout)} = 'retrying' then greatest(${HELD_UNTIL}, now()) end`),
    attempts: 'coalesce(t.relay_attempts, 0)',
    error: clipped(ERROR),
  });
}

/** The summary of the row that the `tableoid` and `ctid` of `alias` point to. */
export const summaryAt = (layout: Layout, alias: string): string =>
  `(select ${summaryOf(layout)} from ${layout.relation} t where t.ctid = ${alias}.ctid and t.tableoid = ${alias}.tableoid)`;

/** A FROM item `described`: the row that `picked` points to, as a `FoundRow`. OFFSET keeps it a lookup for each row. */
export function described(layout: Layout, maxBytes = 0): string {
  const t = layout.row('t');
  const names = namesOf(layout);
  const body = { headers: t.text(layout.mapping.headers), payload: t.payload };
  const sizeOf = (parts: object): string => (maxBytes > 0 ? `octet_length(concat(${Object.values(parts)}))` : '0');
  return `lateral (
    select ${summaryOf(layout)} as summary, sized.*,
      case when ${t.queued} then array[${layout.sendOrder}]::text end as "order", case when ${t.queued} then ${t.key} end as key,
      case when ${maxBytes} > 0 and greatest(sized.bytes, sized."nameBytes") <= ${maxBytes}
        then ${jsonObject({ ...names, ...body, problem: t.problem })} end as contents
    from ${layout.relation} t, lateral (select ${sizeOf(body)} as bytes, ${sizeOf(names)} as "nameBytes" offset 0) sized
    where t.ctid = picked.ctid and t.tableoid = picked.tableoid offset 0) described`;
}
