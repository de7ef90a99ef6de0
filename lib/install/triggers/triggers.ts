import { dollarTag, identifier, literal } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { microseconds } from '../../postgres/time.ts';
import { wrapLines } from '../../postgres/wrap.ts';
import { ORDER_TRIGGER, PREFIX, shortHash } from '../../table/indexes.ts';
import type { Layout } from '../../table/layout.ts';

const commitOrderSql = sqlFile<string>(import.meta.url, 'commit-order.sql');
const ownRowSql = sqlFile<'created'>(import.meta.url, 'own-row.sql');
const delaySql = sqlFile<string>(import.meta.url, 'delay.sql');
const advanceSequenceSql = sqlFile<string>(import.meta.url, 'advance-sequence.sql');

export const DELAY_TRIGGER = `${PREFIX}delay`;
export const SEQUENCE_TRIGGER = `${PREFIX}advance_sequence`;

/** `extract` gives a numeric, which would cost every writer more. */
const CLOCK = "(date_part('epoch', clock_timestamp()) * 1000000)::bigint";

export interface Trigger {
  /** Unqualified. It ends in a hash of the SQL, so a copy of the table never takes over another table's function. */
  readonly functionName: string;
  /** With its schema and parentheses. */
  readonly signature: string;
  readonly createFunction: string;
  readonly create: string;
}

/** The function lives in the table's schema, so that it is dumped, restored and dropped with the table. */
function trigger(
  layout: Layout,
  name: string,
  template: (values: Record<string, string>) => string,
  values: Record<string, string>,
  create: string,
): Trigger {
  const filled = { ...values, quote: dollarTag(Object.values(values).join()) };
  const functionName = `${name}_${layout.number}_${shortHash(template({ ...filled, name }))}`;
  const qualified = `${identifier(layout.table.schema)}.${functionName}`;
  return {
    functionName,
    signature: `${qualified}()`,
    createFunction: wrapLines(template({ ...filled, name: qualified })),
    create: wrapLines(`${create}\nexecute function ${qualified}()`),
  };
}

export function dropTrigger(relation: string, name: string): string {
  return `drop trigger if exists ${name} on ${relation}`;
}

export function orderTrigger(layout: Layout): Trigger {
  const [t, later] = [layout.row('t'), layout.row('later')];
  const created = t.column(layout.createdColumn);
  const values = {
    table: layout.relation,
    tableName: literal(layout.relation),
    number: String(layout.number),
    tickets: literal(layout.object('commit_ticket')),
    mark: literal(layout.object('commit_mark')),
    clock: CLOCK,
    began: microseconds('now()'),
    queued: t.queued,
    key: t.key,
    laterQueued: later.queued,
    laterKey: later.key,
    newPending: layout.row('new').pending,
    created,
    ownRow: ownRowSql({ created }).replaceAll('\n', '\n              '),
  };
  const create = `create constraint trigger ${ORDER_TRIGGER} after insert on ${layout.relation}
deferrable initially deferred for each row`;
  return trigger(layout, ORDER_TRIGGER, commitOrderSql, values, create);
}

/** The time that the service's column delays a row to. "Now" by a clock that is a little fast must not reorder it. */
export function delayOf(layout: Layout, column: string, alias: string): string {
  const due = layout.timeFor(column, layout.row(alias).column(column));
  return `case when ${due} > clock_timestamp() + interval '1 s' then ${due} end`;
}

export function delayTrigger(layout: Layout, column: string): Trigger {
  const delay = delayOf(layout, column, 'new');
  const create = `create trigger ${DELAY_TRIGGER} before insert on ${layout.relation}
for each row when (${delay} is not null)`;
  return trigger(layout, DELAY_TRIGGER, delaySql, { delay }, create);
}

export function sequenceTrigger(layout: Layout): Trigger {
  const values = { sequence: literal(layout.object('order')), clock: CLOCK };
  const create = `create trigger ${SEQUENCE_TRIGGER} before update of relay_order on ${layout.relation}
for each statement when (pg_trigger_depth() = 0)`;
  return trigger(layout, SEQUENCE_TRIGGER, advanceSequenceSql, values, create);
}
