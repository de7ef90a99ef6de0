import { OutboxError } from '../errors.ts';
import type { Queryable } from './connect.ts';
import { identifier } from './quote.ts';
import { sqlFile } from './sql-file.ts';

const tables = sqlFile<'signature' | 'condition'>(import.meta.url, 'tables.sql');

export interface Column {
  readonly name: string;
  /** The short name of the type, or of a domain's base type: `timestamptz`, `int4`, `jsonb`; or `enum`. */
  readonly type: string;
  readonly nullable: boolean;
  /** The type as it is written in SQL: `character varying(64)`. */
  readonly declared: string;
  /** For a domain over an enum, that enum: PostgreSQL compares and hashes such a value only after a cast. */
  readonly castTo?: string | null;
  /** An enum's values. */
  readonly labels?: readonly string[] | null;
  /** What fills the column when an insert leaves it out. */
  readonly filledBy: 'sequence' | 'default' | 'expression' | null;
}

export interface TableName {
  readonly schema: string;
  readonly name: string;
}

/** A foreign key from the table that is named to the outbox. */
interface Reference extends TableName {
  readonly columns: readonly { readonly from: string; readonly to: string }[];
}

export interface Table extends TableName {
  readonly columns: readonly Column[];
  readonly primaryKey: readonly string[];
  /** Columns that an index keeps unique on their own. */
  readonly unique: readonly string[];
  readonly partitioned: boolean;
  readonly references: readonly Reference[];
  /** The database's encoding. @default 'UTF8' */
  readonly encoding?: string;
  /** The value of `signatureOf` when the table was read. */
  readonly signature?: string;
}

/** Splits `[schema.]name`. Case is kept and nothing needs quoting, but a part may be quoted as in SQL. */
export function splitTableName(text: string): { schema: string | null; name: string } {
  const [schema, name] = nameParts(text);
  return { schema: schema === undefined ? null : unquoted(schema), name: unquoted(name) };
}

/** The parts of `[schema.]name` as they were written, with their quotes. */
export function nameParts(text: string): [schema: string | undefined, name: string] {
  const [, schema, name = text] = /^(?!"(?:[^"]|"")+"$)("(?:[^"]|"")+"|[^.]*)\.(.*)$/s.exec(text) ?? [];
  return [schema, name];
}

const unquoted = (part: string): string => /^"((?:[^"]|"")+)"$/.exec(part)?.[1]?.replaceAll('""', '"') ?? part;

/** A quoted part is literal, so that a table whose name holds a `*` can still be named. */
export const hasWildcard = (part = ''): boolean => part === unquoted(part) && part.includes('*');

/** A regular expression for one part of a name, in the syntax that PostgreSQL and JavaScript share. */
export function partPattern(part: string): string {
  const pieces = hasWildcard(part) ? part.split(/\*+/) : [unquoted(part)];
  return `^${pieces.map((piece) => piece.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('.*')}$`;
}

/** What `splitTableName` reads back, quoted only where it must be. */
export function joinTableName({ schema, name }: TableName): string {
  return [schema, name].map((part) => (/^"|[.*]/.test(part) ? identifier(part) : part)).join('.');
}

/** Where `[schema.]name` would be created. */
export async function placeFor(sql: Queryable, text: string): Promise<TableName> {
  const { schema, name } = splitTableName(text);
  const [{ home }] = await sql<[{ home: string | null }]>`select coalesce(${schema}::text, current_schema()) as home`;
  if (home !== null) return { schema: home, name };
  const problem = `This role can use no schema on its search path, so "${name}" can be neither found nor created.`;
  throw new OutboxError('SCHEMA_MISSING', problem, 'Name the schema in --table, and grant the role usage on it.');
}

export function columnOf({ columns }: Table, wanted: string): Column | undefined {
  return columns.find(({ name }) => name === wanted);
}

export const filledOnInsert = ({ nullable, filledBy }: Column): boolean => !nullable || filledBy !== null;

/** `detail` ends the sentence that says so. */
export function tableMissing(name: string, detail: string): OutboxError {
  const problem = `The database has no table "${name}"${detail}.`;
  return new OutboxError('TABLE_MISSING', problem, 'Check --table ([schema.]name, case kept).');
}

/**
 * An SQL expression over a table's oid. It changes with the table's name, or any column's name, type or nullability.
 * Databases hold a copy as `signature_of`, which all releases share, so a new expression needs a new function.
 */
export function signatureOf(oid: string): string {
  return `(select md5(pg_identify_object_as_address('pg_class'::regclass, ${oid}, 0)::text
      || string_agg(row(a.attname, a.atttypid, a.atttypmod, a.attnotnull)::text, '' order by a.attnum))
    from pg_attribute a where a.attrelid = ${oid} and a.attnum > 0 and not a.attisdropped)`;
}

/** A table that exists. */
export interface FoundTable extends Table {
  readonly oid: number;
  readonly signature: string;
}

/** Takes no lock on the tables. `condition` knows each as `c`, and its schema as `n`. */
function describeTables(sql: Queryable, condition: string, parameters: (string | null)[]): Promise<FoundTable[]> {
  return sql.unsafe<FoundTable[]>(tables({ signature: signatureOf('c.oid'), condition }), parameters, {
    prepare: true,
  });
}

/** As a join, this could go through every tenant's table of that name. */
const SCHEMA_OID = 'select oid from pg_namespace where nspname = $2';

export async function findTable(sql: Queryable, text: string): Promise<FoundTable | undefined> {
  const { schema, name } = splitTableName(text);
  const found =
    schema === null
      ? describeTables(sql, 'c.relname = $1 and pg_table_is_visible(c.oid)', [name])
      : describeTables(sql, `c.relname = $1 and c.relnamespace = (${SCHEMA_OID})`, [name, schema]);
  return (await found)[0];
}

/** No pattern matches a partition, a system table or one of ours. */
const MATCHING = `from pg_class c join pg_namespace n on n.oid = c.relnamespace
  where c.relkind in ('r', 'p') and c.relname ~ $1 and coalesce(n.nspname ~ $2, pg_table_is_visible(c.oid))
    and not c.relispartition and n.nspname !~ '^(pg_|information_schema$|outbox_relay$)'`;

function matchParameters(pattern: string): (string | null)[] {
  const [schema, name] = nameParts(pattern);
  return [partPattern(name), schema === undefined ? null : partPattern(schema)];
}

/** The tables that match a pattern, at a fraction of the cost of describing them. */
export function listTables(sql: Queryable, pattern: string): Promise<(TableName & { oid: number })[]> {
  return sql.unsafe(
    `select c.oid, n.nspname as schema, c.relname as name ${MATCHING} order by 2, 3`,
    matchParameters(pattern),
  );
}

export function findTables(sql: Queryable, pattern: string): Promise<FoundTable[]> {
  // The planner takes any array for a short one. Expecting hundreds of tables, it would spend seconds on JIT compilation.
  return describeTables(sql, `c.oid = any(array(select c.oid ${MATCHING}))`, matchParameters(pattern));
}
