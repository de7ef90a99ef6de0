import { dollarTag, identifier } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { wrapJson, wrapLines } from '../../postgres/wrap.ts';
import { shortHash } from '../../table/indexes.ts';
import type { Layout } from '../../table/layout.ts';
import { CLOCK, LAST_ORDER, LOG_TRIGGER, LOWEST, PREFIX, STATE_COLUMNS } from '../../table/relay-columns.ts';

const logCommitSql = sqlFile<string>(import.meta.url, 'log-commit.sql');
const newEventSql = sqlFile<string>(import.meta.url, 'new-event.sql');
const delaySql = sqlFile<string>(import.meta.url, 'delay.sql');

export const DELAY_TRIGGER = `${PREFIX}delay`;
export const NEW_EVENT_TRIGGER = `${PREFIX}new_event`;

export interface Trigger {
  /** Unqualified. It ends in a hash of the SQL, so a copy of the table never takes over another table's function. */
  readonly functionName: string;
  /** With its schema and parentheses. */
  readonly signature: string;
  readonly createFunction: string;
  readonly create: string;
}

/** The function lives in the table's schema, so that it is dumped, restored and dropped with the table. */
export function defineTrigger(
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

export function logTrigger(layout: Layout): Trigger {
  const setting = `outbox_relay.logging_${layout.number}`;
  const values = {
    number: String(layout.number),
    setting,
    clock: CLOCK,
    began: CLOCK.replace('clock_timestamp', 'now'),
    lastOrder: LAST_ORDER,
    lowest: LOWEST,
  };
  // A row with another xid is a copy, as on a subscriber, where its entry would stand for nothing and never be trimmed.
  const create = `-- The condition lets only a transaction's first row through, so a commit costs the same for any number of rows.
create constraint trigger ${LOG_TRIGGER} after insert on ${layout.relation}
deferrable initially deferred for each row
when (case when current_setting('${setting}', true) = 'on' then false
  when new.relay_xid = txid_current() then set_config('${setting}', 'on', true) = 'on' end)`;
  return defineTrigger(layout, LOG_TRIGGER, logCommitSql, values, create);
}

export function newEventTrigger(layout: Layout): Trigger {
  const values = {
    pending: layout.row('new').pending,
    nulls: wrapJson(Object.fromEntries(STATE_COLUMNS.map((name) => [name, null])), '      '),
    clock: CLOCK,
    lastOrder: LAST_ORDER,
  };
  const create = `create trigger ${NEW_EVENT_TRIGGER} before insert on ${layout.relation} for each row
when (new.relay_deliver_at is not null or (new.relay_xid <> 0 and new.relay_order <> 0
  and new.relay_order <= ${CLOCK}) is not true)`;
  return defineTrigger(layout, NEW_EVENT_TRIGGER, newEventSql, values, create);
}

export function delayTrigger(layout: Layout, column: string): Trigger {
  const delay = layout.row('new').delay(column);
  const create = `create trigger ${DELAY_TRIGGER} before insert on ${layout.relation}
for each row when (${delay} is not null)`;
  return defineTrigger(layout, DELAY_TRIGGER, delaySql, { delay }, create);
}
