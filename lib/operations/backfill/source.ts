import { captureOf, findSource } from '../../capture/state.ts';
import { OutboxError } from '../../errors.ts';
import { type FoundTable, findTable, joinTableName } from '../../postgres/catalogue.ts';
import type { Sql } from '../../postgres/connect.ts';
import { identifier } from '../../postgres/quote.ts';
import type { Outbox } from '../../store/outbox.ts';
import { MappedTable } from '../../table/mapped-table.ts';
import { readCleanedBefore } from '../published.ts';
import { someOf } from '../wording.ts';

const SAMPLE_ROWS = 10_000;

/** The table that the service writes events to. Under log capture only that one has them in commit order. */
export async function writtenTableOf(outbox: Outbox): Promise<MappedTable> {
  const capture = await captureOf(outbox);
  return capture ? new MappedTable(await findSource(outbox.sql, capture), capture.mappings[0].mapping) : outbox.layout;
}

export async function findBusinessTable(sql: Sql, name: string, written: MappedTable): Promise<FoundTable> {
  const table = await findTable(sql, name);
  if (!table) {
    const remedy = 'Check --from ([schema.]name, case kept). It cannot be a view.';
    throw new OutboxError('TABLE_MISSING', `The database has no table "${name}".`, remedy);
  }
  if (identifier(table.schema, table.name) === written.relation) {
    throw new OutboxError('BAD_SETTING', '--from names the outbox itself.', 'To send its events again, use replay.');
  }
  if (table.primaryKey.length > 0) return table;
  const problem = `${joinTableName(table)} has no primary key, by which a backfill keeps its place.`;
  throw new OutboxError('BAD_SETTING', problem, 'Add one.');
}

/** Order holds only within an aggregate, so the id must be the one that the service gives its own events. */
export function defaultAggregateId(table: FoundTable): string {
  const [key, another] = table.primaryKey;
  if (another === undefined) return identifier(key as string);
  const problem = `The primary key of ${joinTableName(table)} has several columns.`;
  throw new OutboxError(
    'BAD_SETTING',
    problem,
    "Give --aggregate-id, with SQL for the id that the service's events have.",
  );
}

/** The same goes for the type. It is guessed only where one is named like the table, or the service uses none. */
export async function defaultAggregateType(outbox: Outbox, table: FoundTable): Promise<string | undefined> {
  const { layout } = outbox;
  const { aggregateType, published } = layout.mapping;
  if (typeof aggregateType !== 'string') return undefined;
  const type = layout.row('t').text(aggregateType);
  const [{ types, empty }] = (await outbox.query(
    `select coalesce(json_agg(distinct type), '[]') as types, not exists (select from ${layout.relation}) as empty
    from (select ${type} as type from ${layout.relation} t where ${type} is not null limit ${SAMPLE_ROWS}) sample`,
  )) as [{ types: string[]; empty: boolean }];
  const stem = (name: string): string => name.toLowerCase().replace(/[_ -]|s$/g, '');
  const alike = types.filter((type) => stem(type) === stem(table.name));
  // The service has written events, and none is left to tell by.
  const emptied = empty && (published === 'delete' || (await readCleanedBefore(outbox)) !== null);
  if (alike.length === 1 || (types.length === 0 && !emptied)) return alike[0];
  const found = emptied ? 'are gone, with their aggregate types' : `have the aggregate types ${someOf(types)}`;
  throw new OutboxError(
    'BAD_SETTING',
    `The outbox's events ${found}, and order holds only within a type.`,
    `Give the one that the service uses for ${table.name} with --aggregate-type, or add --no-aggregate-type.`,
  );
}
