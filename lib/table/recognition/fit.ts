import { codeOf, messageOf, OutboxError } from '../../errors.ts';
import { type Column, columnOf, filledOnInsert, type Table } from '../../postgres/catalogue.ts';
import type { Scan } from '../../postgres/connect.ts';
import { identifier, literal } from '../../postgres/quote.ts';
import {
  columnsOf,
  type Field,
  isDerived,
  listMistakes,
  type Mapping,
  type Marker,
  markersOf,
  OWN_MARKER,
  shortened,
} from '../mapping.ts';
import { JSON_TYPES, KEY_TYPES, NUMBER_TYPES, STATUS_TYPES, TIME_TYPES } from './usual-names.ts';

const FIELD_TYPES: Readonly<Record<string, readonly [RegExp, string]>> = {
  // Hibernate's @Lob makes one. Its number would be sent in place of the event.
  payload: [/^(?!oid$)/, 'held in the row, not in a large object'],
  aggregateId: [KEY_TYPES, 'text, an integer, a uuid or an enum'],
  aggregateType: [KEY_TYPES, 'text, an integer, a uuid or an enum'],
  createdAt: [TIME_TYPES, 'a timestamp, or a number with its "unit"'],
  deliverAt: [TIME_TYPES, 'a timestamp'],
};

const MAX_COLUMNS_LENGTH = 1500;

function refuse(table: Table, mistakes: readonly string[]): void {
  if (mistakes.length === 0) return;
  const columns = table.columns
    .filter(({ name }) => !name.startsWith('relay_'))
    .map(({ name, declared }) => `"${name}" ${declared}`);
  throw new OutboxError(
    'MAPPING_MISMATCH',
    `The mapping does not fit ${table.schema}.${table.name}: ${listMistakes(mistakes)}.`,
    `Give a corrected one with --mapping FILE. The columns are ${shortened(columns.join(', '), MAX_COLUMNS_LENGTH)}.`,
  );
}

function fieldMistake(table: Table, key: string, field: Field): string | undefined {
  const [name] = columnsOf(field);
  if (name === undefined) return key === 'id' ? 'id differs from event to event, so it must be a column' : undefined;
  const column = columnOf(table, name);
  if (!column) return `${key} names "${shortened(name, 100)}", which is not a column`;
  const [types, description] = !isDerived(field)
    ? (FIELD_TYPES[key] ?? [])
    : field.path
      ? [JSON_TYPES, 'in a column of json, jsonb or text to have a "path"']
      : [NUMBER_TYPES, 'a number to have a "unit"'];
  if (types && !types.test(column.type)) return `${key} must be ${description}, and "${name}" is ${column.declared}`;
  // There, a valid escape that the encoding lacks would fail the writer's insert.
  if (types === JSON_TYPES && column.type !== 'jsonb' && (table.encoding ?? 'UTF8') !== 'UTF8') {
    return `in a database whose encoding is ${table.encoding}, a "path" needs a jsonb column, and "${name}" is not one`;
  }
}

/** Throws unless every column that the mapping names is there, with a type that suits its part. */
export function checkFields(table: Table, mapping: Mapping): void {
  const { published: _, ...fields } = mapping;
  const mistakes: unknown[] = Object.entries(fields).map(([key, field]) => fieldMistake(table, key, field));
  const markers = mapping.published ? markersOf(mapping) : [];
  const taken = Object.values(fields).flatMap(columnsOf);
  for (const [index, marker] of markers.entries()) {
    if (taken.includes(marker.column)) mistakes.push(`"${marker.column}" is a marker, so it can have no other part`);
    taken.push(marker.column);
    mistakes.push(markerMistake(columnOf(table, marker.column), marker, index === 0));
  }
  refuse(
    table,
    mistakes.filter((mistake) => typeof mistake === 'string'),
  );
}

function markerMistake(column: Column | undefined, marker: Marker, decides: boolean): string | false {
  const { pending, value } = marker;
  const name = `"${marker.column}"`;
  if (marker.column === OWN_MARKER) return `for the relay's own marker ${name}, leave "published" out`;
  if (!column) return `published names ${name}, which is not a column`;
  if (column.filledBy === 'expression') return `${name} is generated, so the relay cannot set it`;
  if (STATUS_TYPES.test(column.type)) {
    if (value === undefined || (decides && !pending)) return `the status ${name} needs "pending" values and a "value"`;
    return Boolean(pending?.map(String).includes(String(value))) && `${value} cannot mean both pending and published`;
  }
  if (column.type !== 'bool' && !TIME_TYPES.test(column.type)) {
    return `a marker is a timestamp, a boolean or a status, and ${name} is ${column.declared}`;
  }
  if (pending || value !== undefined) return `${name} is ${column.declared}, so it takes no "pending" or "value"`;
  return (
    decides &&
    column.type !== 'bool' &&
    filledOnInsert(column) &&
    `${name} is filled on insert, so no row would be pending`
  );
}

/** Throws unless the table accepts the mapping's status values. A mark that fails would resend its event for ever. */
export async function checkStatusValues(scan: Scan, table: Table, oid: number, mapping: Mapping): Promise<void> {
  const mistakes: string[] = [];
  for (const { column, pending = [], value } of markersOf(mapping)) {
    if (value === undefined) continue;
    const checks = await scan(
      (tx) => tx<{ test: string }[]>`
      select pg_get_expr(conbin, conrelid) as test from pg_constraint join pg_attribute on attrelid = conrelid
      where conrelid = ${oid} and contype = 'c' and attname = ${column} and conkey = array[attnum]`,
    );
    const { declared, type } = columnOf(table, column) as Column;
    for (const status of [...pending, value].filter((status) => status !== null)) {
      // A cast cuts text that is too long, where an update would fail.
      const whole = type === 'varchar' || type === 'bpchar' ? [`${identifier(column)}::text = ${literal(status)}`] : [];
      const tests = [
        `${identifier(column)} is not null`,
        ...whole,
        ...checks.map(({ test }) => `(${test}) is not false`),
      ];
      const row = `select ${literal(status)}::${declared} as ${identifier(column)}`;
      const refusal = await scan((tx) => tx.unsafe(`select from (${row}) candidate where ${tests.join(' and ')}`)).then(
        ({ count }) => count === 0 && 'it is too long, or fails a CHECK constraint',
        // Classes 22 and 23 are about the value.
        (error) => (/^2[23]/.test(codeOf(error) ?? '') ? messageOf(error) : Promise.reject(error)),
      );
      if (refusal) mistakes.push(`"${column}" cannot hold ${JSON.stringify(status)}: ${refusal}`);
    }
  }
  refuse(table, mistakes);
}
