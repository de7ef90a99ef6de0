import { once } from 'node:events';
import type { Destination } from '../destinations/destination.ts';
import { codeOf, OutboxError } from '../errors.ts';
import type { Log } from '../log.ts';
import { atMost, Signal, sleep } from '../waiting.ts';
import { Capacity, CLAIM_BYTES, type Load } from './capacity.ts';
import { drainFailure } from './drain.ts';
import { BEAT_MS, Heartbeat, MISSED_AFTER_MS } from './heartbeat.ts';
import { Queues } from './queues.ts';
import { type Observer, RelayLog, troubleOf } from './relay-log.ts';
import { Sender } from './sender.ts';
import { Settler } from './settler.ts';
import type { Store, Trouble } from './store.ts';
import { Supervisor } from './supervisor.ts';
import { Tokens } from './tokens.ts';
import { CHECK_INTERVAL_MS, Verifier } from './verifier.ts';

const CALL_TIMEOUT_MS = 10_000;
const CHECK_GRACE_MS = 5000;
const DATABASE_GRACE_MS = 5000;
/** If outcomes are written more slowly than rows are claimed, claiming stops here. */
const MAX_UNSETTLED_ROWS = 60_000;
const BEAT_GAP_MS = 50;
const MIN_READY_QUEUES = 50;
/** A claim of this many rows, or one that is full, shows a backlog, whose last marks are worth a check of their own. */
const BACKLOG_ROWS = 200;
/** Time enough to finish the calls in flight, check the destination and settle, when each of them is slow. */
export const STOP_GRACE_MS = CALL_TIMEOUT_MS + CHECK_GRACE_MS + DATABASE_GRACE_MS;

export interface LoopOptions {
  readonly leaseMs: number;
  readonly maxRate?: number;
  /** @default 'strict' */
  readonly order?: 'strict' | 'relaxed';
  readonly drain?: boolean;
  /** Whether rows are on their way into the table, so that a drain must go on. */
  readonly moreComing?: () => boolean;
  readonly signal?: AbortSignal;
  readonly log: Log;
  readonly observer?: Observer;
  /** Called after the first check of the destination, unless that has shown a wrong setting. */
  readonly onStarted?: () => void;
}

export interface RelaySummary {
  /** `succeeded`: a newer relay took over this one's slot. */
  readonly ended: 'drained' | 'stopped' | 'succeeded';
  readonly published: number;
  readonly parked: number;
  readonly errors: number;
}

/** Claims, sends, verifies and settles, each in a loop of its own so that they overlap. */
export class Relay {
  private readonly queues = new Queues();
  private readonly stopping = new AbortController();
  private readonly checked = new Signal();
  private readonly beatNow = new Signal();
  private readonly log: RelayLog;
  private readonly settler: Settler;
  private readonly verifier: Verifier;
  private readonly sender: Sender;
  private readonly capacity: Capacity;
  private readonly supervisor: Supervisor;
  private readonly heartbeat: Heartbeat;
  /** Whether it has shown that its settings are right. */
  private working = false;
  /** The last failure of the database, until a claim succeeds. */
  private databaseTrouble: Trouble | null = null;
  private hadBacklog = false;
  private ending: RelaySummary['ended'] | { error: unknown } | undefined;

  constructor(
    private readonly store: Store,
    private readonly destination: Destination,
    private readonly options: LoopOptions,
  ) {
    const { leaseMs, maxRate, drain, moreComing, order = 'strict' } = options;
    const { queues } = this;
    const tokens = new Tokens();
    const onProgress = (): void => this.onProgress();
    const log = new RelayLog(options.log, options.observer);
    const settler = new Settler(queues, log, onProgress);
    const verifier = new Verifier(destination, store, queues, settler, log, () => {
      this.checked.notify();
      this.sender.work.notify();
    });
    // A call starts in the first half of its lease, so it ends with a sixth left for the check and the mark.
    const callTimeoutMs = Math.min(CALL_TIMEOUT_MS, leaseMs / 3);
    const capacity = new Capacity(
      () => this.load,
      options,
      () => this.endDrainIfUnsubscribed(),
    );
    [this.log, this.settler, this.verifier, this.capacity] = [log, settler, verifier, capacity];
    this.sender = new Sender(destination, queues, verifier, settler, log, { callTimeoutMs, maxRate }, onProgress);
    this.heartbeat = new Heartbeat(store, tokens.relay, () => verifier.trouble);
    this.supervisor = new Supervisor(store, {
      ...{ destination, queues, settler, capacity, log, tokens, leaseMs, order, drain, moreComing },
      destinationFails: () => verifier.trouble !== null,
      onWorking: (needsBeat) => this.onWorking(needsBeat),
      onClaimed: (leased) => this.onClaimed(leased),
      onFailed: (error, table) => this.onFailed(error, table),
      onDrained: () => this.endDrain(),
    });
  }

  /** Looks for new rows now instead of at the next poll. */
  wake(): void {
    this.supervisor.wake();
  }

  async run(): Promise<RelaySummary> {
    const { signal } = this.options;
    const stop = (): void => this.end('stopped');
    if (signal?.aborted) stop();
    signal?.addEventListener('abort', stop);
    await this.runLoops();
    signal?.removeEventListener('abort', stop);
    if (typeof this.ending === 'object') throw this.ending.error;
    const { published, parked, errors } = this.log;
    return { ended: this.ending ?? 'stopped', published, parked, errors };
  }

