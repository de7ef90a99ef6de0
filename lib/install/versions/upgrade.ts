import { withoutSecrets } from '../../destinations/address.ts';
import { dollarQuoted, literal } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { wrapLines } from '../../postgres/wrap.ts';
import { SCHEMA_VERSION } from '../../store/registry.ts';
import { FILLFACTOR } from '../../table/default-table.ts';
import { PREFIX } from '../../table/relay-columns.ts';
import { type Change, change } from '../plan/change.ts';
import { updateRegistration } from '../plan/changes.ts';
import type { SchemaState } from '../plan/state.ts';
import { triggerChanges } from '../triggers/changes.ts';

const orderFaults = sqlFile<'table' | 'queued' | 'number'>(import.meta.url, 'order-faults.sql');
const moveRepairs = sqlFile<string>(import.meta.url, 'move-repairs.sql');

/** The trigger by which versions 1 and 2 kept the order. */
export const ORDER_TRIGGER = `${PREFIX}commit_order`;

const INDEX_LOOKUPS = [
  'set local row_security = off',
  ...['seqscan', 'hashjoin', 'mergejoin', 'sort'].map((plan) => `set local enable_${plan} = off`),
  'set local jit = off',
];

/** What only earlier versions shared. It goes with the last outbox of such a version. */
export const DROP_RETIRED = `do $$ begin
  if not exists (select from outbox_relay.outboxes where version between 1 and ${SCHEMA_VERSION - 1}) then
    drop table if exists outbox_relay.order_faults, outbox_relay.repairs, outbox_relay.worklists;
    drop function if exists outbox_relay.keeps_commit_order;
  end if;
exception when insufficient_privilege then null;
end $$`;

export const isEarlier = ({ registration }: SchemaState): boolean =>
  registration !== undefined && registration.version > 0 && registration.version < SCHEMA_VERSION;

/**
 * Brings the rows of an earlier version to today's form. Pending ones are then in order by `relay_order` and have no
 * xid, so the first relay queues them as they are. It runs before the lock, and again under it for what came between.
 */
export function rowUpgrade(state: SchemaState, locks: boolean): Change[] {
  if (!isEarlier(state)) return [];
  const { layout, installed } = state;
  const t = layout.row('t');
  const repairs = moveRepairs({
    table: layout.relation,
    number: layout.number,
    id: t.id,
    aggregateId: t.aggregate(layout.mapping.aggregateId),
    aggregateType: t.aggregate(layout.mapping.aggregateType),
  });
  const statements = [
    ...INDEX_LOOKUPS,
    `do ${dollarQuoted(` begin\n${wrapLines(repairs)}\nend `)}`,
    installed.hasOrderFaults &&
      wrapLines(orderFaults({ table: layout.relation, queued: t.queued, number: layout.number })),
    `-- An ORM's migration may have added relay_xid early, with its default.
update ${layout.relation} t set relay_xid = null, relay_queue_position = null
where ${t.queued} and t.relay_xid is not null`,
    `-- A discarded row keeps its delay.
update ${layout.relation} t set relay_deliver_at = t.relay_held_until, relay_held_until = null
where ${t.pending} and t.relay_discarded_at is not null and t.relay_held_until is not null`,
    !locks && layout.mapping.published !== 'delete' && wrapLines(cleanedBefore(state)),
    // PostgreSQL alters no table while an update's deferred triggers are waiting.
    'set constraints all immediate',
  ];
  return change(`upgrade the unpublished rows${locks ? ' that came meanwhile' : ''}`, statements, locks);
}

/** Earlier cleanups left no trace, so anything before the oldest row that they could have deleted may be gone. */
function cleanedBefore(state: SchemaState): string {
  const { layout } = state;
  const t = layout.row('t');
  const oldest = `select ${t.publishedAt} from ${layout.relation} t
  where ${t.published} and (t.relay_order is null) = any(array[false]) and t.relay_sequence >= 1e15 and ${t.unreferenced}
  order by (t.relay_order is null), ${t.column(layout.publishedColumn)} limit 1`;
  return `${updateRegistration(state, `cleaned_before = greatest(cleaned_before, least(now(), (\n  ${oldest})))`)} and source is not null`;
}

/** The sequence by which versions 1 and 2 numbered events. */
export const EARLIER_COUNTER = 'turn';

/** Gives a sequence the value and the owner of an earlier one. */
const succeed = (earlier: string, later: string): string => `do $$ begin
  perform setval('${later}', greatest(last_value, (select last_value from ${later}))) from ${earlier};
  execute format('alter sequence ${later} owner to %s',
    (select relowner::regrole from pg_class where oid = '${earlier}'::regclass));
end $$`;

/**
 * Removes the triggers, functions and sequences of earlier versions, which stops their relays. A copy has some too. A
 * claim that is already waiting for the table's lock outlives its function, but fails for want of its counter.
 */
export function retiredObjectChanges(state: SchemaState): Change[] {
  const { layout, installed } = state;
  const retired = [EARLIER_COUNTER, 'order', 'commit_ticket', 'commit_mark'].map((name) => layout.object(name));
  const sequences = installed.relations.filter(({ name, shared }) => retired.includes(name) && !shared);
  const counter = sequences.find(({ name }) => name === layout.object(EARLIER_COUNTER));
  return [
    ...triggerChanges(state, ORDER_TRIGGER),
    ...triggerChanges(state, `${PREFIX}advance_sequence`),
    ...change('drop the functions and sequences of earlier releases', [
      ...installed.routines.filter(({ isTrigger }) => !isTrigger).map(({ signature }) => `drop function ${signature}`),
      counter && succeed(counter.name, layout.counter),
      // CASCADE reaches only the default of this table, which the same transaction replaces.
      ...sequences.map(({ name }) => `drop sequence ${name} cascade`),
    ]),
  ];
}

/** What an earlier version stored in another form, apart from the rows. */
export function settingsUpgrade(state: SchemaState): Change[] {
  if (!isEarlier(state)) return [];
  const { relation } = state.layout;
  const { options } = state.installed;
  // A table that an earlier version created is known by its storage parameters. Version 2's fillfactor was 50.
  const ours = ['autovacuum_vacuum_threshold=10000', 'vacuum_truncate=off'].every((option) => options.includes(option));
  const untuned = ours && !options.some((option) => /^fillfactor=(?!50$)/.test(option));
  // Version 1 knew its own pauses by their reasons. One for lack of a rule is lifted: the relay now waits for a rule.
  const lackedRule = "starts_with(pause_reason, 'the bus had no enabled rule when the stack was deployed,')";
  const cause = `case when starts_with(pause_reason, 'another relay has published from this table,') then 'cutover' else 'operator' end`;
  const updatePause = (set: string, only: string): string =>
    wrapLines(`${updateRegistration(state, set)} and pause_cause is null and ${only}`);
  const url = state.registration?.destination;
  return [
    ...change('leave room for HOT updates', [untuned && `alter table ${relation} set (${FILLFACTOR})`], true),
    ...change('record why the outbox is paused', [
      updatePause('paused_at = null, pause_reason = null', lackedRule),
      updatePause(`pause_cause = ${cause}`, 'paused_at is not null'),
    ]),
    ...change("mask the secrets in the destination's URL", [
      !!url &&
        withoutSecrets(url) !== url &&
        updateRegistration(state, `destination = ${literal(withoutSecrets(url))}`),
    ]),
  ];
}
