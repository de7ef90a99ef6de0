import type { Column, Table, TableName } from '../postgres/catalogue.ts';
import { identifier } from '../postgres/quote.ts';

/** Leaves room in each page for a second, somewhat longer version of each row, so that a lease is a HOT update. */
export const FILLFACTOR = 'fillfactor = 45';

const DEFAULTS: Readonly<Record<string, string>> = {
  id: 'default gen_random_uuid()',
  number: 'generated always as identity',
  created_at: 'default now()',
};

export function column(name: string, type: string, nullable: boolean): Column {
  return { name, type, declared: type, nullable, filledBy: name in DEFAULTS ? 'default' : null };
}

export function defaultTable(name: TableName): Table {
  const columns = [
    column('id', 'uuid', false),
    column('aggregate_type', 'text', true),
    column('aggregate_id', 'text', true),
    column('event_type', 'text', false),
    column('payload', 'jsonb', false),
    column('headers', 'jsonb', true),
    column('created_at', 'timestamptz', false),
    column('published_at', 'timestamptz', true),
  ];
  return { ...name, columns, primaryKey: ['id'], unique: ['id'], partitioned: false, references: [] };
}

/** `more` are the definitions of further columns. */
export function createDefaultTable({ schema, name, columns, primaryKey }: Table, more: readonly string[] = []): string {
  const own = columns.map(({ name, type, nullable }) =>
    [name, type, !nullable && 'not null', DEFAULTS[name], name === primaryKey[0] && 'primary key']
      .filter(Boolean)
      .join(' '),
  );
  const lines = [...own, ...more].map((line) => `  ${line}`);
  // By default vacuum waits for a fifth of the table, history included, while the relay wades through the dead entries.
  return `create table ${identifier(schema, name)} (\n${lines.join(',\n')})
with (${FILLFACTOR}, autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000,
  vacuum_index_cleanup = on, vacuum_truncate = off)`;
}