  /** Stops from the front of the pipeline to the back, so that whatever was claimed is either finished or released. */
  private async runLoops(): Promise<void> {
    const { signal } = this.stopping;
    const fail = (error: unknown): void => this.end({ error });
    const [sent, verified] = [new AbortController(), new AbortController()];
    const settling = this.settler.run(verified.signal, DATABASE_GRACE_MS);
    const verifying = this.verifier.run(sent.signal, Math.min(CHECK_INTERVAL_MS, this.options.leaseMs / 6)).catch(fail);
    const beating = this.beatUntilStopped();
    const polling = this.pollUntilStopped().catch(fail);
    const sending = this.sender.run(signal);

    if (!signal.aborted) await once(signal, 'abort');
    // The last check also gets the time that the calls in flight do not use.
    const checkedBy = performance.now() + CALL_TIMEOUT_MS + CHECK_GRACE_MS;
    await Promise.all([sending, atMost(DATABASE_GRACE_MS, polling)]);
    this.settler.releaseWaiting();
    sent.abort();
    await atMost(checkedBy - performance.now(), verifying);
    verified.abort();
    const lastBeat = Promise.all([settling, beating]).then(() => this.beat(true));
    await atMost(DATABASE_GRACE_MS, lastBeat);
  }

  /** Nothing is bound to a destination that has never been found: its name may be misspelt. */
  private async pollUntilStopped(): Promise<void> {
    const { signal } = this.stopping;
    await this.checked.wait();
    if (!signal.aborted) this.options.onStarted?.();
    while (!signal.aborted && !this.verifier.found) await this.checked.wait();
    await this.supervisor.run(signal);
  }

  private async beatUntilStopped(): Promise<void> {
    const { signal } = this.stopping;
    for (await this.beatNow.wait(BEAT_MS); !signal.aborted; await this.beatNow.wait(BEAT_MS)) {
      const troubles = { database: this.databaseTrouble, destination: this.verifier.trouble };
      const error = this.options.drain && drainFailure(this.supervisor.readers, troubles, this.settler.settledAt);
      if (error) this.end({ error });
      await this.beat();
      this.supervisor.acquire();
      // Many outboxes that are bound one after another share a beat.
      await sleep(BEAT_GAP_MS, signal);
    }
  }

  private async beat(stopped = false): Promise<void> {
    const { heartbeat, supervisor, verifier } = this;
    try {
      if (!(await heartbeat.beat(supervisor.readers, this.working, stopped))) this.end('succeeded');
      const watching = performance.now() - supervisor.watchedAt < MISSED_AFTER_MS;
      // The watch begins only once the destination has been found.
      if (watching || !verifier.found) this.options.observer?.alive?.();
    } catch (error) {
      this.databaseFailed(error);
    }
  }

  private databaseFailed(error: unknown, table?: string): void {
    this.databaseTrouble = troubleOf(error);
    this.log.databaseFailed(error, table);
  }

  private end(ending: NonNullable<Relay['ending']>): void {
    this.ending ??= ending;
    this.stopping.abort();
    this.capacity.close();
    this.checked.notify();
    this.beatNow.notify();
  }

  private get load(): Load {
    const { queues, verifier, settler, sender, destination } = this;
    const roundTrip = Math.max(sender.concurrency.limit * destination.maxEntries, MIN_READY_QUEUES);
    const excess = verifier.backlog + settler.backlog - MAX_UNSETTLED_ROWS;
    // An outbox that takes no outcomes stops its own claims, and must not stop those of others.
    const blocked = !verifier.trusted || (excess >= 0 && excess >= settler.stalled);
    return { rows: queues.rows, bytes: queues.bytes, saturated: queues.readyCount >= roundTrip, blocked };
  }

  /** Only a relay with a heartbeat can own an outbox. */
  private onWorking(needsBeat: boolean): void {
    if (needsBeat || !this.working) this.beatNow.notify();
    this.working = true;
    this.databaseTrouble = null;
  }

  private onClaimed(leased: number): void {
    this.hadBacklog ||= leased >= BACKLOG_ROWS || this.queues.bytes >= CLAIM_BYTES;
    if (leased > 0) this.sender.work.notify();
    else this.onProgress();
  }

  /** A wrong setting shows at the start. Once the relay has worked, any fault but a new binding may pass. */
  private onFailed(error: unknown, table?: string): void {
    const rebound = codeOf(error) === 'BOUND_ELSEWHERE' && !this.store.isPattern;
    if (error instanceof OutboxError && (!this.working || rebound)) this.end({ error });
    else this.databaseFailed(error, table);
    this.onProgress();
  }

  private onProgress(): void {
    const { supervisor, verifier, options } = this;
    this.capacity.grant();
    if (this.queues.rows > 0) return;
    if ((this.hadBacklog || options.drain) && supervisor.every((reader) => !reader.hasWork)) {
      this.hadBacklog = false;
      verifier.flush();
    }
    // Whatever was failing has been dealt with some other way.
    const mayBeOver = verifier.trouble && verifier.trusted && !this.sender.isPaused;
    if (mayBeOver && supervisor.every((reader) => reader.isIdle)) verifier.trouble = null;
    this.endDrainIfUnsubscribed();
  }

  /** A drain does not wait for a subscriber, but needs none if there is nothing to send. */
  private endDrainIfUnsubscribed(): void {
    const { noSubscribers: error } = this.verifier;
    if (error && this.options.drain && this.supervisor.readers.some((reader) => reader.hasWork)) this.end({ error });
  }

  private endDrain(): void {
    const { readers } = this.supervisor;
    const paused = !this.store.isPattern && readers.some(({ state }) => state === 'paused');
    const pause = new OutboxError('PAUSED', 'The outbox is paused.', 'Run "outbox-relay resume" on the same table.');
    const error = readers.find(({ trouble }) => trouble?.code)?.error ?? (paused ? pause : undefined);
    this.end(error ? { error } : 'drained');
  }
}
