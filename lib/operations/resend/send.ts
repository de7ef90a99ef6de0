import type { Destination } from '../../destinations/destination.ts';
import { groupId } from '../../destinations/fifo.ts';
import { OutboxError } from '../../errors.ts';
import type { OutboxEvent } from '../../event/event.ts';
import { type AggregateQueue, type LeasedRow, OutboxQueues, Queues } from '../../relay/queues.ts';
import { Sender } from '../../relay/sender.ts';
import type { Outcome } from '../../relay/settler.ts';
import type { OutboxStore, Trouble } from '../../relay/store.ts';
import { CHECK_INTERVAL_MS } from '../../relay/verifier.ts';
import { withDeadline } from '../../waiting.ts';
import { sentence } from '../wording.ts';
import type { History } from './collect.ts';

const CHECK_MS = 15_000;
const CALL_MS = 30_000;
/** A relay waits out any outage, but an operator is told after this long with nothing accepted. */
const OUTAGE_MS = 30_000;
/** How much is in memory, and so how much may be sent twice after a stop. */
const WINDOW_EVENTS = 2000;
const WINDOW_BYTES = 8 * 2 ** 20;

export interface SendOptions {
  /** Leaves out the events up to this rank. */
  readonly after?: number;
  readonly maxRate?: number;
  readonly signal: AbortSignal;
  /** Told of events that have surely arrived: how many more, and the `after` that leaves out no other. */
  readonly onSent: (events: number, after: number) => Promise<void>;
}

export const checkDestination = (destination: Destination): Promise<string> =>
  withDeadline(CHECK_MS, (signal) => destination.check(signal));

/** Returns false if `signal` ended the work first. */
export async function sendHistory(destination: Destination, history: History, options: SendOptions): Promise<boolean> {
  const { after, maxRate, signal, onSent } = options;
  const delivery = new Delivery(destination, maxRate);
  const identity = await checkDestination(destination);
  let checkedAt = performance.now();
  let accepted = 0;

  // A bus or topic acknowledges events that it delivers to nobody, so they count only after a later check.
  async function confirm(reached: number): Promise<void> {
    if (destination.acknowledgesBlindly && (await checkDestination(destination)) !== identity) {
      const problem = `The ${destination.name} was deleted and made again, so its latest events may be lost.`;
      throw new OutboxError('DESTINATION_MISSING', problem, 'Send them again.');
    }
    await onSent(accepted, reached);
    [accepted, checkedAt] = [0, performance.now()];
  }

  for (const { ranks, events, next } of windowsOf(history.events(after))) {
    const rows = await delivery.send(events, signal);
    const unsent = rows.find(({ acceptedAt }) => acceptedAt === undefined);
    const sent = unsent ? rows.indexOf(unsent) : rows.length;
    accepted += sent;
    const reached = ranks[sent] ?? next ?? (ranks.at(-1) as number) + 1;
    if (unsent || !next || performance.now() - checkedAt > CHECK_INTERVAL_MS) await confirm(reached - 1);
    if (!unsent) continue;
    if (signal.aborted) return false;
    const reason = unsent.reason ?? delivery.trouble?.reason ?? '';
    const problem = `Event ${events[sent]?.id} was not accepted by the ${destination.name}: ${sentence(reason)}`;
    const skip = unsent.reason ? ` To go on without that event, use --after ${reached}.` : '';
    throw new OutboxError('NOT_ACCEPTED', problem, `No later event of its aggregate was sent.${skip}`);
  }
  return true;
}

/** Takes the place of the verifier and the settler behind the relay's sender, for events that have no lease. */
class Delivery {
  readonly trusted = true;
  readonly startedOverAt = Number.NEGATIVE_INFINITY;
  trouble: Trouble | null = null;
  private readonly queues = new Queues();
  private readonly sender: Sender;
  private stop = new AbortController();
  private outage?: NodeJS.Timeout;

  constructor(destination: Destination, maxRate: number | undefined) {
    const log = { destinationFailed() {} };
    this.sender = new Sender(destination, this.queues, this, this, log, { callTimeoutMs: CALL_MS, maxRate }, () => {
      if (this.queues.rows === 0) this.stop.abort();
    });
  }

  /** Returns a row for each event: with `acceptedAt` if it was accepted, or with a `reason` if it was refused. */
  async send(events: readonly OutboxEvent[], signal: AbortSignal): Promise<LeasedRow[]> {
    const outbox = new OutboxQueues({ table: 'history' } as OutboxStore, () => {});
    const rows = events.map((event) => {
      const queue = outbox.queueFor(groupId(event));
      return { queue, event, sequence: event.sequence, attempts: 0, bytes: 0, sendBy: Infinity } as LeasedRow;
    });
    for (const row of rows) this.queues.push(row);
    this.stop = new AbortController();
    this.outage = setInterval(() => this.trouble && this.stop.abort(), OUTAGE_MS);
    await this.sender.run(AbortSignal.any([signal, this.stop.signal]));
    clearInterval(this.outage);
    return rows;
  }

  accepted(rows: readonly LeasedRow[], now: number): void {
    for (const row of rows) row.acceptedAt = now;
    this.outage?.refresh();
  }

  /** A refused event ends its aggregate's queue. One that failed otherwise waits where it is. */
  releaseQueue(queue: AggregateQueue, { reason, retryInMs }: Outcome = {}): void {
    if (retryInMs === undefined) {
      queue.head.reason = reason;
      this.queues.truncate(queue);
      return;
    }
    Object.assign(queue.head, { attempts: queue.head.attempts + 1 });
    setTimeout(() => {
      this.queues.requeue(queue);
      this.sender.work.notify();
    }, retryInMs).unref();
  }

  callFailed(): void {}
  postponeRetries(): void {}
}

interface Window {
  readonly ranks: number[];
  readonly events: OutboxEvent[];
  /** The rank of the first event of the next window. */
  readonly next?: number;
}

function* windowsOf(events: ReturnType<History['events']>): Generator<Window> {
  let window: Window = { ranks: [], events: [] };
  let bytes = 0;
  for (const [rank, event] of events) {
    if (window.events.length >= WINDOW_EVENTS || bytes > WINDOW_BYTES) {
      yield { ...window, next: rank };
      [window, bytes] = [{ ranks: [], events: [] }, 0];
    }
    window.ranks.push(rank);
    window.events.push(event);
    bytes += (event.payload?.length ?? 0) + (event.headers?.length ?? 0);
  }
  if (window.events.length > 0) yield window;
}
