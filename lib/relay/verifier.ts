import { CheckThrottled, type Destination, GoneForGood, NoSubscribers } from '../destinations/destination.ts';
import { OutboxError } from '../errors.ts';
import { Signal, sleep, withDeadline } from '../waiting.ts';
import { backoffMs, PROBE_BACKOFF_CAP_MS } from './backoff.ts';
import type { LeasedRow, Queues } from './queues.ts';
import { type RelayLog, troubleOf } from './relay-log.ts';
import type { Settler } from './settler.ts';
import type { Store, Trouble } from './store.ts';

/** A check is up to two calls, one after the other. */
const CHECK_TIMEOUT_MS = 10_000;
/** Checks are control-plane calls, of which an account may make few, and each is a CloudTrail event. */
export const CHECK_INTERVAL_MS = 5000;
/** The longest wait for the next check, by how many rows wait on it. */
const BUSY_INTERVALS = [
  { rows: 5000, ms: 250 },
  { rows: 2000, ms: 1000 },
];
/** With no row waiting, a check a minute still finds that a size limit has been raised. */
const IDLE_INTERVALS = 12;
const FAILED_CALL_INTERVAL_MS = 1000;
/** For each other share, so that an outbox's relays together stay well under a Region's 50 control-plane calls a second. */
const MIN_GAP_MS_PER_SHARE = 100;

/**
 * Stands between an acknowledgement and the mark. A bus or topic acknowledges events that it delivers to nobody, so
 * there a row is marked only after a check that began after its acknowledgement. One check covers all rows before it.
 */
export class Verifier {
  /** False before the first good check and after a failed one. Nothing is claimed or sent meanwhile. */
  trusted = false;
  /** Whether a check has ever found the destination, with or without subscribers. */
  found = false;
  /** Set while the destination is known to deliver to nobody. */
  noSubscribers: NoSubscribers | undefined;
  /** Why the destination is taking nothing, as the last check or call showed, or null. */
  trouble: Trouble | null = null;
  /** When earlier acknowledgements last proved worthless. So are those of the calls that were in flight then. */
  startedOverAt = Number.NEGATIVE_INFINITY;
  private identity: string | undefined;
  private unverified: LeasedRow[] = [];
  private callHasFailed = false;
  private flushing = false;
  private readonly work = new Signal();

  constructor(
    private readonly destination: Destination,
    private readonly store: Store,
    private readonly queues: Queues,
    private readonly settler: Settler,
    private readonly log: RelayLog,
    private readonly onChecked: () => void,
  ) {}

  /** Rows that wait for a check. */
  get backlog(): number {
    return this.unverified.length;
  }

  accepted(rows: readonly LeasedRow[], now: number): void {
    for (const row of rows) {
      row.acceptedAt = now;
      if (!this.destination.acknowledgesBlindly) this.settler.mark(row);
      else if (this.unverified.push(row) % 1000 === 1) this.work.notify();
    }
  }

  /** Brings the next check forward. */
  callFailed(): void {
    this.callHasFailed = true;
    this.work.notify();
  }

  /** Skips the wait between checks, when nothing more is coming for the next one to cover. */
  flush(): void {
    if (this.flushing || this.unverified.length === 0) return;
    this.flushing = true;
    this.work.notify();
  }

  /** Throws if the very first answer is that the destination is set up wrong, or once it is gone for good. */
  async run(stop: AbortSignal, intervalMs: number): Promise<void> {
    stop.addEventListener('abort', this.work.notify);
    const minGapMs = Math.min((this.store.share.count - 1) * MIN_GAP_MS_PER_SHARE, intervalMs);
    for (let failures = 0; !stop.aborted; ) {
      const startedAt = performance.now();
      failures = (await this.check(stop)) ? 0 : failures + 1;
      if (failures > 0) await sleep(Math.max(this.retryMs(failures, intervalMs), minGapMs), stop);
      while (this.trusted && !stop.aborted) {
        const waitMs = startedAt + Math.max(this.gapMs(intervalMs), minGapMs) - performance.now();
        if (waitMs <= 0) break;
        await this.work.wait(waitMs);
      }
    }
    // A last check that fails would cost seconds' worth of repeats, so it gets a second try.
    for (let tries = 0; tries < 2 && this.unverified.length > 0; tries++) await this.check(stop);
    for (const row of this.unverified.splice(0)) this.settler.release(row);
  }

