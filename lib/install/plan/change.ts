import { PREPARED, type Queryable } from '../../postgres/connect.ts';
import { dollarQuoted, literal, script } from '../../postgres/quote.ts';

/** One difference between how an outbox, a capture or an inbox is and how it should be. */
export interface Change {
  /** Completes "migrate has to ...". */
  readonly purpose: string;
  readonly statements: readonly string[];
  /** Needs the table to itself for a moment. */
  readonly locks?: boolean;
}

/** No change, if no statement is needed. */
export function change(purpose: string, statements: readonly (string | false | undefined)[], locks = false): Change[] {
  const needed = statements.filter((statement) => typeof statement === 'string');
  return needed.length ? [{ purpose, statements: needed, locks }] : [];
}

/**
 * The change that creates a table or a function in today's form, or upgrades an earlier form. The catalogue says whether
 * it is due, because a version row is lost from a schema-only dump. PL/pgSQL must accept its statements.
 */
export interface SchemaObject extends Change {
  /** An SQL condition that holds if the change is not needed. */
  readonly exists: string;
  /** Left out if dropping an earlier object takes this one with it. */
  readonly drop?: string;
}

/** With no schema, a name is looked for on the search path. */
interface Name {
  readonly schema: string | null;
  readonly name: string;
}

// These read the catalogue's tables: to_regclass needs USAGE, and its cache can predate a racing migration's commit.
export const inSchema = (schema: string | null): string =>
  `nspname = ${schema === null ? 'any(current_schemas(false))' : literal(schema)}`;

/** For a table, index or sequence. `condition` knows it as `c`. */
export function relationExists({ schema, name }: Name, condition?: string): string {
  return `exists (select from pg_class c join pg_namespace n on n.oid = relnamespace
  where ${inSchema(schema)} and relname = ${literal(name)}${condition ? `\n    and ${condition}` : ''})`;
}

/** The condition of an upgrade: the table has `column`, or is yet to be created with it. */
export function isUpToDate(table: Name, column: string): string {
  const lacksColumn = `not exists (select from pg_attribute where attrelid = c.oid and attname = ${literal(column)})`;
  return `not ${relationExists(table, lacksColumn)}`;
}

/** The objects that the database lacks, in their order. It takes no lock. `select` returns a query's one value. */
export async function missingBy(
  select: (query: string) => Promise<string | undefined>,
  objects: readonly SchemaObject[],
): Promise<SchemaObject[]> {
  const found = await select(`select concat(${objects.map(({ exists }) => `(${exists})::int`).join(', ')}) as result`);
  return objects.filter((_, index) => found?.[index] !== '1');
}

export function missingObjects(sql: Queryable, objects: readonly SchemaObject[]): Promise<SchemaObject[]> {
  return missingBy(async (query) => (await sql.unsafe(query, [], PREPARED).values())[0]?.[0], objects);
}

/** One statement, which any driver can send, and which does nothing if the object is there. */
export function createIfMissing({ exists, statements }: SchemaObject): string {
  const body = statements.map((statement) => script([statement])).join('\n');
  return `do ${dollarQuoted(` begin\nif ${exists} then return; end if;\n\n${body}end `)}`;
}

export function dropStatements(objects: readonly SchemaObject[]): string[] {
  return objects.flatMap(({ drop }) => drop ?? []).reverse();
}
