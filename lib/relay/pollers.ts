import { codeOf } from '../errors.ts';
import { Signal, sleep } from '../waiting.ts';
import { backoffMs, PROBE_BACKOFF_CAP_MS } from './backoff.ts';
import { PollInterval } from './poll-interval.ts';
import { Poller, type PollerContext } from './poller.ts';
import type { Change, OutboxStore, Store } from './store.ts';

/** How soon a lone outbox's relay learns of a pause or its end, or of a new binding, if no claim tells it first. */
const STATE_POLL_MS = 400;
/** With nothing queued and no pause, the next claim would tell it in time. */
const IDLE_STATE_POLL_MS = 4000;
/** How soon a table that newly matches a pattern is served. */
const REFRESH_MS = 15_000;

type SharedContext = Omit<PollerContext, 'many' | 'inTurn' | 'polled' | 'onFailed'> & {
  readonly onFailed: (error: unknown, table?: string) => void;
  readonly onListed: () => void;
  readonly onChange: (change: Change) => void;
};

/** Keeps a poller running for each of the store's outboxes, and tells it when its outbox changes. */
export class Pollers {
  /** False until the outboxes have been listed once. */
  listed = false;
  private readonly running = new Map<
    OutboxStore,
    { poller: Poller; stopping: AbortController; ended: Promise<void> }
  >();
  private readonly context: PollerContext;
  private readonly interval = new PollInterval();
  private readonly work = new Signal();
  private lastScan: Promise<unknown> = Promise.resolve();
  private polled = 1;
  private refreshAt = 0;
  private watchedAt = performance.now();

  constructor(
    private readonly store: Store,
    private readonly shared: SharedContext,
  ) {
    const inTurn: PollerContext['inTurn'] = (scan) => {
      const result = this.lastScan.then(scan);
      this.lastScan = result.catch(() => {});
      return result;
    };
    const onFailed = (error: unknown, table: string): void => {
      // A tenant that is dropped just goes.
      if (store.many && codeOf(error) === 'TABLE_MISSING') this.refreshAt = 0;
      else shared.onFailed(error, table);
    };
    this.context = { ...shared, many: store.many, inTurn, onFailed, polled: () => this.polled };
  }

  get all(): Poller[] {
    return Array.from(this.running.values(), ({ poller }) => poller);
  }

  every(test: (poller: Poller) => boolean): boolean {
    for (const { poller } of this.running.values()) if (!test(poller)) return false;
    return this.listed;
  }

  async run(stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', () => {
      for (const { stopping } of this.running.values()) stopping.abort();
      this.work.notify();
    });
    for (let failures = 0; !stop.aborted; ) {
      try {
        if (performance.now() >= this.refreshAt) await this.refresh(stop).finally(() => this.scheduleRefresh());
        await this.work.wait(this.store.many ? this.interval.ms(performance.now()) : STATE_POLL_MS);
        if (!stop.aborted && this.mustWatch()) this.announce(await this.store.changes());
        failures = 0;
      } catch (error) {
        if (!stop.aborted) this.shared.onFailed(error);
        await sleep(backoffMs(failures++, PROBE_BACKOFF_CAP_MS), stop);
      }
    }
    await Promise.all(Array.from(this.running.values(), ({ ended }) => ended));
  }

  /** After a failure too, so that the outboxes that are known go on being watched. */
  private scheduleRefresh(): void {
    if (this.listed) this.refreshAt = this.store.many ? performance.now() + REFRESH_MS : Number.POSITIVE_INFINITY;
  }

  private mustWatch(): boolean {
    const idle = !this.store.many && this.shared.queues.rows === 0 && this.every(({ queues }) => !queues.halted);
    return !idle || performance.now() - this.watchedAt >= IDLE_STATE_POLL_MS;
  }

  private announce(changes: readonly Change[]): void {
    this.watchedAt = performance.now();
    this.interval.found(changes.length, this.watchedAt);
    for (const change of changes) {
      this.running.get(change.outbox)?.poller.changed(change);
      this.shared.onChange(change);
    }
  }

  private async refresh(stop: AbortSignal): Promise<void> {
    const outboxes = new Set(await this.store.outboxes());
    // Taken before the new pollers' first scans, so that these cover whatever it reports.
    const changes = this.store.many ? await this.store.changes() : [];
    if (stop.aborted) return;
    const news = changes.filter(({ outbox, state }) => this.running.has(outbox) || state !== 'open');
    const { queues, settler } = this.shared;
    for (const [outbox, { poller, stopping }] of this.running) {
      if (outboxes.has(outbox)) continue;
      stopping.abort();
      poller.queues.halted = true;
      settler.releaseWaiting(poller.queues);
      queues.outboxes.delete(poller.queues);
      this.running.delete(outbox);
    }
    this.polled = Math.max([...outboxes].filter(({ reportsCommits }) => !reportsCommits).length, 1);
    for (const outbox of outboxes) {
      if (this.running.has(outbox)) continue;
      const [poller, stopping] = [new Poller(outbox, this.context), new AbortController()];
      queues.outboxes.add(poller.queues);
      this.running.set(outbox, { poller, stopping, ended: poller.run(stopping.signal) });
    }
    for (const { table, error } of this.store.unmigrated) this.shared.log.notServed(table, error);
    this.announce(news);
    this.listed = true;
    this.shared.onListed();
  }
}
