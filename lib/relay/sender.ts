import type { Destination, Failure, Verdict } from '../destinations/destination.ts';
import { UNANSWERED } from '../destinations/failures.ts';
import { messageOf } from '../errors.ts';
import { Signal, withDeadline } from '../waiting.ts';
import { backoffMs, ROW_BACKOFF_CAP_MS } from './backoff.ts';
import { Concurrency } from './concurrency.ts';
import type { AggregateQueue, Call, Queues } from './queues.ts';
import { RateLimit } from './rate-limit.ts';
import { type RelayLog, troubleOf } from './relay-log.ts';
import type { Settler } from './settler.ts';
import type { Verifier } from './verifier.ts';

/** An error that nobody can place parks a row after this many attempts, if other rows are going through. */
const UNKNOWN_ERROR_ATTEMPTS = 7;
const MAX_FAILING = 100_000;

const nameOfHead = ({ outbox, head }: AggregateQueue): string => `${outbox.store.table} ${head.sequence}`;

export interface SenderOptions {
  readonly callTimeoutMs: number;
  readonly maxRate?: number;
}

/** Fills calls from the queues, and acts on the result of every entry. `replay --to` uses it too, with no leases. */
export class Sender {
  readonly concurrency = new Concurrency();
  readonly work = new Signal();
  /** The rows that have met an unknown error, and when the newest of them was first sent. */
  private readonly failing = new Set<string>();
  private newFailureAt = 0;
  /** When the destination last accepted an event. */
  private acceptedAt = Number.NEGATIVE_INFINITY;
  /** Until when it has asked to be sent nothing. */
  private pausedUntil = 0;
  private readonly rate: RateLimit | undefined;

  constructor(
    private readonly destination: Destination,
    private readonly queues: Queues,
    private readonly verifier: Pick<Verifier, 'trusted' | 'trouble' | 'startedOverAt' | 'accepted' | 'callFailed'>,
    private readonly settler: Pick<Settler, 'releaseQueue' | 'postponeRetries'>,
    private readonly log: Pick<RelayLog, 'destinationFailed'>,
    private readonly options: SenderOptions,
    private readonly onProgress: () => void,
  ) {
    this.rate = options.maxRate ? new RateLimit(options.maxRate) : undefined;
  }

  get isPaused(): boolean {
    return performance.now() < this.pausedUntil;
  }

  /** Runs until `stop`, then waits for the calls in flight. */
  async run(stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', this.work.notify);
    while (!stop.aborted) {
      const delayMs = this.startCalls();
      this.onProgress();
      await this.work.wait(delayMs);
    }
    while (this.concurrency.inFlight > 0) await this.work.wait();
  }

  /** Starts what may be started, and returns the milliseconds until more may be. */
  private startCalls(): number {
    while (this.verifier.trusted && this.queues.readyCount > 0) {
      const now = performance.now();
      const { maxEntries, maxBytes, combine } = this.destination;
      const delay = Math.max(
        this.pausedUntil - now,
        this.concurrency.delayMs(now),
        this.rate?.delayMs(now, maxEntries) ?? 0,
      );
      if (delay > 0) return delay;

      const maxRows = this.rate?.available(now) ?? Number.POSITIVE_INFINITY;
      const call = this.queues.take({ maxEntries, maxBytes, maxRows, combine, prepare: this.prepare }, now);
      for (const [queue, refusal] of call.unsendable) this.settler.releaseQueue(queue, refusal);
      this.rate?.spend(call.rows);
      if (call.rows > 0) void this.send(call, now);
    }
    return Number.POSITIVE_INFINITY;
  }

  private readonly prepare: Destination['prepare'] = (event) => {
    try {
      return this.destination.prepare(event);
    } catch (error) {
      return { kind: 'refused', reason: messageOf(error) };
    }
  };

