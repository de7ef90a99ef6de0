import type { Table } from '../../postgres/catalogue.ts';
import { PREPARED, type Queryable } from '../../postgres/connect.ts';
import { identifier } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { WRITTEN_COLUMNS } from '../../store/journal.ts';
import { SHARED_FUNCTIONS } from '../../store/registry.ts';
import type { Layout } from '../../table/layout.ts';
import { markersOf } from '../../table/mapping.ts';

const lackedPrivileges = sqlFile(import.meta.url, 'lacked-privileges.sql');

export interface Privilege {
  readonly action: string;
  readonly kind: 'schema' | 'table' | 'sequence' | 'function';
  readonly object: string;
  readonly columns?: readonly string[];
}

const STATE = [
  'owners',
  'source',
  'destination',
  'paused_at',
  'pause_reason',
  'pause_cause',
  'key_scope',
  'unsubscribed_at',
  'trouble',
  'trouble_code',
  'trouble_at',
  'retention',
  'archive_bucket',
  'cleaned_before',
  'uploads',
  'deployed_to',
];

export const onTable = (object: string, actions: readonly string[], columns?: readonly string[]): Privilege[] =>
  actions.map((action) => ({ action, kind: 'table', object, columns }));

/** What it takes to read a table's rows, to update these columns, and to delete a row that no other refers to. */
export function rowPrivileges({ schema, name, references }: Table, updated: readonly string[]): Privilege[] {
  const schemas = new Set(['outbox_relay', schema, ...references.map((referrer) => referrer.schema)]);
  return [
    ...[...schemas].map((one) => ({ action: 'usage', kind: 'schema', object: identifier(one) }) as const),
    ...onTable(identifier(schema, name), ['select', 'delete']),
    ...onTable(identifier(schema, name), ['update'], updated),
    ...references.flatMap(({ schema, name, columns }) =>
      onTable(
        identifier(schema, name),
        ['select'],
        columns.map(({ from }) => from),
      ),
    ),
  ];
}

/** What the relay, cleanup and the operations commands need. It does not let them write or alter an event. */
export function privilegesOf(layout: Layout, relayColumns: readonly string[]): Privilege[] {
  const markers = markersOf(layout.mapping).map(({ column }) => column);
  const functions = SHARED_FUNCTIONS.map((name) => `outbox_relay.${name}`);
  return [
    ...rowPrivileges(layout.table, [...new Set([...relayColumns, ...markers])]),
    { action: 'update', kind: 'sequence', object: layout.counter },
    { action: 'usage', kind: 'sequence', object: layout.counter },
    // PUBLIC has this by default, unless the default privileges were changed.
    ...functions.map((object) => ({ action: 'execute', kind: 'function', object }) as const),
    ...onTable('outbox_relay.migrations', ['select']),
    ...onTable('outbox_relay.commits', ['select', 'insert', 'update', 'delete']),
    ...onTable('outbox_relay.outboxes', ['select']),
    ...onTable('outbox_relay.outboxes', ['update'], STATE),
    ...onTable('outbox_relay.heartbeats', ['select', 'insert', 'update', 'delete']),
    ...onTable('outbox_relay.history', ['select']),
    ...onTable('outbox_relay.history', ['insert'], WRITTEN_COLUMNS),
  ];
}

export function grant({ action, kind, object, columns }: Privilege, role: string): string {
  const list = columns ? ` (${columns.map((name) => identifier(name)).join(', ')})` : '';
  return `grant ${action}${list} on ${kind} ${object} to ${identifier(role)}`;
}

/** Those that `role` lacks, counting any on an object that is yet to be made. Looks objects up without using them. */
export async function missingPrivileges(
  sql: Queryable,
  privileges: readonly Privilege[],
  role: string,
): Promise<Privilege[]> {
  const missing = await sql.unsafe<{ n: number }[]>(lackedPrivileges(), [JSON.stringify(privileges), role], PREPARED);
  return privileges.filter((_, index) => missing.some(({ n }) => n === index));
}
