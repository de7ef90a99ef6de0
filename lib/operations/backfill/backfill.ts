import { codeOf } from '../../errors.ts';
import type { Entry } from '../../store/journal.ts';
import { sleep } from '../../waiting.ts';
import { recordAlone } from '../changes/change.ts';
import { type Backfill, keyText, type Progress, readProgress, SETTINGS } from './plan.ts';
import type { Key } from './statements.ts';

const AIM_MS = 10;
const MAX_ROWS = 2000;
/** Rows are held while the second statement is planned, which for many partitions takes longer than running it. */
const PLANS = { ...SETTINGS, enable_seqscan: 'off', plan_cache_mode: 'force_generic_plan' };
/** A batch is two statements and a commit, and writers wait for it 50 ms at most. */
const BRIEF = { ...PLANS, statement_timeout: '20ms' };
/** A row that is taken alone may be waited for, and may be large, since no other is held meanwhile. */
const ALONE = { ...PLANS, lock_timeout: '1s' };
const TIMED_OUT = '57014';
/** A lock that was not granted, a deadlock, or a row that has moved to another partition. */
const CONTENDED = ['55P03', '40P01', '40001'];

export interface BackfillOptions {
  readonly reason?: string;
  /** Events a second. */
  readonly maxRate?: number;
  readonly signal?: AbortSignal;
  /** `waitsFor` is a row that another transaction holds. */
  readonly onProgress?: (events: number, waitsFor?: Key) => void;
}

interface Batch {
  /** How many of the keys it dealt with, from the first. */
  readonly rows: number;
  readonly events: number;
  readonly at: string;
  readonly ms: number;
}

/** Writes an event for each row, in key order. Each batch commits with its entry in the journal, which keeps the place. */
export async function runBackfill(backfill: Backfill, options: BackfillOptions = {}): Promise<Progress> {
  const { outbox, selection, statements, rows } = backfill;
  const { reason, maxRate = Number.POSITIVE_INFINITY, signal, onProgress } = options;
  let { progress } = backfill;
  // Nobody was asked, so a row that has appeared since the count must not go out.
  if (rows === 0) return { ...progress, done: true };
  const entry: Entry = { change: progress.change, operation: 'backfill', reason, selection, state: { rows } };

  async function emit(keys: readonly Key[]): Promise<Batch | undefined> {
    const alone = keys.length === 1;
    const parameters = [JSON.stringify(keys), JSON.stringify(entry), progress.at];
    const how = { settings: alone ? ALONE : BRIEF, first: statements.lock(alone), prepare: true };
    try {
      return (await outbox.query<Batch>(statements.emit, parameters, how))[0];
    } catch (error) {
      const code = codeOf(error) ?? '';
      if (!CONTENDED.includes(code) && (alone || code !== TIMED_OUT)) throw error;
      if (alone) onProgress?.(progress.events, keys[0]);
      return undefined;
    }
  }

  for (let size = 1; !progress.done && !signal?.aborted; ) {
    const started = performance.now();
    // With sorting off, each pick goes on along the primary key instead of reading the table again.
    const picked = await outbox.query<{ key: Key }>(statements.pick(progress.after), [keyText(progress.after), size], {
      settings: { ...SETTINGS, enable_sort: 'off' },
    });
    const keys = picked.map(({ key }) => key);
    if (keys.length === 0) {
      await recordAlone(outbox, { ...entry, state: { rows: progress.events, done: true } }, 0);
      return { ...progress, done: true };
    }
    const batch = await emit(keys);
    if (!batch) {
      size = 1;
      progress = (await readProgress(outbox, { change: entry.change })) ?? progress;
      continue;
    }
    progress = { ...progress, events: progress.events + batch.events, after: keys[batch.rows - 1], at: batch.at };
    onProgress?.(progress.events);
    size = Math.ceil(Math.min(batch.rows * 4, (batch.rows * AIM_MS) / batch.ms + 1, MAX_ROWS, maxRate));
    const restMs = (batch.events * 1000) / maxRate - (performance.now() - started);
    if (restMs > 0) await sleep(restMs, signal);
  }
  return progress;
}
