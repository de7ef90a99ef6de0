import { milliseconds } from '../../duration.ts';
import type { Outbox } from '../../store/outbox.ts';
import { sleep } from '../../waiting.ts';
import type { Archive } from '../archive.ts';
import { archiveBatch } from './archive.ts';
import { type ExpiredRange, type ExpiredRow, purge, raiseCleanedBefore, readExpired } from './queries.ts';

const DEFAULT_RETENTION = '7d';

/** A table that had no published marker may be the service's event store, and its only history. */
export const hadNoMarker = ({ layout }: Outbox): boolean => layout.mapping.published === undefined;

export interface CleanupOptions {
  /** A duration, or `forever`. Only a stated one applies to history that may be the service's own. */
  readonly retention?: string;
  /** Rows are deleted only once they are safely stored here. */
  readonly archive?: Archive;
  /** Called with the running total after each batch. */
  readonly onDeleted?: (deleted: number) => void;
  readonly signal?: AbortSignal;
}

export interface CleanupResult {
  readonly deleted: number;
  /** False if `signal` ended the work first. */
  readonly finished: boolean;
}

/** Deletes published rows past retention, in small transactions. */
export async function cleanup(outbox: Outbox, options: CleanupOptions = {}): Promise<CleanupResult> {
  const { retention, archive, onDeleted, signal } = options;
  let deleted = 0;
  const stated = retention !== undefined;
  if (retention === 'forever' || (!stated && hadNoMarker(outbox))) return { deleted, finished: true };
  const retentionMs = milliseconds(retention ?? DEFAULT_RETENTION);

  // Fixed once there is a row to delete, or a run would chase the rows that expire meanwhile, and never finish.
  let until: string | undefined;

  for (const beforeAdoption of stated ? [false, true] : [false]) {
    for (const untimed of [false, true]) {
      for (let since: string | null = null, more = true; more; ) {
        if (signal?.aborted) return { deleted, finished: false };
        const started = performance.now();
        const range: ExpiredRange = { retentionMs, stated, beforeAdoption, untimed, since, until };
        let readMs = 0;
        const read = (): Promise<ExpiredRow[]> =>
          readExpired(outbox, range, Boolean(archive)).finally(() => {
            readMs = performance.now() - started;
          });
        const rows = await (archive ? archiveBatch(outbox, archive, read) : read());
        if (rows.length === 0) break;
        const uploadMs = performance.now() - started - readMs;
        until ??= await raiseCleanedBefore(outbox, retentionMs);
        const locators = rows.map(({ locator }) => locator);
        const purged = await purge(outbox, locators);
        const reached = rows.at(-1)?.position ?? range.since;
        // Rows that someone else holds are left for the next run.
        more = purged > 0 || (!untimed && reached !== since);
        since = reached;
        deleted += purged;
        if (purged > 0) onDeleted?.(deleted);
        // The database is left to live traffic half of the time, of which the upload is a part.
        const databaseMs = performance.now() - started - uploadMs;
        await sleep(Math.min(databaseMs - uploadMs, 1000), signal);
      }
    }
  }
  return { deleted, finished: true };
}
