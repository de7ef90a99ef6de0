import type { Sql } from '../postgres/connect.ts';
import { type SqlTemplate, sqlFile, sqlTemplate } from '../postgres/sql-file.ts';

/** The type `unknown`. Naming a type spares the driver a round trip to ask for it, and this one leaves it to the server. */
const UNKNOWN_OID = 705;

type Value = string | number | bigint | boolean | null | undefined;
export type Arguments = Readonly<Record<string, Value>>;

/** An array as PostgreSQL reads it. */
export const array = (values: readonly Value[]): string =>
  `{${values.map((value) => (value === null || value === undefined ? 'null' : `"${String(value).replace(/["\\]/g, '\\$&')}"`))}}`;

/** The same, but quicker, for numbers and tokens, which need no quoting. */
export const plainArray = (values: readonly NonNullable<Value>[]): string => `{${values.join()}}`;

/** Subqueries that several statements share, each by the placeholder that stands for it. */
const SUBQUERIES: Readonly<Record<string, string>> = {
  state: sqlFile<string>(import.meta.url, 'sql/state.sql').source,
  event: sqlFile<string>(import.meta.url, 'sql/event.sql').source,
  free: sqlFile<string>(import.meta.url, 'sql/free.sql').source,
  notSkipped: '(cardinality($skipped::bigint[]) = 0 or {{key}} not in (select unnest($skipped::bigint[])))',
};

/** An SQL file whose `$name`s are parameters, and whose `{{name}}`s are expressions over an outbox's table. */
export class Statement {
  readonly text: SqlTemplate<string>;
  private readonly names: string[] = [];

  constructor({ source }: Pick<SqlTemplate<never>, 'source'>) {
    // The parameters are numbered first, because a column's name may look like one.
    const numbered = source
      .replace(/\{\{(\w+)\}\}/g, (placeholder, name: string) => SUBQUERIES[name] ?? placeholder)
      .replace(/ *--.*\n/g, '')
      .replace(/\$([a-z]\w*)/g, (_, name: string) => `$${this.names.indexOf(name) + 1 || this.names.push(name)}`);
    this.text = sqlTemplate(numbered);
  }

  parameters(sql: Sql, values: Arguments): unknown[] {
    return this.names.map((name) => {
      if (!(name in values)) throw new Error(`No value was given for $${name}.`);
      return sql.typed(values[name]?.toString() ?? null, UNKNOWN_OID);
    });
  }
}
