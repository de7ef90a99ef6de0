import { codeOf, messageOf, OutboxError } from '../errors.ts';
import { joinTableName, listTables } from '../postgres/catalogue.ts';
import { connectAlongside, disconnect, prepareIfDirect, type Sql } from '../postgres/connect.ts';
import { explainDatabaseError } from '../postgres/explain.ts';
import type { MigrationTarget } from './apply/locks.ts';
import { removeLeftovers } from './leftovers.ts';

/** What became of one of the tables that a pattern matches. */
export type TableResult<Outcome extends string> = { readonly table: string } & (
  | { readonly outcome: Outcome; readonly error?: undefined }
  | { readonly outcome: 'failed'; readonly error: unknown }
);

/**
 * Works on each table that matches, so that one which fails stops no other. First removes what dropped ones left. `work`
 * gets a connection that prepares its statements, because the catalogue's queries take longer to plan than to run.
 */
export async function forEachMatch<Outcome extends string>(
  pool: Sql,
  options: MigrationTarget,
  work: (sql: Sql, table: string, oid: number) => Promise<Outcome>,
): Promise<TableResult<Outcome>[]> {
  const sql = connectAlongside(pool, {}, { timeoutSeconds: pool.options.query_timeout ?? 0 });
  const results: TableResult<Outcome>[] = [];
  try {
    await prepareIfDirect(sql);
    await removeLeftovers(sql, options);
    for (const found of await listTables(sql, options.table)) {
      const table = joinTableName(found);
      try {
        results.push({ table, outcome: await work(sql, table, found.oid) });
      } catch (error) {
        results.push({ table, outcome: 'failed', error: explainDatabaseError(error) });
      }
    }
    return results;
  } catch (error) {
    throw explainDatabaseError(error);
  } finally {
    await disconnect(sql);
  }
}

/** Throws the first failure's code, and names every table that failed. */
export function assertNoneFailed(results: readonly TableResult<string>[]): void {
  const failures = results.filter(({ outcome }) => outcome === 'failed');
  const [first] = failures;
  if (!first) return;
  const { table, error } = first;
  const names = failures.slice(0, 10).map((failure) => failure.table);
  const known = error instanceof OutboxError ? error : { problem: messageOf(error), remedy: 'Then run this again.' };
  throw new OutboxError(
    codeOf(error) ?? 'UNSAFE_TABLE',
    `${failures.length} of ${results.length} tables failed (${names.join(', ')}), and the others are done. ${table}: ${known.problem}`,
    known.remedy,
    { cause: error },
  );
}
