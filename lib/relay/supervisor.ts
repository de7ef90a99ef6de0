import { codeOf } from '../errors.ts';
import { Signal, sleep, takingTurns } from '../waiting.ts';
import { backoffMs, PROBE_BACKOFF_CAP_MS } from './backoff.ts';
import { OutboxReader, type ReaderContext } from './outbox-reader.ts';
import { IDLE_POLL_MS, PollInterval } from './poll-interval.ts';
import type { OutboxStore, Snapshot, Store } from './store.ts';

/** How soon a table that newly matches a pattern is served. */
const REFRESH_MS = 15_000;
/** How often a standby asks whether an owner has gone. */
const ACQUIRE_MS = 500;
/** A healthy standby replaces an owner that cannot send, but not more often than this. */
const REPLACE_FAILING_MS = 30_000;
/** One outbox is visited this often. */
const VISIT_GAP_MS = 140;

type SharedContext = Omit<ReaderContext, 'passesOverTrouble' | 'inTurn' | 'snapshot' | 'onIdle' | 'onFailed'> & {
  /** Whether rows are on their way into the table, so that a drain must go on. */
  readonly moreComing?: () => boolean;
  readonly onFailed: (error: unknown, table?: string) => void;
  readonly destinationFails: () => boolean;
  readonly onDrained: () => void;
};

/** Keeps a reader running for each of the store's outboxes, and watches the commit log for all of them at once. */
export class Supervisor {
  readers: OutboxReader[] = [];
  /** When the watch was last answered. */
  watchedAt = performance.now();
  private readonly running = new Map<
    OutboxStore,
    { reader: OutboxReader; stopping: AbortController; ended: Promise<void> }
  >();
  private readonly context: ReaderContext;
  private readonly interval = new PollInterval();
  private readonly watchNow = new Signal();
  private readonly acquireNow = new Signal();
  private snapshot: Snapshot | undefined;
  /** Infinite for a single table, once it has been opened. */
  private refreshAt = 0;
  private opened = false;
  /** The outboxes with no trigger, which take turns. Listed anew with each visit. */
  private polled: OutboxReader[] = [];
  private rounds = 0;

  constructor(
    private readonly store: Store,
    private readonly shared: SharedContext,
  ) {
    this.context = {
      ...shared,
      passesOverTrouble: store.isPattern,
      inTurn: takingTurns(2),
      snapshot: () => this.snapshot,
      onIdle: () => {
        shared.onClaimed(0);
        if (shared.drain && this.isDrained) this.wake();
      },
      onClaimed: (leased) => {
        this.interval.found(leased, performance.now());
        shared.onClaimed(leased);
      },
      onFailed: (error, table) => {
        // A tenant that is dropped just goes.
        if (store.isPattern && codeOf(error) === 'TABLE_MISSING') this.refreshAt = 0;
        else shared.onFailed(error, table);
      },
    };
  }

  readonly wake = this.watchNow.notify;
  readonly acquire = this.acquireNow.notify;

  every(test: (reader: OutboxReader) => boolean): boolean {
    return this.opened && this.readers.every(test);
  }

