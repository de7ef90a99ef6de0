import type { CleanedUp } from './operations/cleanup/cleanup.ts';
import type { Result } from './operations/perform.ts';
import type { Sql } from './postgres/connect.ts';
import { usingPool } from './postgres/pool.ts';
import { bucketName, parseSettings, settings } from './settings.ts';

// The operations are imported on demand, so that a program that only relays does not load them.

export interface StatusOptions {
  /** `[schema.]name`, or a pattern. @default 'outbox' */
  readonly table?: string;
}

export type StatusResult = Result<'status'>;

/** Resolves to what `status --json` prints. `database` is a `postgres://` URL, or a pool that stays the caller's to close. */
export async function status(database: string | Sql, options: StatusOptions = {}): Promise<StatusResult> {
  const { table } = parseSettings(settings.pick({ table: true }).strict(), options);
  const { perform, STATEMENT_SECONDS } = await import('./operations/perform.ts');
  const read = (sql: Sql): Promise<StatusResult> => perform({ sql: async () => sql, table }, 'status', {});
  return usingPool(database, read, { timeoutSeconds: STATEMENT_SECONDS });
}

export interface CleanupOptions extends StatusOptions {
  /** A duration, or `forever`. @default the stack's, or else 7d */
  readonly retention?: string;
  /** The S3 bucket in which rows are stored first. @default the stack's, if it has one */
  readonly archiveBucket?: string;
  /** Ends the work after the current batch, with `finished: false`. */
  readonly signal?: AbortSignal;
}

export type CleanupResult = Omit<CleanedUp, 'from'>;

/** Does what the subcommand does, until no row is past retention. */
export async function cleanup(database: string | Sql, options: CleanupOptions = {}): Promise<CleanupResult> {
  const { signal, ...given } = options;
  // Strict, because a misspelt retention would mean seven days.
  const schema = settings.pick({ table: true, retention: true }).extend({ archiveBucket: bucketName.optional() });
  const { table, ...policy } = parseSettings(schema.strict(), given);
  const { STATEMENT_SECONDS } = await import('./operations/perform.ts');
  const { cleanUpAll } = await import('./operations/cleanup/cleanup.ts');
  return usingPool(database, (sql) => cleanUpAll(sql, table, { ...policy, signal }), {
    timeoutSeconds: STATEMENT_SECONDS,
  });
}
