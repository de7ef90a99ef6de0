import type { Destination, Entry, Failure } from '../destinations/destination.ts';
import type { OutboxEvent } from '../event/event.ts';
import type { Lease, OutboxStore } from './store.ts';

/** A row that this relay has leased, from its claim until it is settled. */
export interface LeasedRow extends Lease {
  readonly queue: AggregateQueue;
  /** Where it is, or would be set aside, in its aggregate's queue in the table. */
  readonly queuePosition: string;
  readonly attempts: number;
  /** The memory that it stands for. */
  readonly bytes: number;
  /** After this time the lease could run out before the row is marked, so it is not sent. */
  readonly sendBy: number;
  /** Both are dropped when the row leaves its queue, since it may then wait seconds for its mark. */
  event: OutboxEvent | undefined;
  /** Made at the last moment, so that it is short-lived: the garbage collector is much of the relay's work. */
  entry: Entry | Failure | undefined;
  acceptedAt: number | undefined;
  reason: string | undefined;
  retryInMs: number | undefined;
}

/** The rows that this relay holds of one outbox. */
export class OutboxQueues {
  readonly byKey = new Map<string, AggregateQueue>();
  /** Queues that have no row in flight, and some to send. */
  readonly ready = new Set<AggregateQueue>();
  /** Queues that have given rows back to the table, and that nothing may join until they are reopened. */
  readonly closed = new Set<AggregateQueue>();
  /** Rows that are leased and not yet settled. */
  held = 0;
  accepted = 0;
  /** While set, rows are released instead of sent. */
  halted = false;
  /** Why its outcomes cannot be written. Nothing more is claimed until they can. */
  settleError: unknown;

  constructor(
    readonly store: OutboxStore,
    /** Called after each batch of rows has been settled. `releaseRefused`: one is left with neither a lease nor a queue. */
    readonly onSettled: (releaseRefused: boolean) => void,
  ) {}

  queueFor(key: string): AggregateQueue {
    let queue = this.byKey.get(key);
    if (!queue) {
      queue = new AggregateQueue(this, key);
      this.byKey.set(key, queue);
    }
    return queue;
  }

  hold(queue: AggregateQueue): void {
    queue.held += 1;
    this.held += 1;
  }

  releasing({ queue, queuePosition }: LeasedRow): void {
    const position = BigInt(queuePosition);
    this.closed.add(queue);
    queue.releasing += 1;
    if (queue.releasedFrom === undefined || position < queue.releasedFrom) queue.releasedFrom = position;
  }

  settled({ queue }: LeasedRow, released: boolean): void {
    this.held -= 1;
    queue.held -= 1;
    if (released) queue.releasing -= 1;
    this.forgetIfIdle(queue);
  }

  /**
   * Opens the queues whose rows are all back in the table, and says from where each must be read again. It is called
   * between claims, so that no claim can have missed those rows and then find the queue open.
   */
  *reopen(): Generator<[key: string, from: bigint]> {
    for (const queue of this.closed) {
      if (queue.releasing > 0 || queue.rows.length > 0) continue;
      yield [queue.key, queue.releasedFrom as bigint];
      this.closed.delete(queue);
      queue.releasedFrom = undefined;
      this.forgetIfIdle(queue);
    }
  }

  private forgetIfIdle(queue: AggregateQueue): void {
    if (queue.held === 0 && !queue.isClosed) this.byKey.delete(queue.key);
  }
}

/** One aggregate's unsent rows. Only one message of it may be in flight, since entries of a call fail independently. */
export class AggregateQueue {
  readonly rows: LeasedRow[] = [];
  /** Its rows whose release is not yet written, and the lowest position of any that it has released. */
  releasing = 0;
  releasedFrom: bigint | undefined;
  /** Its rows that are not yet settled. */
  held = 0;
  /** How many of its first rows are in the message that is in flight. */
  inFlight = 0;
  /** How many of its first rows must each go in a message of their own, to find which of them fails. */
  suspects = 0;
  /** The most entries of a call that it may be part of. Halved each time such a call fails whole. */
  callLimit = Number.POSITIVE_INFINITY;

  constructor(
    readonly outbox: OutboxQueues,
    readonly key: string,
  ) {}

  get isClosed(): boolean {
    return this.releasedFrom !== undefined;
  }

  get head(): LeasedRow {
    return this.rows[0] as LeasedRow;
  }
}

export interface CallRequest extends Pick<Destination, 'maxEntries' | 'maxBytes' | 'combine' | 'prepare'> {
  readonly maxRows: number;
}