  async run(stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', () => {
      for (const { stopping } of this.running.values()) stopping.abort();
      this.wake();
      this.acquire();
    });
    await Promise.all([
      this.repeat(stop, () => this.watch(stop)),
      this.repeat(stop, () => this.acquireFree(stop)),
      this.repeat(stop, () => this.refresh(stop)),
      this.visit(stop),
    ]);
    await Promise.all(Array.from(this.running.values(), ({ ended }) => ended));
  }

  private async repeat(stop: AbortSignal, round: () => Promise<void>): Promise<void> {
    for (let failures = 0; !stop.aborted; ) {
      try {
        await round();
        failures = 0;
      } catch (error) {
        if (!stop.aborted) this.shared.onFailed(error);
        await sleep(backoffMs(failures++, PROBE_BACKOFF_CAP_MS), stop);
      }
    }
  }

  private get isDrained(): boolean {
    return !this.shared.moreComing?.() && this.every((reader) => reader.finished);
  }

  private async watch(stop: AbortSignal): Promise<void> {
    const wasDrained = this.shared.drain && this.isDrained;
    const since = this.snapshot;
    const { snapshot, continues, news } = await this.store.watch(since).catch((error: unknown) => {
      // The server may have lost commits, and may use their xids again.
      this.snapshot = undefined;
      for (const reader of this.readers) if (reader.state === 'owned') reader.takeOver();
      throw error;
    });
    // With no await in between, so that no reader has the new snapshot without its rewind.
    this.snapshot = snapshot;
    this.watchedAt = performance.now();
    if (!continues) for (const reader of this.readers) reader.takeOver();
    for (const item of news) this.running.get(item.outbox)?.reader.hear(item);
    if (wasDrained && this.isDrained) this.shared.onDrained();
    if (snapshot !== since || this.polled.length > 1) this.polled[this.rounds++ % this.polled.length]?.poll();
    do {
      if (!stop.aborted) await this.watchNow.wait(this.interval.ms(performance.now()));
      // A new event waits behind a backlog anyway.
    } while (
      !stop.aborted &&
      this.every(({ isBehind }) => isBehind) &&
      performance.now() < this.watchedAt + IDLE_POLL_MS
    );
  }

  private async visit(stop: AbortSignal): Promise<void> {
    for (let next = 0; !stop.aborted; await sleep(VISIT_GAP_MS, stop)) {
      const { readers } = this;
      this.polled = readers.filter(({ needsPolling }) => needsPolling);
      const now = performance.now();
      const ahead = readers.findIndex(({ visitAt }, index) => index >= next && visitAt <= now);
      next = ahead + 1;
      readers[ahead]?.visit();
    }
  }

  private async acquireFree(stop: AbortSignal): Promise<void> {
    await this.acquireNow.wait(ACQUIRE_MS);
    const standbys = this.readers.filter(({ standbySince }) => standbySince !== undefined);
    if (standbys.length === 0 || stop.aborted) return;
    const { tokens, destinationFails } = this.shared;
    const waitedLong = ({ standbySince = Infinity }: OutboxReader): boolean =>
      performance.now() - standbySince >= REPLACE_FAILING_MS;
    const evenIfFailing = destinationFails() ? [] : standbys.filter(waitedLong);
    const stores = (readers: readonly OutboxReader[]): OutboxStore[] => readers.map(({ store }) => store);
    for (const outbox of await this.store.acquire(tokens.relay, stores(standbys), stores(evenIfFailing))) {
      this.running.get(outbox)?.reader.acquired();
    }
  }

  private async refresh(stop: AbortSignal): Promise<void> {
    if (performance.now() < this.refreshAt) return sleep(this.store.isPattern ? ACQUIRE_MS : REFRESH_MS, stop);
    const outboxes = new Set(await this.store.outboxes());
    if (stop.aborted) return;
    const { queues, settler, log } = this.shared;
    for (const [outbox, { reader, stopping }] of this.running) {
      if (outboxes.has(outbox)) continue;
      stopping.abort();
      reader.queues.halted = true;
      settler.releaseWaiting(reader.queues);
      queues.outboxes.delete(reader.queues);
      this.running.delete(outbox);
    }
    for (const outbox of outboxes) {
      if (this.running.has(outbox)) continue;
      const [reader, stopping] = [new OutboxReader(outbox, this.context), new AbortController()];
      queues.outboxes.add(reader.queues);
      this.running.set(outbox, { reader, stopping, ended: reader.run(stopping.signal) });
    }
    this.readers = Array.from(this.running.values(), ({ reader }) => reader);
    for (const { table, error } of this.store.unmigrated) log.notServed(table, error);
    this.opened = true;
    this.refreshAt = this.store.isPattern ? performance.now() + REFRESH_MS : Number.POSITIVE_INFINITY;
    if (this.store.isPattern) this.shared.onWorking(false);
  }
}
