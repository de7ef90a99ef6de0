import { columnOf } from '../../postgres/catalogue.ts';
import { identifier } from '../../postgres/quote.ts';
import { wrapLines } from '../../postgres/wrap.ts';
import { skipsAny } from '../../table/cut-off.ts';
import { OWN_MARKER } from '../../table/mapping.ts';
import { DEFAULTS, GUARD_TRIGGER, LOG_TRIGGER, PREFIX } from '../../table/relay-columns.ts';
import { type Change, change } from '../plan/change.ts';
import type { InstalledTrigger } from '../plan/installed.ts';
import type { SchemaState } from '../plan/state.ts';
import {
  DELAY_TRIGGER,
  delayTrigger,
  dropTrigger,
  logTrigger,
  NEW_EVENT_TRIGGER,
  newEventTrigger,
  type Trigger,
} from './triggers.ts';

/** Built in, so the guard depends on nothing outside the table. */
const GUARD_FUNCTION = 'suppress_redundant_updates_trigger';

/** All that runs in writers' transactions. The relay's columns are there by now. */
export function writerChanges(state: SchemaState): Change[] {
  const { layout, installed, commitOrder } = state;
  const { deliverAt } = layout.mapping;
  const defaults = Object.entries(DEFAULTS).map(([name, value]) => `\n  alter column ${name} set default ${value}`);
  return [
    ...change(
      "set the defaults that give a row its transaction's id, and its order in that transaction",
      [installed.lacksDefaults && wrapLines(`alter table ${layout.relation}${defaults}`)],
      true,
    ),
    ...guardChanges(state),
    ...triggerChanges(state, DELAY_TRIGGER, deliverAt ? delayTrigger(layout, deliverAt) : undefined),
    ...triggerChanges(state, NEW_EVENT_TRIGGER, newEventTrigger(layout)),
    ...(commitOrder ? ownerChanges(state) : []),
    ...triggerChanges(state, LOG_TRIGGER, commitOrder ? logTrigger(layout) : undefined),
  ];
}

/** What the guard's argument records: that `migrate` set the replica identity, and `uninstall` is to reset it. */
export function resetIdentity(relation: string, triggers: readonly InstalledTrigger[]): string[] {
  const set = triggers.some(({ name, hasArgument }) => name === GUARD_TRIGGER && hasArgument);
  return set ? [`alter table ${relation} replica identity default`] : [];
}

const findTrigger = ({ installed }: SchemaState, wanted: string): InstalledTrigger | undefined =>
  installed.triggers.find(({ name }) => name === wanted);

function guardChanges(state: SchemaState): Change[] {
  const { layout, columns, existing, registration, installed } = state;
  const there = findTrigger(state, GUARD_TRIGGER);
  const names = Object.keys(columns);
  const remade = (name: string): boolean => name === OWN_MARKER && skipsAny(existing) && !registration;
  const whole = names.every((name) => columnOf(layout.table, name) && !remade(name));
  const identifies = installed.lacksIdentity;
  if (whole && there?.function === GUARD_FUNCTION && there.columns.length >= names.length && !identifies) return [];
  const argument = identifies || there?.hasArgument ? "'set replica identity'" : '';
  const guard = `-- Never fires. Its column list makes an ORM's DROP COLUMN fail in its migration, not in writers' commits.
create trigger ${GUARD_TRIGGER} after update of ${names.join(', ')}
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

function ownerChanges({ installed: { owner, ownerCannotAppend } }: SchemaState): Change[] {
  if (!owner || !ownerCannotAppend) return [];
  const privileges = [
    'usage on schema outbox_relay',
    'insert on outbox_relay.commits',
    'update on sequence outbox_relay.commit_position',
  ];
  const grants = privileges.map((privilege) => `grant ${privilege} to ${identifier(owner)}`);
  return change(`let the table's owner, ${owner}, append to the commit log`, grants);
}

/** Installs `wanted`, or removes the trigger if there is none, and drops the functions that it had before. */
export function triggerChanges(state: SchemaState, name: string, wanted?: Trigger): Change[] {
  const { layout, oid, installed } = state;
  const there = findTrigger(state, name);
  const named = new RegExp(`[._]${name.slice(PREFIX.length)}_\\d+(_[0-9a-f]{8})?$`);
  const unused = installed.routines.filter(
    (routine) =>
      routine.isTrigger &&
      named.test(routine.name) &&
      routine.name !== `${layout.table.schema}.${wanted?.functionName}`,
  );
  const removal = [
    there !== undefined && dropTrigger(layout.relation, name),
    // CASCADE reaches only the guard of a version 1 table.
    ...unused.map(({ signature }) => `drop function ${signature} cascade`),
  ];
  if (!wanted) return change(`remove the trigger ${name}`, removal, true);

  const same = there?.function === wanted.functionName && there.schema === layout.table.schema;
  if (same && there.owned && there.always && wanted.createFunction.includes(there.body) && unused.length === 0)
    return [];
  const statements = [
    ...removal,
    wanted.createFunction,
    // Whoever adds a partition must be able to give it the trigger.
    !layout.table.partitioned && `revoke execute on function ${wanted.signature} from public`,
    oid !== undefined && `alter function ${wanted.signature} owner to ${identifier(installed.owner as string)}`,
    wanted.create,
    // Otherwise session_replication_role = replica would skip it.
    `alter table ${layout.relation} enable always trigger ${name}`,
  ];
  return change(`install the trigger ${name}`, statements, true);
}