/** The entries of a queue's first rows, up to the first that can never be sent. */
function entriesOf({ rows }: AggregateQueue, most: number, prepare: Destination['prepare']): Entry[] {
  const entries: Entry[] = [];
  for (const row of rows) {
    row.entry ??= prepare(row.event as OutboxEvent);
    if ('kind' in row.entry || entries.push(row.entry) === most) break;
  }
  return entries;
}

export interface Call {
  readonly queues: AggregateQueue[];
  readonly entries: Entry[];
  rows: number;
  /** Queues that must be released instead, with the reason if the first row can never be sent. */
  readonly unsendable: [AggregateQueue, Failure?][];
}

/** Every aggregate that the relay has unsent rows of. Outboxes take turns, and so do the aggregates of each. */
export class Queues {
  rows = 0;
  bytes = 0;
  readonly outboxes = new Set<OutboxQueues>();
  /** How many queues wait for a call. */
  readyCount = 0;
  /** The outboxes that have such a queue. */
  private readonly readyOutboxes = new Set<OutboxQueues>();

  /** The queues that wait for a call, in their turn. */
  *waiting(): Generator<AggregateQueue> {
    for (const outbox of this.readyOutboxes) yield* outbox.ready;
  }

  push(row: LeasedRow): void {
    const { queue } = row;
    queue.rows.push(row);
    this.rows += 1;
    this.bytes += row.bytes;
    if (queue.rows.length === 1) this.addReady(queue);
  }

  /** Fills one call from the queues whose turn it is. */
  take({ maxEntries, maxBytes, maxRows, combine, prepare }: CallRequest, now: number): Call {
    const call: Call = { queues: [], entries: [], rows: 0, unsendable: [] };
    let room = maxEntries;
    let bytes = 0;
    for (const queue of this.waiting()) {
      const { head } = queue;
      if (head.sendBy <= now || queue.outbox.halted) {
        call.unsendable.push([queue]);
        continue;
      }
      room = Math.min(room, queue.callLimit);
      if (call.queues.length >= room || call.rows >= maxRows) break;
      // A row that has failed goes alone, so that a failure can be put down to it.
      const alone = queue.suspects > 0 || head.attempts > 0;
      head.entry ??= prepare(head.event as OutboxEvent);
      if ('kind' in head.entry) {
        call.unsendable.push([queue, head.entry]);
        continue;
      }
      const batch = combine?.(entriesOf(queue, alone ? 1 : maxRows - call.rows, prepare));
      const entry = batch?.entry ?? head.entry;
      bytes += entry.bytes;
      if (call.queues.length > 0 && bytes > maxBytes) break;
      queue.inFlight = batch?.count ?? 1;
      call.queues.push(queue);
      call.entries.push(entry);
      call.rows += queue.inFlight;
      this.deleteReady(queue);
    }
    const served = call.queues.at(-1)?.outbox;
    if (served && this.readyOutboxes.delete(served)) this.readyOutboxes.add(served);
    return call;
  }

  /** Removes the rows that were accepted, and lets the next go. */
  advance(queue: AggregateQueue): LeasedRow[] {
    const rows = this.remove(queue, queue.inFlight);
    queue.outbox.accepted += rows.length;
    queue.suspects = Math.max(queue.suspects - rows.length, 0);
    queue.callLimit = Number.POSITIVE_INFINITY;
    this.requeue(queue);
    return rows;
  }

  /** Sends the queue to the back of the ready ones. */
  requeue(queue: AggregateQueue): void {
    queue.inFlight = 0;
    if (queue.rows.length > 0) this.addReady(queue);
  }

  /** Removes a queue's unsent rows, for the caller to release. */
  truncate(queue: AggregateQueue): LeasedRow[] {
    const rows = this.remove(queue, queue.rows.length);
    queue.suspects = 0;
    this.deleteReady(queue);
    this.requeue(queue);
    return rows;
  }

  private addReady(queue: AggregateQueue): void {
    this.readyOutboxes.add(queue.outbox);
    queue.outbox.ready.add(queue);
    this.readyCount += 1;
  }

  private deleteReady(queue: AggregateQueue): void {
    const { outbox } = queue;
    if (outbox.ready.delete(queue)) this.readyCount -= 1;
    if (outbox.ready.size === 0) this.readyOutboxes.delete(outbox);
  }

  private remove(queue: AggregateQueue, count: number): LeasedRow[] {
    const rows = queue.rows.splice(0, count);
    for (const row of rows) {
      row.event = undefined;
      row.entry = undefined;
      this.bytes -= row.bytes;
    }
    this.rows -= rows.length;
    return rows;
  }
}
