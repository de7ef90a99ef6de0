import { isDeepStrictEqual } from 'node:util';
import { columnOf } from '../../postgres/catalogue.ts';
import { literal } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { wrapJson, wrapLines } from '../../postgres/wrap.ts';
import { SCHEMA_VERSION } from '../../store/registry.ts';
import { skipsAny } from '../../table/cut-off.ts';
import { createDefaultTable } from '../../table/default-table.ts';
import { OWN_MARKER } from '../../table/mapping.ts';
import { DEFAULTS } from '../../table/relay-columns.ts';
import { grant } from '../schema/privileges.ts';
import { type Change, change } from './change.ts';
import { readSettingsComment, settingsComment } from './identity.ts';
import type { SchemaState } from './state.ts';

const json = (value: unknown): string => literal(wrapJson(value));

const inheritEntries = sqlFile<'number' | 'table' | 'queued'>(import.meta.url, 'inherit-entries.sql');

const RECORD_VERSIONS = `insert into outbox_relay.migrations (version) select generate_series(1, ${SCHEMA_VERSION}) on conflict do nothing`;

export function updateRegistration({ layout }: SchemaState, assignments: string): string {
  return `update outbox_relay.outboxes set ${assignments} where number = ${layout.number}`;
}

const hasColumn = ({ layout }: SchemaState, name: string): boolean => columnOf(layout.table, name) !== undefined;

export function registrationChanges(state: SchemaState): Change[] {
  const { layout, registration, detached, oid, commitOrder, keptColumns, columns, grantees } = state;
  const relation = `${literal(layout.relation)}::regclass`;
  if (registration) {
    return change('point the registry at the restored table', [
      Boolean(detached) && updateRegistration(state, `relation = ${relation}`),
    ]);
  }
  const definitions = Object.entries(columns).map(
    ([name, type]) => `${name} ${type}${name in DEFAULTS ? ` default ${DEFAULTS[name]}` : ''}`,
  );
  // A new table is made whole in one transaction.
  const version = oid ? 0 : SCHEMA_VERSION;
  const isCopy =
    readSettingsComment(state.installed.comment) && Object.keys(columns).every((name) => hasColumn(state, name));
  const inherited = inheritEntries({ number: layout.number, table: layout.relation, queued: layout.row('t').queued });
  return [
    ...change('keep the commit order of the copied rows', isCopy ? [wrapLines(inherited)] : []),
    ...change('create the table', [!oid && wrapLines(createDefaultTable(layout.table, definitions))]),
    ...change('register the table', [
      `insert into outbox_relay.outboxes (number, relation, version, commit_order, kept_columns, grantees, mapping)
values (${layout.number}, ${relation}, ${version}, ${commitOrder}, ${json(keptColumns)}, ${json(grantees)},
  ${json(layout.mapping)})`,
      !oid && RECORD_VERSIONS,
    ]),
  ];
}

export function sequenceChanges({ layout, installed }: SchemaState): Change[] {
  const missing = !installed.relations.some(({ name }) => name === layout.counter);
  return change('create the sequence that numbers events', [
    missing && `create sequence if not exists ${layout.counter}`,
  ]);
}

export function commentChanges({ layout, commitOrder, keptColumns, installed }: SchemaState): Change[] {
  const settings = { mapping: layout.mapping, commitOrder, keptColumns };
  return change('note the settings in a comment, so that a copy of the table is recognised without the registry', [
    !isDeepStrictEqual(readSettingsComment(installed.comment), settings) &&
      `comment on column ${layout.relation}.relay_order is\n  ${literal(settingsComment(settings))}`,
  ]);
}

export function columnChanges(state: SchemaState): Change[] {
  const { layout, columns, registration, existing, oid } = state;
  if (!oid) return [];
  // A default given with ADD COLUMN is stored once for all old rows, and rewrites none of them.
  const skipsOldRows = skipsAny(existing) && !layout.mapping.published && !registration;
  const stamped = (name: string): boolean => name === 'relay_created_at' || (name === OWN_MARKER && skipsOldRows);
  const missing = Object.keys(columns).filter(
    (name) => !hasColumn(state, name) || (name === OWN_MARKER && skipsOldRows),
  );
  const lacksDefault = (name: string): boolean =>
    name in columns && (!registration || missing.includes(name) || !layout.column(name).filledBy);

  const alter = (...actions: (string | false)[]): string | false =>
    actions.some(Boolean) && `alter table ${layout.relation}\n  ${actions.filter(Boolean).join(',\n  ')}`;
  const statements = [
    // An ORM's migration may have made the marker already. It has been found empty.
    alter(skipsOldRows && hasColumn(state, OWN_MARKER) && `drop column ${OWN_MARKER}`),
    alter(...missing.map((name) => `add column ${name} ${columns[name]}${stamped(name) ? ' default now()' : ''}`)),
    alter(
      lacksDefault('relay_created_at') && 'alter column relay_created_at set default now()',
      skipsOldRows && `alter column ${OWN_MARKER} drop default`,
    ),
  ];
  return change(
    missing.length ? "add the relay's columns" : "restore the defaults of the relay's columns",
    statements,
    true,
  );
}

export function grantChanges({ grantees, toGrant }: SchemaState): Change[] {
  const statements = grantees.flatMap((role) => toGrant.map((privilege) => wrapLines(grant(privilege, role))));
  return change(`grant privileges to ${grantees.join(', ')}`, statements);
}

/** Relays wait for the version, so this comes last. */
export function versionChanges(state: SchemaState): Change[] {
  const { layout, registration, commitOrder, grantees, remapped, oid } = state;
  if (!oid) return [];
  const recorded = [registration?.version, registration?.commitOrder, registration?.grantees];
  if (!remapped && isDeepStrictEqual(recorded, [SCHEMA_VERSION, commitOrder, grantees])) return [];
  const settings = `commit_order = ${commitOrder}, grantees = ${json(grantees)}${remapped ? `, mapping = ${json(layout.mapping)}` : ''}`;
  return change(`record version ${SCHEMA_VERSION} and its settings`, [
    wrapLines(updateRegistration(state, `version = ${SCHEMA_VERSION}, routines = null, ${settings}`)),
    RECORD_VERSIONS,
  ]);
}
