import { columnOf } from '../../postgres/catalogue.ts';
import { dollarQuoted, identifier } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { microseconds } from '../../postgres/time.ts';
import { wrapLines } from '../../postgres/wrap.ts';
import { GUARD_TRIGGER, ORDER_TRIGGER } from '../../table/indexes.ts';
import { OWN_MARKER } from '../../table/mapping.ts';
import { type Change, change } from '../plan/change.ts';
import { otherFunctions } from '../plan/functions.ts';
import type { SchemaState } from '../plan/state.ts';
import type { InstalledTrigger } from './state.ts';
import {
  DELAY_TRIGGER,
  delayTrigger,
  dropTrigger,
  orderTrigger,
  SEQUENCE_TRIGGER,
  sequenceTrigger,
  type Trigger,
} from './triggers.ts';

const orderDefault = sqlFile<'table'>(import.meta.url, 'order-default.sql');
const repairOrder = sqlFile<'table' | 'queued' | 'number'>(import.meta.url, 'repair-order.sql');

/** Built in, so the guard depends on nothing outside the table. */
const GUARD_FUNCTION = 'suppress_redundant_updates_trigger';

/** All that runs in writers' transactions, except the commit-order trigger. The relay's columns are there by now. */
export function writerChanges(state: SchemaState): Change[] {
  const { layout, writers, installed } = state;
  const { deliverAt } = layout.mapping;
  const sequence = layout.object('order');
  const rollsBack =
    otherFunctions(state).kept.some(({ fingerprint }) => fingerprint === null) &&
    installed.relations.some(({ name }) => name === sequence);
  return [
    ...change(
      "set the defaults of the relay's columns",
      [!writers?.defaultIsClock && orderDefault({ table: layout.relation })],
      true,
    ),
    ...guardChanges(state),
    ...triggerChanges(state, DELAY_TRIGGER, deliverAt ? delayTrigger(layout, deliverAt) : undefined),
    ...triggerChanges(state, SEQUENCE_TRIGGER, rollsBack ? sequenceTrigger(layout) : undefined, [
      `usage, update on sequence ${sequence}`,
    ]),
  ];
}

export function wantsOrderTrigger({ layout, commitOrder }: SchemaState): boolean {
  return commitOrder && layout.mapping.aggregateId !== undefined;
}

/** The commit-order trigger and what it uses. The indexes are there by now. */
export function orderChanges(state: SchemaState): Change[] {
  const wanted = wantsOrderTrigger(state);
  return [
    ...(wanted ? [...markChanges(state), ...ownerChanges(state)] : []),
    ...triggerChanges(state, ORDER_TRIGGER, wanted ? orderTrigger(state.layout) : undefined),
  ];
}

/** For a transaction of its own, once the trigger works again: writers must not wait for it. */
export function faultChanges({ layout, writers }: SchemaState): Change[] {
  if (writers?.fault === undefined) return [];
  const repair = repairOrder({ table: layout.relation, queued: layout.row('t').queued, number: layout.number });
  return change(`restore the order of events that the trigger could not move (${writers.fault})`, [
    'set local row_security = off',
    ...['seqscan', 'hashjoin', 'mergejoin', 'sort'].map((plan) => `set local enable_${plan} = off`),
    'set local jit = off',
    wrapLines(`do ${dollarQuoted(`\n${repair}\n`)}`),
  ]);
}

/** What the guard's argument records: that `migrate` set the replica identity, and `uninstall` is to reset it. */
export function resetIdentity(relation: string, triggers: readonly InstalledTrigger[]): string[] {
  const set = triggers.some(({ name, hasArgument }) => name === GUARD_TRIGGER && hasArgument);
  return set ? [`alter table ${relation} replica identity default`] : [];
}

const findTrigger = ({ writers }: SchemaState, wanted: string): InstalledTrigger | undefined =>
  writers?.triggers.find(({ name }) => name === wanted);

