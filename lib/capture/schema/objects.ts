import { isUpToDate, relationExists, type SchemaObject } from '../../install/plan/change.ts';
import { onTable, type Privilege, rowPrivileges } from '../../install/schema/privileges.ts';
import type { Table, TableName } from '../../postgres/catalogue.ts';
import { identifier, literal } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { capturedTable } from '../../table/captured.ts';
import { column, defaultTable } from '../../table/default-table.ts';
import type { SourceMapping } from '../source/mapping.ts';

const createTables = sqlFile<keyof Names>(import.meta.url, 'tables.sql');
const createKept = sqlFile<keyof Names | 'digest'>(import.meta.url, 'kept.sql');

/** One capture's objects, which the SQL files describe. No name needs quoting. */
export interface Names {
  /** The outbox table that the relay reads. */
  readonly table: string;
  readonly processed: string;
  readonly kept: string;
  readonly asText: string;
  readonly asKey: string;
  readonly publication: string;
}

export function namesOf(number: number): Names {
  const { schema, name } = capturedTable(number);
  return {
    table: `${schema}.${name}`,
    processed: `${schema}.spent_${number}`,
    kept: `${schema}.kept_${number}`,
    asText: `${schema}.${name}_as_text`,
    asKey: `${schema}.${name}_as_key`,
    publication: `outbox_relay_${number}`,
  };
}

/** The hashes are stored, so this expression never changes. */
export function hashOf(values: readonly string[]): string {
  return `hash_record_extended(row(${values.join(', ')}), 0)`;
}

/** Identifies the event in a row of the relay's table, after that row is gone. */
export const DIGEST = hashOf(['event_type', 'aggregate_type', 'aggregate_id', 'payload']);

const own = (name: string): TableName => ({ schema: 'outbox_relay', name });

/**
 * The relay's outbox table. No column refuses a value, because one refused row would stop the stream. Like our other
 * tables it has a primary key, without which a publication for all tables would fail its updates and deletes.
 */
export function outboxTableOf(number: number): Table {
  const usual = defaultTable(capturedTable(number));
  const lenient = usual.columns.map(({ name, type, filledBy }) =>
    column(name, type === 'timestamptz' ? type : 'text', !filledBy),
  );
  const columns = [...lenient, column('number', 'bigint', false), column('source_key', 'text[]', true)];
  return { ...usual, columns, primaryKey: ['number'], unique: ['number'] };
}

/** Shared by all captures of a database. */
export const SHARED_OBJECTS: readonly SchemaObject[] = [
  {
    purpose: 'create the list of captures',
    exists: relationExists(own('captures')),
    statements: [sqlFile(import.meta.url, 'captures.sql')()],
    drop: 'drop table outbox_relay.captures',
  },
  {
    purpose: 'upgrade the list of captures from 0.1.0',
    exists: isUpToDate(own('captures'), 'checked_partitions'),
    statements: [
      "alter table outbox_relay.captures add checked_partitions jsonb not null default '[]', add attached_with_rows text",
    ],
  },
  {
    // Finding any outbox reads this list, also as a role that got its privileges before the first capture.
    purpose: 'let the roles that may use the schema read the list of captures',
    exists: relationExists(own('captures'), "has_table_privilege('public', c.oid, 'select')"),
    statements: ['grant select on outbox_relay.captures to public;'],
  },
];

/** What one capture adds to its outbox table. */
export function objectsOf(number: number): SchemaObject[] {
  const names = namesOf(number);
  const kept = createKept({ ...names, digest: DIGEST });
  return [
    {
      purpose: 'create the record of what was captured',
      exists: relationExists(own(`spent_${number}`)),
      statements: [createTables(names), kept],
      drop: `drop table ${names.table}, ${names.processed}, ${names.kept};
drop function ${names.processed}_note, ${names.asText}, ${names.asKey}`,
    },
    {
      purpose: 'upgrade the record of what was captured from 0.1.0',
      exists: isUpToDate(own(`spent_${number}`), 'published_at'),
      statements: [`alter table ${names.processed} add published_at timestamptz`, kept],
    },
  ];
}

/** Only a partitioned table's inserts are looked up in these two, so only it pays for the indexes. */
export function lookupIndexes(number: number): SchemaObject {
  const { processed, kept } = namesOf(number);
  return {
    purpose: 'index the events that cleanup has removed, so as to know a row that moves to another partition',
    exists: relationExists(own(`kept_${number}_hashes_idx`)),
    statements: [
      `create index on ${processed} using hash (id)`,
      `create index on ${kept} using gin (hashes) with (fastupdate = off)`,
    ],
  };
}

export function registerCapture(number: number, { schema, name }: TableName, mapping: SourceMapping): string {
  return `insert into outbox_relay.captures (number, source, source_schema, source_name, readings)
values (${number}, ${[identifier(schema, name), schema, name].map(literal).join(', ')},
${literal(JSON.stringify([mapping], null, 2))})`;
}

export function createPublication(number: number, { schema, name }: TableName): string[] {
  const { publication } = namesOf(number);
  const table = identifier(schema, name);
  return [
    `drop publication if exists ${publication}`,
    `-- Inserts only: publishing updates or deletes would fail them on a table with no replica identity.
-- The lock that this takes blocks no writer, even while it is waited for.
create publication ${publication} for table ${table}
with (publish = 'insert', publish_via_partition_root = true)`,
    `update outbox_relay.captures set source = ${literal(table)} where number = ${number}`,
  ];
}

/** What capture and cleanup need beyond a polling relay's privileges. */
export function capturePrivileges(number: number, source: Table, { key }: SourceMapping): Privilege[] {
  const { table, processed, kept, asText, asKey } = namesOf(number);
  return [
    ...onTable('outbox_relay.captures', ['select', 'update']),
    ...onTable(table, ['insert']),
    ...[processed, kept].flatMap((name) => onTable(name, ['select', 'insert', 'delete'])),
    ...[asText, asKey].map((object) => ({ action: 'execute', kind: 'function', object }) as const),
    // Locking a row takes UPDATE on one of its columns.
    ...rowPrivileges(source, key.slice(0, 1)),
  ];
}
