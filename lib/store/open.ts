import { OutboxError } from '../errors.ts';
import { type FoundTable, findTables, joinTableName, listTables } from '../postgres/catalogue.ts';
import type { Sql } from '../postgres/connect.ts';
import { explainDatabaseError } from '../postgres/explain.ts';
import { findOutboxTable } from '../table/captured.ts';
import { Layout } from '../table/layout.ts';
import { isPattern } from '../table/pattern.ts';
import { Outbox } from './outbox.ts';
import { findRegistrations, laterVersion, outboxMissing, type Registration, SCHEMA_VERSION } from './registry.ts';

export interface Matches {
  readonly outboxes: readonly Outbox[];
  /** The tables that match but cannot be relayed until they are migrated. */
  readonly unmigrated: readonly { readonly table: string; readonly error: OutboxError }[];
}

/** Opens the outbox that `table` names, or all that match if it is a pattern. Throws if a named one cannot be opened. */
export async function findOutboxes(sql: Sql, table: string): Promise<Matches> {
  if (!isPattern(table)) return { outboxes: [await openOutbox(sql, table)], unmigrated: [] };
  try {
    return await open(sql, await findTables(sql, table), joinTableName);
  } catch (error) {
    throw explainDatabaseError(error);
  }
}

/** Text that changes when a table starts or ceases to match a pattern, or is renamed, migrated, bound or uninstalled. */
export async function summariseMatches(sql: Sql, pattern: string): Promise<string> {
  try {
    const tables = await listTables(sql, pattern);
    const registrations = [...(await findRegistrations(sql, tables))];
    const states = registrations.map(([oid, each]) => [oid, each.number, each.version, each.commitOrder, each.source]);
    return JSON.stringify([tables, states.sort()]);
  } catch (error) {
    throw explainDatabaseError(error);
  }
}

export async function openOutbox(sql: Sql, name: string): Promise<Outbox> {
  if (isPattern(name)) {
    const remedy = 'Name one table with --table. If its name really holds a *, put the name in double quotes.';
    throw new OutboxError('BAD_SETTING', `This works on one outbox at a time, and ${name} is a pattern.`, remedy);
  }
  try {
    const table = await findOutboxTable(sql, name);
    if (!table) throw await outboxMissing(sql, name);
    const { outboxes, unmigrated } = await open(sql, [table], () => name);
    if (outboxes[0]) return outboxes[0];
    throw unmigrated[0]?.error;
  } catch (error) {
    throw explainDatabaseError(error);
  }
}

async function open(sql: Sql, tables: readonly FoundTable[], nameOf: (table: FoundTable) => string): Promise<Matches> {
  const registrations = await findRegistrations(sql, tables);
  const [{ level }] = await sql<[{ level: string }]>`select current_setting('transaction_isolation') as level`;
  const uids = await readUids(sql, [...registrations.values()]);
  const matches = { outboxes: [] as Outbox[], unmigrated: [] as Matches['unmigrated'][number][] };
  for (const table of tables) {
    const { number = 0, mapping, version = 0 } = registrations.get(table.oid) ?? {};
    const uid = uids.get(number);
    if (mapping && uid) {
      matches.outboxes.push(new Outbox(sql, new Layout(number, table, mapping), level === 'read committed', uid));
      continue;
    }
    const name = nameOf(table);
    const problem = `The table "${name}" ${version ? 'is not ready for this release of' : 'has not been set up for'} the relay.`;
    const error =
      laterVersion(name, version) ??
      new OutboxError('NOT_MIGRATED', problem, `Run "outbox-relay migrate --table ${name}".`);
    matches.unmigrated.push({ table: name, error });
  }
  return matches;
}

/** By number, for the outboxes at this release's version. The registry of an earlier one lacks the column. */
async function readUids(sql: Sql, registrations: readonly Registration[]): Promise<Map<number, string>> {
  const numbers = registrations.flatMap(({ number, version }) => (version === SCHEMA_VERSION ? number : []));
  if (numbers.length === 0) return new Map();
  const rows = await sql<{ number: number; uid: string }[]>`
    select number, uid || current_database() as uid from outbox_relay.outboxes
    where number = any(${`{${numbers}}`}::text::int[])`;
  return new Map(rows.map(({ number, uid }) => [number, uid]));
}
