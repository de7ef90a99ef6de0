import type * as z from 'zod';
import { codeOf } from '../errors.ts';
import type { RelaySummary } from '../relay/relay.ts';
import { NOTHING_DONE, RELAY_POOL, runRelay } from '../run.ts';
import { isHeld } from '../store/heartbeat.ts';
import { isReplica } from '../store/replica.ts';
import { withDatabase } from './database.ts';
import type { Invocation } from './invocation.ts';
import { emitMetrics, keepReportingHealth } from './metrics.ts';
import { MetricsBuffer } from './metrics-buffer.ts';
import { leastRunSeconds, type relayFunctionSettings } from './settings.ts';

/** A function that is killed loses the counts of this long at most. */
const FLUSH_MS = 10_000;

/**
 * Relays until a successor works, the outbox is drained or time runs low, and emits metrics meanwhile. `revision` changes
 * with the function's code and settings.
 */
export async function relayAndReport(
  settings: z.output<typeof relayFunctionSettings>,
  { worker, workers, revision }: { readonly worker: number; readonly workers: number; readonly revision: string },
  { log, signal }: Invocation,
): Promise<RelaySummary> {
  const { name } = settings;
  const slot = { slot: `${name}#${worker}`, revision };
  const seconds = leastRunSeconds(settings);
  // If the question fails, so does the relay, which reports why.
  const isServed = (): Promise<boolean> =>
    withDatabase(settings, { connections: 1 }, (sql) => isHeld(sql, slot, seconds)).catch(() => false);
  if (seconds > 0 && (await isServed())) return NOTHING_DONE;

  const buffer = new MetricsBuffer();
  const flushing = setInterval(() => emitMetrics(name, buffer.take()), FLUSH_MS);
  const ended = new AbortController();
  // One worker measures for all.
  const reporting = worker === 1 ? keepReportingHealth({ ...settings, log }, ended.signal) : undefined;
  try {
    const summary = await withDatabase(settings, RELAY_POOL, async (database) => {
      const options = { ...settings, ...slot, share: `${worker}/${workers}`, database, observer: buffer, log, signal };
      if (!(await isReplica(database))) return runRelay(options);
      // The schedule does the waiting, at no cost.
      log.info('The database is a read-only replica; waiting until it is promoted', {});
      return NOTHING_DONE;
    });
    // Only a whole run with nothing to send counts as no lag: a zero for every quiet moment would sink the percentiles.
    if (summary.published + summary.errors === 0) emitMetrics(name, { RelayLag: 0 });
    log.info('The relay has ended', { ...summary, worker });
    return summary;
  } catch (error) {
    // A drain reports a pause as a failure, but for a schedule it is only a tick with nothing to do.
    if (codeOf(error) === 'PAUSED') return NOTHING_DONE;
    buffer.failed(1);
    if (codeOf(error) !== 'BOUND_ELSEWHERE') throw error;
    log.warn('The outbox is bound to another source or destination; "outbox-relay resume --stack" takes it over', {});
    return { ...NOTHING_DONE, errors: 1 };
  } finally {
    clearInterval(flushing);
    emitMetrics(name, buffer.take());
    ended.abort();
    await reporting;
  }
}