  /** The time from one check to the next, as things stand. */
  private gapMs(intervalMs: number): number {
    const { length } = this.unverified;
    if (length > 0 && this.flushing) return 0;
    const busyMs = BUSY_INTERVALS.find(({ rows }) => length >= rows)?.ms;
    if (this.callHasFailed) return Math.min(intervalMs, busyMs ?? FAILED_CALL_INTERVAL_MS);
    return length > 0 ? Math.min(intervalMs, busyMs ?? intervalMs) : IDLE_INTERVALS * intervalMs;
  }

  /** Waiting for a subscriber can last for days, so it costs no more checks than relaying does. */
  private retryMs(failures: number, intervalMs: number): number {
    if (this.noSubscribers) return intervalMs;
    // While it is trusted, only a throttle can have failed the check.
    return this.trusted ? Math.min(intervalMs, FAILED_CALL_INTERVAL_MS) : backoffMs(failures, PROBE_BACKOFF_CAP_MS);
  }

  private async check(stop: AbortSignal): Promise<boolean> {
    const covered = this.unverified.length;
    this.callHasFailed = false;
    // A stop ends the check that is under way: the last one must cover the rows that came since, and needs the time.
    const interrupts = stop.aborted ? [] : [stop];
    try {
      const identity = await withDeadline(CHECK_TIMEOUT_MS, (deadline) =>
        this.destination.check(AbortSignal.any([deadline, ...interrupts])),
      );
      // A destination that was deleted and made again dropped whatever came in between. Rows that were claimed as the
      // last subscriber left have the deduplication ids from before.
      if (identity !== (this.identity ?? identity) || this.noSubscribers) this.startOver();
      for (const row of this.unverified.splice(0, covered)) this.settler.mark(row);
      if (!this.trusted) this.trouble = null;
      this.identity = identity;
      this.noSubscribers = undefined;
      this.trusted = true;
      this.found = true;
      return true;
    } catch (error) {
      if (interrupts[0]?.aborted && !(error instanceof OutboxError)) return false;
      if (error instanceof CheckThrottled && this.found) this.log.checkThrottled(error);
      else await this.failed(error, stop);
      return false;
    } finally {
      this.flushing &&= this.unverified.length > 0 && this.queues.rows === 0;
      this.onChecked();
    }
  }

  private async failed(error: unknown, stop: AbortSignal): Promise<void> {
    this.trusted = false;
    this.trouble = troubleOf(error);
    this.noSubscribers = undefined;
    if (error instanceof NoSubscribers) {
      this.found = true;
      this.log.noSubscribers(this.trouble);
      if (this.destination.keepsOrder) await this.renewDeduplicationIds(stop);
      // Only now, since this ends a drain.
      this.noSubscribers = error;
    } else {
      const fatal = error instanceof GoneForGood || (error instanceof OutboxError && !this.found);
      this.log.destinationFailed(1, this.trouble, !fatal);
      if (fatal) throw error;
    }
    if (error instanceof OutboxError) this.startOver();
  }

  /** What was accepted and delivered to nobody would be dropped as a duplicate, so no row is released before this. */
  private async renewDeduplicationIds(stop: AbortSignal): Promise<void> {
    for (let failures = 0; ; failures++) {
      try {
        return await this.store.renewDeduplicationIds();
      } catch (error) {
        if (stop.aborted) throw error;
        this.log.databaseFailed(error);
        await sleep(backoffMs(failures, PROBE_BACKOFF_CAP_MS), stop);
      }
    }
  }

  private startOver(): void {
    this.startedOverAt = performance.now();
    for (const row of this.unverified.splice(0)) this.settler.release(row);
    this.settler.releaseWaiting();
  }
}
