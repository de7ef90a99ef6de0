import { readCaptureStatus } from '../capture/status.ts';
import { messageOf } from '../errors.ts';
import type { Log } from '../log.ts';
import { type Health, readHealth } from '../operations/status/health.ts';
import { readGroupHealth } from '../operations/status/overview.ts';
import type { Sql } from '../postgres/connect.ts';
import { openOutbox } from '../store/open.ts';
import { isPattern } from '../table/pattern.ts';
import { sleep } from '../waiting.ts';
import { withDatabase } from './database.ts';
import { emitMetrics, type MetricValues } from './emit.ts';
import type { DatabaseSettings } from './settings.ts';

const EVERY_MS = 20_000;
/** Under an old snapshot, a count reads every dead index entry. */
const SHARE_OF_TIME = 0.01;
/** Three minutes with no reading set off the Silent alarm. */
const LONGEST_PAUSE_MS = 60_000;
const MAX_TABLES_LOGGED = 10;

interface HealthOptions {
  readonly name: string;
  readonly table: string;
  readonly staleSeconds?: number;
  readonly log: Log;
}

export const pauseAfter = (readingMs: number): number =>
  Math.min(Math.max(EVERY_MS, readingMs / SHARE_OF_TIME), LONGEST_PAUSE_MS);

/** Reports the backlog at least once, however soon `signal` aborts, on a connection that no claim waits for. */
export async function keepReportingHealth(
  options: HealthOptions & DatabaseSettings,
  signal: AbortSignal,
): Promise<void> {
  const readings = async (sql: Sql): Promise<void> => {
    do {
      const started = performance.now();
      await reportHealth(sql, options);
      await sleep(pauseAfter(performance.now() - started), signal);
    } while (!signal.aborted);
  };
  do {
    // The relay reports a login that fails.
    await withDatabase(options, { connections: 1 }, readings).catch(() => sleep(EVERY_MS, signal));
  } while (!signal.aborted);
}

/** A reading that fails is left out, never made zero. */
export async function reportHealth(sql: Sql, options: HealthOptions): Promise<void> {
  await (isPattern(options.table) ? reportTenants : reportOutbox)(sql, options).catch((error) =>
    options.log.warn('The backlog could not be measured', { reason: messageOf(error) }),
  );
}

async function reportOutbox(sql: Sql, { name, table, staleSeconds }: HealthOptions): Promise<void> {
  const outbox = await openOutbox(sql, table);
  emitMetrics(name, gaugesOf(await readHealth(outbox, staleSeconds)));
  const capture = await readCaptureStatus(outbox);
  if (!capture) return;
  emitMetrics(name, {
    RetainedWalBytes: capture.retainedWalBytes,
    CaptureLag: capture.lagSeconds,
    SlotLost: Number(capture.state === 'lost' || capture.state === 'stopped'),
  });
}

/** The metrics are the group's, so that their cost does not grow with tenants. The log names the tenant. */
async function reportTenants(sql: Sql, { name, table, staleSeconds, log }: HealthOptions): Promise<void> {
  const health = await readGroupHealth(sql, table, staleSeconds);
  const { stale, parked, worst, unreadable, unmigrated } = health;
  // If none could be read, zeros would clear the alarms.
  const isBlind = unreadable.length > 0 && unreadable.length === health.outboxes;
  emitMetrics(name, { ...(!isBlind && gaugesOf(health)), UnservedTables: unreadable.length + unmigrated.length });
  if (stale + parked > 0)
    log.warn('Events are stale or parked, the oldest in this table', { table: worst, stale, parked });
  for (const [reason, tables] of Object.entries({ 'cannot be read': unreadable, 'are not migrated': unmigrated })) {
    const some = tables.slice(0, MAX_TABLES_LOGGED).join(', ');
    if (tables.length > 0) log.warn(`Matching tables ${reason}`, { table: some, count: tables.length });
  }
}

const gaugesOf = ({ pending, stale, parked, oldestPendingSeconds }: Health): MetricValues => ({
  PendingCount: pending,
  StaleCount: stale,
  ParkedCount: parked,
  OldestPendingAge: oldestPendingSeconds,
});
