import { codeOf } from '../../errors.ts';
import type { Backlog } from '../plan/backlog.ts';
import { inTransaction, runAll } from './locks.ts';
import type { LongRunning } from './long-running.ts';

const REPORT_EVERY_MS = 5000;
const UNDEFINED_TABLE = '42P01';

/** Gives the rows that were pending before adoption their order, a short transaction at a time. */
export async function numberBacklog(slow: LongRunning, backlog: Backlog): Promise<void> {
  try {
    for (let round = 0; round < backlog.rounds; round += 1) {
      await slow.scan((tx) => runAll(tx, backlog.list));
      await numberListed(slow, backlog);
    }
  } catch (error) {
    // A racing migration has finished, and dropped the work table.
    if (codeOf(error) !== UNDEFINED_TABLE) throw error;
  }
}

async function numberListed({ sql, options }: LongRunning, backlog: Backlog): Promise<void> {
  const { table, signal, onProgress } = options;
  let reportedAt = Date.now();
  for (;;) {
    signal?.throwIfAborted();
    const [{ remaining }] = await inTransaction(sql, table, backlog.batch, (tx) =>
      tx.unsafe<[{ remaining: number }]>(`select ${backlog.remaining}::float8 as remaining`),
    );
    if (remaining === 0) return;
    if (Date.now() - reportedAt < REPORT_EVERY_MS) continue;
    reportedAt = Date.now();
    onProgress?.(`${remaining} pending rows are left to number.`);
  }
}