  private async send({ queues, entries }: Call, startedAt: number): Promise<void> {
    this.concurrency.inFlight += 1;
    const result = await withDeadline(this.options.callTimeoutMs, (signal) =>
      this.destination.send(entries, signal),
    ).catch((error: unknown): Failure => ({ kind: 'unavailable', reason: messageOf(error) }));

    const now = performance.now();
    const failedWhole = 'kind' in result;
    const verdicts = queues.map((_, index): Verdict => (failedWhole ? result : (result[index] ?? UNANSWERED)));
    this.record(queues, verdicts, startedAt, now);
    if (failedWhole && result.kind !== 'throttled') this.verifier.callFailed();
    for (const [index, queue] of queues.entries()) {
      this.conclude(queue, verdicts[index] as Verdict, failedWhole ? queues.length : 1, startedAt, now);
    }
    this.concurrency.inFlight -= 1;
    this.work.notify();
  }

  private record(
    queues: readonly AggregateQueue[],
    verdicts: readonly Verdict[],
    startedAt: number,
    now: number,
  ): void {
    const faults = verdicts.filter(
      (verdict): verdict is Failure => verdict !== 'accepted' && verdict.kind !== 'refused',
    );
    const [fault] = faults;
    const anyAccepted = verdicts.includes('accepted');
    if (fault) this.report(fault, faults.length, now);
    if (anyAccepted) {
      this.acceptedAt = now;
      if (this.verifier.trusted && now >= this.pausedUntil) this.verifier.trouble = null;
    }
    if (faults.some(({ kind }) => kind === 'throttled')) {
      this.concurrency.failed(startedAt, now);
    } else if (anyAccepted) {
      this.concurrency.succeeded();
    } else if (fault && !(fault.kind === 'unknown' && queues.every((queue) => this.isSuspect(queue)))) {
      const onlyRetries = queues.every((queue) => queue.head.attempts > 0);
      this.concurrency.failed(startedAt, now, onlyRetries);
      const { pauses } = this.concurrency;
      if (onlyRetries && pauses > 0) this.settler.postponeRetries(backoffMs(pauses, ROW_BACKOFF_CAP_MS));
    }
  }

  /** A pause stays on record while it lasts, whatever the calls that were in flight bring. */
  private report({ reason, retryAfterMs = 0 }: Failure, count: number, now: number): void {
    const until = new Date(Date.now() + retryAfterMs).toISOString().replace(/\.\d+/, '');
    const trouble = troubleOf(retryAfterMs ? `${reason}, and Retry-After pauses all sending until ${until}` : reason);
    this.log.destinationFailed(count, trouble);
    if (now + retryAfterMs < this.pausedUntil) return;
    this.verifier.trouble = trouble;
    this.pausedUntil = now + retryAfterMs;
  }

  /** `sharedBy` is how many entries share the verdict, any one of which may have caused it. */
  private conclude(queue: AggregateQueue, verdict: Verdict, sharedBy: number, startedAt: number, now: number): void {
    if (startedAt <= this.verifier.startedOverAt) {
      this.settler.releaseQueue(queue);
    } else if (verdict === 'accepted') {
      this.verifier.accepted(this.queues.advance(queue), now);
    } else if (verdict.kind === 'throttled') {
      this.queues.requeue(queue);
    } else if (sharedBy > 1) {
      queue.callLimit = Math.ceil(sharedBy / 2);
      this.queues.requeue(queue);
    } else if (queue.inFlight > 1) {
      queue.suspects = queue.inFlight;
      this.queues.requeue(queue);
    } else {
      const retryInMs = this.isRowsFault(verdict, queue, startedAt)
        ? undefined
        : backoffMs(queue.head.attempts, ROW_BACKOFF_CAP_MS);
      this.settler.releaseQueue(queue, { reason: verdict.reason, retryInMs });
    }
  }

  /** In an outage every new row fails, so a row is suspected only if one has been accepted since the last new one failed. */
  private isSuspect(queue: AggregateQueue): boolean {
    return this.acceptedAt > this.newFailureAt && this.failing.has(nameOfHead(queue));
  }

  private isRowsFault({ kind }: Failure, queue: AggregateQueue, startedAt: number): boolean {
    if (kind !== 'unknown') return kind === 'refused';
    if (this.failing.has(nameOfHead(queue)))
      return queue.head.attempts >= UNKNOWN_ERROR_ATTEMPTS && this.isSuspect(queue);
    if (this.failing.size >= MAX_FAILING) this.failing.clear();
    this.failing.add(nameOfHead(queue));
    this.newFailureAt = Math.max(this.newFailureAt, startedAt);
    return false;
  }
}
