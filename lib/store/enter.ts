import { sqlFile } from '../postgres/sql-file.ts';
import type { RowVersion } from '../relay/store.ts';
import { isolating, refusal } from './row-faults.ts';
import { type StatementRunner, versionsOf } from './runner.ts';
import { Statement } from './statement.ts';

const enterRows = new Statement(sqlFile(import.meta.url, 'sql/enter.sql'));

/** Makes rows into new events, with an entry in the log. Returns those that it could not write, each with the reason. */
export async function enter<Row extends RowVersion>(
  runner: StatementRunner,
  rows: readonly Row[],
): Promise<Map<Row, string>> {
  const missed = new Map<Row, string>();
  const write = async (some: readonly Row[]): Promise<void> => {
    const written = new Set((await runner.run<{ n: number }>(enterRows, versionsOf(some))).map(({ n }) => n));
    for (const [index, row] of some.entries()) {
      if (!written.has(index + 1)) missed.set(row, 'another transaction holds a lock on a row that is due');
    }
  };
  const giveUp = async (row: Row, error: unknown): Promise<void> => {
    missed.set(row, refusal(error));
  };
  if (rows.length > 0) await isolating(rows, write, giveUp);
  return missed;
}