function guardChanges(state: SchemaState): Change[] {
  const { layout, columns, existing, registration, writers } = state;
  const there = findTrigger(state, GUARD_TRIGGER);
  const remade = (name: string): boolean => name === OWN_MARKER && existing === 'skip' && !registration;
  const whole = Object.keys(columns).every((name) => columnOf(layout.table, name) && !remade(name));
  const identifies = writers?.lacksIdentity === true;
  if (whole && there?.function === GUARD_FUNCTION && !identifies) return [];
  const argument = identifies || there?.hasArgument ? "'set replica identity'" : '';
  const guard = `-- Never fires. Its column list makes an ORM's DROP COLUMN fail in its migration, not in writers' commits.
create trigger ${GUARD_TRIGGER} after update of ${Object.keys(columns).join(', ')}
on ${layout.relation} for each statement when (false) execute function ${GUARD_FUNCTION}(${argument})`;
  return [
    ...change(
      'let the table, which has no primary key, be updated under a publication',
      [identifies && `alter table ${layout.relation} replica identity full`],
      true,
    ),
    ...change(
      `install the trigger ${GUARD_TRIGGER}`,
      [
        there !== undefined && dropTrigger(layout.relation, GUARD_TRIGGER),
        wrapLines(guard),
        `alter table ${layout.relation} disable trigger ${GUARD_TRIGGER}`,
      ],
      true,
    ),
  ];
}

/** Under the table's lock, so that no open transaction has an order before the first mark. */
function markChanges({ layout, installed, oid }: SchemaState): Change[] {
  const mark = layout.object('commit_mark');
  if (installed.relations.some(({ name }) => name === mark)) return [];
  // A restored table may hold orders from a clock that was ahead of this one.
  const start = `select setval('${mark}', 2048 * greatest(${microseconds('clock_timestamp()')}, (
  select max(t.relay_order + 0) from ${layout.relation} t where ${layout.row('t').queued})))`;
  return change(
    "create the commit-order trigger's sequence",
    [`create sequence if not exists ${mark} increment by 2048 minvalue 0`, oid !== undefined && wrapLines(start)],
    true,
  );
}

function ownerChanges({ layout, writers }: SchemaState): Change[] {
  if (!writers || writers.ownerHasRights) return [];
  const sequences = ['commit_ticket', 'commit_mark'].map((name) => layout.object(name)).join(', ');
  const privileges = [
    'usage on schema outbox_relay',
    `usage, update on sequence ${sequences}`,
    'select, insert on outbox_relay.order_faults',
  ];
  const grants = privileges.map((privilege) => wrapLines(`grant ${privilege} to ${identifier(writers.owner)}`));
  return change(`grant the table's owner, ${writers.owner}, what the commit-order trigger needs`, grants);
}

/** Installs `wanted`, or removes the trigger if there is none, and drops the functions that it had before. */
function triggerChanges(state: SchemaState, name: string, wanted?: Trigger, privileges: string[] = []): Change[] {
  const { layout, writers, installed } = state;
  const there = findTrigger(state, name);
  const purpose = name.slice('outbox_relay_'.length);
  const unused = installed.routines.filter(
    (routine) =>
      routine.isTrigger &&
      new RegExp(`[._]${purpose}_\\d+(_[0-9a-f]{8})?$`).test(routine.name) &&
      routine.name !== `${layout.table.schema}.${wanted?.functionName}`,
  );
  const removal = [
    there !== undefined && dropTrigger(layout.relation, name),
    // CASCADE reaches only the guard that 0.1.0 put on this table.
    ...unused.map(({ signature }) => `drop function ${signature} cascade`),
  ];
  if (!wanted) return change(`remove the trigger ${name}`, removal, true);

  if (state.later && there) return restoreLaterTrigger(state, there);

  const same = there?.function === wanted.functionName && there.schema === layout.table.schema;
  if (same && there.owned && there.always && wanted.createFunction.includes(there.body) && unused.length === 0)
    return [];
  const owner = writers && identifier(writers.owner);
  const statements = [
    ...removal,
    wanted.createFunction,
    // Whoever adds a partition must be able to give it the trigger.
    !layout.table.partitioned && `revoke execute on function ${wanted.signature} from public`,
    ...(owner ? [`alter function ${wanted.signature} owner to ${owner}`] : []),
    ...(owner ? privileges.map((privilege) => `grant ${privilege} to ${owner}`) : []),
    wanted.create,
    `-- Otherwise session_replication_role = replica would skip it.
alter table ${layout.relation} enable always trigger ${name}`,
  ];
  return change(`install the trigger ${name}`, statements, true);
}

/** A later release's trigger serves this release too, so it is put back to work and never replaced. */
function restoreLaterTrigger({ layout, writers }: SchemaState, trigger: InstalledTrigger): Change[] {
  const signature = `${identifier(trigger.schema, trigger.function)}()`;
  const statements = [
    writers !== undefined && !trigger.owned && `alter function ${signature} owner to ${identifier(writers.owner)}`,
    !trigger.always && `alter table ${layout.relation} enable always trigger ${trigger.name}`,
  ];
  return change(`restore the trigger ${trigger.name}`, statements, true);
}
