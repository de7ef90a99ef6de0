import { capturedTable } from '../store/captured.ts';
import type { Table, TableName } from '../store/catalogue.ts';
import { identifier, literal } from '../store/quote.ts';
import type { Reading } from './source-mapping.ts';

export interface Names {
  /** The outbox table that the relay reads. Like the others, it needs no quoting. */
  readonly table: string;
  /** The keys of the service's rows that are done with, and have no event in `table`. */
  readonly spent: string;
  readonly publication: string;
}

export function namesOf(number: number): Names {
  const { schema, name } = capturedTable(number);
  return { table: `${schema}.${name}`, spent: `${schema}.spent_${number}`, publication: `outbox_relay_${number}` };
}

export const CAPTURES = `create table if not exists outbox_relay.captures (
  number int primary key,
  source regclass not null,
  source_schema text not null,
  source_name text not null,
  -- Newest first. The log may still hold rows in the shape of an earlier one.
  readings jsonb not null,
  phase text not null default 'starting' check (phase in ('starting', 'streaming', 'lost', 'stopped')),
  slot text,
  lsn pg_lsn not null default '0/0',
  ordinal bigint not null default 0,
  -- When the log was at that position. Null until the first slot is ready.
  reached_at timestamptz,
  trouble text,
  -- The deployments that use the slot. It is dropped with the last of them.
  owners text[] not null default '{}')`;

/**
 * Fits a new outbox table for capture. Afterwards no column refuses a value, because one refused row would stop the
 * log. Each table has a primary key, since without one a publication of all tables would fail its updates and deletes.
 */
export function createCapture(number: number, source: TableName, reading: Reading): string[] {
  const { table, spent } = namesOf(number);
  return [
    `alter table ${table}
  drop constraint ${capturedTable(number).name}_pkey,
  add column number bigint generated always as identity primary key,
  add column source_key text[],
  alter column event_type drop not null,
  alter column headers type text`,
    // Unlike a B-tree, a hash index takes an id of any length.
    `create index on ${table} using hash (id)`,
    `create table ${spent} (
  number bigint generated always as identity primary key,
  source_key text[] not null,
  -- Set for a row that was there before capture, and was not copied.
  skipped_at timestamptz)`,
    `create function ${spent}_note() returns trigger language plpgsql as $$ begin
  insert into ${spent} (source_key) select source_key from gone where source_key is not null;
  return null;
end $$`,
    `create trigger outbox_relay_spent after delete on ${table} referencing old table as gone execute function ${spent}_note()`,
    `insert into outbox_relay.captures (number, source, source_schema, source_name, readings)
values (${number}, ${literal(identifier(source.schema, source.name))}, ${literal(source.schema)}, ${literal(source.name)}, ${literal(JSON.stringify([reading]))})`,
  ];
}

export function dropCapture(number: number, last: boolean): string[] {
  const { table, spent } = namesOf(number);
  return [
    `drop table ${table}, ${spent}`,
    `drop function ${spent}_note()`,
    last ? 'drop table outbox_relay.captures' : `delete from outbox_relay.captures where number = ${number}`,
  ];
}

/**
 * Inserts only: publishing updates or deletes would fail them on a table with no replica identity. The lock that this
 * takes lets the service's writes through, even while it is waited for.
 */
export function createPublication(number: number, { schema, name }: TableName): string[] {
  const { publication } = namesOf(number);
  const table = identifier(schema, name);
  return [
    `drop publication if exists ${publication}`,
    `create publication ${publication} for table ${table} with (publish = 'insert', publish_via_partition_root = true)`,
    `update outbox_relay.captures set source = ${literal(table)} where number = ${number}`,
  ];
}

/** What capture and cleanup need beyond a polling relay's privileges. */
export function grantCapture(number: number, source: Table, { key }: Reading, role: string): string[] {
  const { table, spent } = namesOf(number);
  const relation = identifier(source.schema, source.name);
  const privileges = [
    'select, update on outbox_relay.captures',
    `insert on ${table}`,
    `select, insert, delete on ${spent}`,
    ...[source, ...source.references].map(({ schema }) => `usage on schema ${identifier(schema)}`),
    `select, delete on ${relation}`,
    // Locking a row takes UPDATE on one of its columns.
    ...key.slice(0, 1).map((column) => `update (${identifier(column)}) on ${relation}`),
    ...source.references.map(
      ({ schema, name, columns }) =>
        `select (${columns.map(({ from }) => identifier(from))}) on ${identifier(schema, name)}`,
    ),
  ];
  return privileges.map((privilege) => `grant ${privilege} to ${identifier(role)}`);
}
