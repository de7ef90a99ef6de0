import { columnOf } from '../postgres/catalogue.ts';
import { literal } from '../postgres/quote.ts';
import { sqlFile } from '../postgres/sql-file.ts';
import { secondsBetween } from '../postgres/time.ts';
import type { Share } from '../relay/store.ts';
import { DUE_MICROSECONDS, INSERT_ORDER, keepCommitOrder } from '../table/commit-order.ts';
import type { Layout } from '../table/layout.ts';
import { CLOCK, LOWEST } from '../table/relay-columns.ts';
import { HELD_UNTIL, stateOf } from '../table/row-state.ts';
import { SCHEMA_VERSION } from './registry.ts';

const cascadeCheck = sqlFile<'regclass'>(import.meta.url, 'sql/cascade-check.sql');

/** Larger payloads are read in pieces: as one string, each would take several times its size in the relay's memory. */
const LARGE_BYTES = 2 ** 20;

export type Expressions = Readonly<Record<string, string | number>>;

/** What the placeholders of the relay's statements stand for. They know the outbox's row as `t`. */
export function expressionsOf(layout: Layout, share: Share): Expressions {
  const t = layout.row('t');
  return {
    table: layout.relation,
    regclass: regclassOf(layout),
    number: layout.number,
    counter: literal(layout.counter),
    version: SCHEMA_VERSION,
    share: share.index,
    shares: share.count,
    inShare: share.count === 1 ? 'true' : `abs(${t.key} % ${share.count}) = ${share.index - 1}`,
    key: t.key,
    queued: t.queued,
    setAside: t.setAside,
    delayed: t.delayed,
    rowState: stateOf(layout),
    waitingSince: t.waitingSince,
    waited: secondsBetween(t.waitingSince, 'now()'),
    heldSeconds: secondsBetween('now()', HELD_UNTIL),
    dueMicroseconds: DUE_MICROSECONDS,
    dueTime: `json_build_object('time', ${DUE_MICROSECONDS}::text, 'inMs', 1000 * ${secondsBetween('now()', 't.relay_deliver_at')})`,
    // A service's own lease column may be a uuid.
    holderCast: columnOf(layout.table, 'relay_claimed_by')?.type === 'uuid' ? '::uuid' : '',
    keepCommitOrder: keepCommitOrder(layout),
    clock: CLOCK,
    lowest: LOWEST,
    listRows: 2000,
    surveyRows: 10_000,
    ...markExpressions(layout),
    ...eventExpressions(layout),
  };
}

const regclassOf = ({ relation }: Layout): string => `${literal(relation)}::regclass`;

function markExpressions(layout: Layout): Expressions {
  if (layout.mapping.published === 'delete') {
    const check = cascadeCheck({ regclass: regclassOf(layout) });
    return { mark: `delete from ${layout.relation} t using`, lockStrength: 'update', cascadeCheck: `\n${check}` };
  }
  const mark = `update ${layout.relation} t
    set ${layout.markPublished("now() - lease.delay_ms * interval '1 ms'")}, relay_xid = null, relay_order = t.relay_sequence,
      relay_queue_position = null, relay_claimed_at = null, relay_claimed_by = null, relay_held_until = null,
      relay_insert_order = ${INSERT_ORDER}
    from`;
  return { mark, lockStrength: 'no key update', cascadeCheck: '' };
}

function eventExpressions(layout: Layout): Expressions {
  const t = layout.row('t');
  const { mapping, payloadKind } = layout;
  const isBytes = payloadKind === 'bytes';
  const sizeOf = (name: string): string =>
    `${isBytes && name === mapping.payload ? 'octet_length' : 'pg_column_size'}(${t.column(name)})`;
  return {
    contents: `${t.ownId} as id, coalesce(${t.text(mapping.type)}, '') as type,
      ${t.aggregate(mapping.aggregateType)} as aggregate_type, ${t.aggregate(mapping.aggregateId)} as aggregate_id,
      ${t.text(mapping.headers)} as headers, ${t.payload} as payload`,
    // Each part seeds the hash of the next, so the payload is not copied.
    digest: `hashtextextended(coalesce(e.payload, '') collate "C",
      hashtextextended(concat_ws(' ', e.id, e.type, e.aggregate_type, e.aggregate_id, e.headers) collate "C", 0))`,
    time: t.time,
    problem: t.problem,
    // Known without fetching the values.
    storedBytes: `greatest(0, ${layout.eventColumns.map(sizeOf).join(', ') || 0})`,
    payloadBytes: isBytes ? "length(rtrim(payload, '=')) * 3 / 4" : 'octet_length(payload)',
    payloadAsBytes: isBytes ? t.column(mapping.payload as string) : `convert_to(${t.payload}, 'UTF8')`,
    largeBytes: LARGE_BYTES,
  };
}
