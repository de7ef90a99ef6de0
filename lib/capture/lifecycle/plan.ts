import { isDeepStrictEqual } from 'node:util';
import { type MigrateOptions, normalised } from '../../install/migrate.ts';
import { type Change, change, missingObjects } from '../../install/plan/change.ts';
import type { Additions } from '../../install/plan/state.ts';
import { type FoundTable, findTable, placeFor } from '../../postgres/catalogue.ts';
import type { Queryable } from '../../postgres/connect.ts';
import { literal } from '../../postgres/quote.ts';
import { findCaptureNumber } from '../../table/captured.ts';
import { createDefaultTable, defaultTable } from '../../table/default-table.ts';
import {
  capturePrivileges,
  createPublication,
  lookupIndexes,
  namesOf,
  objectsOf,
  outboxTableOf,
  registerCapture,
  SHARED_OBJECTS,
} from '../schema/objects.ts';
import { needsBytes, sourceMappingFor } from '../source/mapping.ts';
import { findSource, readCapture } from '../state.ts';

/** What to give `migrate` for all of a capture but its slot: an outbox table of our own, with capture's additions. */
export function captureMigration(number: number, options: MigrateOptions): MigrateOptions {
  const { grantTo, role, signal } = options;
  const additions = (sql: Queryable): Promise<Additions> => planCapture(sql, number, normalised(options));
  return {
    table: namesOf(number).table,
    newTable: outboxTableOf(number),
    commitOrder: true,
    grantTo,
    role,
    signal,
    additions,
  };
}

/** The table's capture, or else a free number. A schema-only dump copies all of a capture but its row: that is used again. */
export async function chooseNumber(sql: Queryable, table: string): Promise<number> {
  const known = await findCaptureNumber(sql, table);
  if (known !== undefined) return known;
  const [{ number }] = await sql<[{ number: number }]>`
    select coalesce(max(number) filter (where exists (
      select from pg_publication p join pg_publication_rel on prpubid = p.oid
      where pubname = 'outbox_relay_' || number and prrelid = ${(await findTable(sql, table))?.oid ?? 0})),
      max(number) + 1, 1) as number
    from (select substring(tablename from '^captured_([0-9]+)$')::int as number
      from pg_tables where schemaname = 'outbox_relay') tables`;
  return number;
}

/** Each stage reads what the one before it has made. `migrate` plans again until nothing is left. */
async function planCapture(sql: Queryable, number: number, options: MigrateOptions): Promise<Additions> {
  const found = await findTable(sql, options.table);
  const objects = await missingObjects(sql, [...SHARED_OBJECTS, ...objectsOf(number)]);
  if ((await findCaptureNumber(sql, options.table)) === undefined) {
    return { changes: [...objects, ...(await planRegistration(sql, number, found, options))] };
  }
  const changes = objects.length > 0 ? objects : await planRenaming(sql, number, found);
  return changes.length > 0 ? { changes } : planUpdate(sql, number, options);
}

async function planRegistration(
  sql: Queryable,
  number: number,
  found: FoundTable | undefined,
  { table: name, mapping }: MigrateOptions,
): Promise<Change[]> {
  const table = found ?? defaultTable(await placeFor(sql, name));
  return [
    ...change("create the service's table", [!found && createDefaultTable(table)]),
    ...change('register the capture', [registerCapture(number, table, sourceMappingFor(table, mapping))]),
    ...change("publish the table's inserts", createPublication(number, table)),
  ];
}

async function planRenaming(sql: Queryable, number: number, found: FoundTable | undefined): Promise<Change[]> {
  if (!found) return [];
  const name = `(${literal(found.schema)}, ${literal(found.name)})`;
  const renamed = `number = ${number} and source::oid = ${found.oid} and (source_schema, source_name) <> ${name}`;
  const { count } = await sql.unsafe(`select from outbox_relay.captures where ${renamed}`);
  return change("note the table's new name", [
    count > 0 && `update outbox_relay.captures set (source_schema, source_name) = ${name} where number = ${number}`,
  ]);
}

/** Brings the stored mapping, the relay's tables and the grants in line with the service's table. */
async function planUpdate(sql: Queryable, number: number, { mapping }: MigrateOptions): Promise<Additions> {
  const capture = await readCapture(sql, number);
  const { names, mappings, keepsBytes } = capture;
  const table = await findSource(sql, capture);
  const source = sourceMappingFor(table, mapping ?? mappings[0].mapping);
  const changes = [
    ...change('store the new mapping', [
      !isDeepStrictEqual(source, mappings[0]) &&
        `update outbox_relay.captures set readings = ${literal(JSON.stringify([source]))} || readings where number = ${number}`,
    ]),
    ...change('store payloads as bytes', [
      needsBytes(table, source) &&
        !keepsBytes &&
        `alter table ${names.table} alter payload type bytea using convert_to(payload, 'UTF8')`,
    ]),
    ...(table.partitioned ? await missingObjects(sql, [lookupIndexes(number)]) : []),
  ];
  return { changes, privileges: capturePrivileges(number, table, source) };
}
