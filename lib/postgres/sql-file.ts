import { readFileSync } from 'node:fs';

/** Gives a file's SQL with each `{{name}}` filled in. Values are SQL: users' text must be quoted first, or be a parameter. */
export interface SqlTemplate<Name extends string> {
  (...values: Values<Name>): string;
  /** With its placeholders. */
  readonly source: string;
}

type Values<Name extends string> = [Name] extends [never] ? [] : [Readonly<Record<Name, string | number>>];

/** The SQL file `name` beside the module `importer`. The build replaces each call with `sqlTemplate` of the file's text. */
export function sqlFile<Name extends string = never>(importer: string, name: `${string}.sql`): SqlTemplate<Name> {
  return sqlTemplate(readFileSync(new URL(name, importer), 'utf8'));
}

export function sqlTemplate<Name extends string = never>(text: string): SqlTemplate<Name> {
  // The same on every machine, whatever line endings git has checked out.
  const source = text.replaceAll('\r\n', '\n').trim();
  const fill = (...[values]: Values<Name>): string =>
    source.replace(/\{\{(\w+)\}\}/g, (placeholder, name: Name) => {
      const value = values?.[name];
      if (value === undefined) throw new Error(`No value was given for ${placeholder}.`);
      return String(value);
    });
  return Object.assign(fill, { source });
}
