import { milliseconds } from '../../duration.ts';
import { OutboxError } from '../../errors.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { explainTable, runSql, selectText } from '../../producer/transaction.ts';
import { type Pool, readCommitted } from '../pools/pool.ts';
import { DEFAULT_INBOX, inboxTables, SAGA_ENDED } from './tables.ts';

/**
 * A duplicate can come from a replay of the outbox (7 days), then wait on the bus (1 day), in a queue, in its dead-letter
 * queue and in the queue again (14 days each): 50 days in all.
 */
export const DEFAULT_INBOX_RETENTION = '60d';
const BATCH = 1000;
/** A planner that expects few old rows would read and sort all of them for every batch. */
const FOLLOW_THE_INDEX =
  "select set_config('enable_sort', 'off', true) || set_config('enable_seqscan', 'off', true) as result";

const pruneSql = sqlFile<'relation' | 'time' | 'condition' | 'batch'>(import.meta.url, 'prune.sql');

/** Read by `prunedUntil`. A row that never expires, since a table of its own would need a further grant. */
const markPruned = (
  sequences: string,
): string => `insert into ${sequences} as mark (consumer, aggregate, sequence, processed_at)
  values ('', '', extract(epoch from $1::text::timestamptz), '9999-01-01Z')
  on conflict (consumer, aggregate) do update set sequence = greatest(mark.sequence, excluded.sequence)`;

export interface PruneOptions {
  /** @default 'inbox' */
  readonly table?: string;
  /** A duration, or `forever`. An event that comes again after this long is applied again. @default '60d' */
  readonly retention?: string;
  /** Ends the work after the batch under way. */
  readonly signal?: AbortSignal;
}

export interface PruneResult {
  readonly deleted: number;
  /** False if `signal` ended the work first. */
  readonly finished: boolean;
}

/** Deletes records of events, and sagas that have ended, once they are past retention. Each batch commits alone. */
export async function pruneInbox(sql: Pool, options: PruneOptions = {}): Promise<PruneResult> {
  const { table = DEFAULT_INBOX, retention = DEFAULT_INBOX_RETENTION, signal } = options;
  let deleted = 0;
  if (retention === 'forever') return { deleted, finished: true };
  const retentionMs = milliseconds(retention);
  if (Number.isNaN(retentionMs)) {
    const remedy = 'Use a duration with a unit (s, m, h or d), such as 60d, or "forever".';
    throw new OutboxError('BAD_SETTING', `The retention ${JSON.stringify(retention)} cannot be read.`, remedy);
  }

  const { events, sequences, sagas } = inboxTables(table);
  const targets = [
    { relation: events, time: 'processed_at', condition: 'true' },
    { relation: sequences, time: 'processed_at', condition: 'true' },
    { relation: sagas, time: 'updated_at', condition: SAGA_ENDED },
  ];
  for (const target of targets) {
    const statement = pruneSql({ ...target, batch: BATCH });
    let batch = { count: BATCH, reached: '-infinity' };
    while (batch.count === BATCH) {
      if (signal?.aborted) return { deleted, finished: false };
      batch = await readCommitted(sql, async (tx) => {
        await runSql(tx, FOLLOW_THE_INDEX, []);
        const gone = JSON.parse((await selectText(tx, statement, [batch.reached, `${retentionMs} ms`])) as string);
        if (target.relation === events && gone.count > 0) await runSql(tx, markPruned(sequences), [gone.reached]);
        return gone;
      }).catch((error) => {
        throw explainTable(error, table, 'inbox');
      });
      deleted += batch.count;
    }
  }
  return { deleted, finished: true };
}
