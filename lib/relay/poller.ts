import { Signal, sleep } from '../waiting.ts';
import { backoffMs, PROBE_BACKOFF_CAP_MS, ROW_BACKOFF_CAP_MS } from './backoff.ts';
import { type Capacity, SMALL_CLAIM_ROWS } from './capacity.ts';
import { Claimer, type ClaimerContext } from './claimer.ts';
import { IDLE_POLL_MS, PollInterval } from './poll-interval.ts';
import { OutboxQueues } from './queues.ts';
import { type RelayLog, troubleOf } from './relay-log.ts';
import { Scanner, type ScannerContext } from './scanner.ts';
import type { Change, OutboxStore, Trouble } from './store.ts';

/** Each claim looks this much further back than the one before began, for transactions that were still open then. */
const OVERLAP_MS = 500;
const MAX_RECENT_MS = 3000;
const CLAIM_KEYS = 1000;
/** Past this, an aggregate with more rows is left for a later scan to find. */
const MAX_WANTED_KEYS = 20_000;

export interface PollerContext extends ClaimerContext, ScannerContext {
  readonly capacity: Capacity;
  readonly log: RelayLog;
  readonly onClaimed: (admitted: number) => void;
  readonly onFailed: (error: unknown, table: string) => void;
}

/**
 * Feeds the relay from one outbox. Each claim finds the newest rows by itself, so their latency does not depend on what
 * else the table holds. A scanner finds the rest beside it: a backlog, retries, expired leases and late commits.
 */
export class Poller {
  readonly queues: OutboxQueues;
  readonly scanner: Scanner;
  /** Why the outbox cannot be relayed, or null. */
  trouble: Trouble | null = null;
  /** The error behind `trouble`. */
  error: unknown;
  /** How many claims and scans have failed since a claim last succeeded. */
  failures = 0;
  paused = false;
  private readonly claimer: Claimer;
  private readonly interval = new PollInterval();
  private readonly work = new Signal();
  /** Aggregates to claim from, in the order in which they were found. */
  private readonly wanted = new Set<string>();
  private polledAt = Number.NEGATIVE_INFINITY;
  private behind = false;
  private wokenAt = Number.NEGATIVE_INFINITY;

  constructor(
    readonly store: OutboxStore,
    private readonly context: PollerContext,
  ) {
    this.queues = new OutboxQueues(store, (released) => {
      if (context.drain && this.queues.held === 0) this.scanner.now();
      else if (released) this.scanner.soon();
    });
    this.claimer = new Claimer(this.queues, context);
    this.scanner = new Scanner(this.queues, this.claimer, context, (keys, rows) => {
      for (const key of keys) this.wanted.add(key);
      this.behind ||= rows > SMALL_CLAIM_ROWS;
      this.work.notify();
    });
  }

  get hasWork(): boolean {
    return this.wanted.size > 0 && !this.paused;
  }

  /** Whether all that is known of has been claimed. */
  get caughtUp(): boolean {
    return this.wanted.size === 0 && !this.scanner.hasMore;
  }

  /** Whether a drain has nothing more to wait for here. A lone outbox is given time to recover. */
  get finished(): boolean {
    const stopped = this.paused || (this.context.many && Boolean(this.trouble?.code));
    return stopped || (this.scanner.drained && this.queues.held === 0);
  }

  /** Looks for new rows now instead of at the next poll. */
  wake(): void {
    this.wokenAt = performance.now();
    this.look();
  }

  changed({ state }: Change): void {
    if (state !== 'open') this.halt();
    if (this.queues.halted) this.look();
    else if (this.context.many) {
      this.work.notify();
      this.scanner.committed();
    }
  }

  async run(stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', this.work.notify);
    // A lone outbox is claimed from at once, with or without room, so that a wrong setting shows at the start.
    let first = !this.context.many;
    const claiming = this.retrying(stop, async () => {
      if (first) await this.claim(0);
      first = false;
      await this.work.wait(this.waitMs());
      if (!stop.aborted) await this.claimWhenRoom();
    });
    await Promise.all([claiming, this.retrying(stop, () => this.scanner.pass(stop))]);
  }

  private async retrying(stop: AbortSignal, step: () => Promise<void>): Promise<void> {
    for (let failures = 0; !stop.aborted; ) {
      try {
        await step();
        failures = 0;
      } catch (error) {
        this.trouble = troubleOf(error);
        this.error = error;
        this.failures += 1;
        if (!stop.aborted) this.context.onFailed(error, this.store.table);
        await sleep(
          backoffMs(failures++, this.context.many && this.trouble.code ? ROW_BACKOFF_CAP_MS : PROBE_BACKOFF_CAP_MS),
          stop,
        );
        // A claim whose reply was lost has left rows that only a scan finds.
        this.look();
      }
    }
  }

  private waitMs(): number {
    if (this.paused) return Number.POSITIVE_INFINITY;
    if (this.nextKeys(1).length > 0) return 0;
    const now = performance.now();
    if (this.wanted.size > 0) return this.interval.ms(now);
    if (this.store.reportsCommits) return Number.POSITIVE_INFINITY;
    // Whoever has just woken the poller will do so again.
    const pollMs = now - this.wokenAt < MAX_RECENT_MS ? IDLE_POLL_MS : this.interval.ms(now);
    return pollMs * this.context.polled();
  }

  private nextKeys(limit: number): string[] {
    const keys: string[] = [];
    for (const key of this.wanted) {
      if (!this.claimer.isFull(key) && keys.push(key) >= limit) break;
    }
    return keys;
  }

  private async claimWhenRoom(): Promise<void> {
    if (this.queues.halted) return this.claim(0);
    if (this.queues.settleError) throw this.queues.settleError;
    const quiet = !this.behind && this.wanted.size + this.queues.unsent.size < SMALL_CLAIM_ROWS;
    await this.context.capacity.reserve(quiet && this.context.many ? 'small' : 'large', async (rows) => {
      if (rows > 0) await this.claim(rows);
    });
  }

  private async claim(maxRows: number): Promise<void> {
    const startedAt = performance.now();
    const keys = maxRows > 0 ? this.nextKeys(CLAIM_KEYS) : [];
    const recentMs = Math.min(startedAt - this.polledAt + OVERLAP_MS, MAX_RECENT_MS);
    const claim = await this.claimer.claim(keys, recentMs, maxRows);
    this.trouble = null;
    this.failures = 0;
    this.paused = claim.state === 'paused';
    if (this.paused) this.halt();
    else if (this.queues.halted) this.resume();

    const examined = keys.slice(0, claim.examined);
    for (const key of examined) this.wanted.delete(key);
    for (const key of claim.moreKeys) if (this.wanted.size < MAX_WANTED_KEYS) this.wanted.add(key);
    if (maxRows > 0) {
      this.polledAt = startedAt;
      this.behind = claim.rows.length >= maxRows;
      this.interval.found(claim.admitted, startedAt);
      this.scanner.claimed(claim, examined, performance.now() - startedAt);
    }
    const blockedBy = claim.blockedBy ?? this.claimer.refusals.reason;
    if (blockedBy !== null) this.context.log.heldBack(this.store.table, blockedBy);
    this.context.onClaimed(claim.admitted);
  }

  private halt(): void {
    this.queues.halted = true;
    this.context.settler.releaseWaiting(this.queues);
  }

  private resume(): void {
    this.queues.halted = false;
    this.look();
  }

  private look(): void {
    this.work.notify();
    this.scanner.soon();
  }
}
