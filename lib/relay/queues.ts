import type { Destination, Entry } from '../destinations/destination.ts';
import type { Lease, OutboxStore } from './store.ts';

/** A row that this relay has leased, from its claim until it is settled. */
export interface LeasedRow extends Lease {
  readonly queue: AggregateQueue;
  readonly attempts: number;
  /** The memory that it stands for. */
  readonly bytes: number;
  /** After this time the lease could run out before the row is marked, so it is not sent. */
  readonly sendBy: number;
  /** Dropped when the row leaves its queue, since it may then wait seconds for its mark. */
  entry: Entry | undefined;
  acceptedAt: number | undefined;
  reason: string | undefined;
  retryInMs: number | undefined;
}

/** The rows that this relay holds of one outbox. */
export class OutboxQueues {
  readonly byKey = new Map<string, AggregateQueue>();
  /** Queues with unsent rows. */
  readonly unsent = new Set<AggregateQueue>();
  /** Those of them that have no row in flight. */
  readonly ready = new Set<AggregateQueue>();
  /** Rows that are leased and not yet settled. */
  held = 0;
  accepted = 0;
  /** While set, rows are released instead of sent. */
  halted = false;
  /** Why its outcomes cannot be written. Nothing more is claimed until they can. */
  settleError: unknown;

  constructor(
    readonly store: OutboxStore,
    /** Called after each batch of rows has been settled. `released`: some of them are pending again. */
    readonly onSettled: (released: boolean) => void,
  ) {}

  /** The queue that a claimed row continues, or none if the row ahead of it is not safely on its way. */
  queueFor(key: string, follows: string | undefined): AggregateQueue | undefined {
    if (follows === undefined) return new AggregateQueue(this, key);
    const queue = this.byKey.get(key);
    return queue?.tail === follows ? queue : undefined;
  }

  hold(queue: AggregateQueue): void {
    queue.held += 1;
    this.held += 1;
  }

  settled(queue: AggregateQueue): void {
    if (--queue.held === 0 && this.byKey.get(queue.key) === queue) this.byKey.delete(queue.key);
    this.held -= 1;
  }
}

/** One aggregate's unsent rows. Only one message of it may be in flight, since entries of a call fail independently. */
export class AggregateQueue {
  readonly rows: LeasedRow[] = [];
  /** The sequence of the last row that is accepted or queued. Only the row that follows it may join. */
  tail: string | undefined;
  lastAccepted: string | undefined;
  /** Its rows that are not yet settled. */
  held = 0;
  /** How many of its first rows are in the message that is in flight. */
  inFlight = 0;
  /** How many of its first rows must each go in a message of their own, to find which of them fails. */
  suspects = 0;
  /** Set when its earlier acknowledgements proved worthless, after which nothing more of it may count. */
  abandoned = false;
  /** The most entries of a call that it may be part of. Halved each time such a call fails whole. */
  callLimit = Number.POSITIVE_INFINITY;

  constructor(
    readonly outbox: OutboxQueues,
    readonly key: string,
  ) {}

  get head(): LeasedRow {
    return this.rows[0] as LeasedRow;
  }
}

export type CallLimits = Pick<Destination, 'maxEntries' | 'maxBytes' | 'combine'> & { readonly maxRows: number };

export interface Call {
  readonly queues: AggregateQueue[];
  readonly entries: Entry[];
  readonly rows: number;
}

/** Every aggregate that the relay has unsent rows of. Outboxes take turns, and so do the aggregates of each. */
export class Queues {
  rows = 0;
  bytes = 0;
  readonly outboxes = new Set<OutboxQueues>();
  /** How many queues wait for a call. */
  readyCount = 0;
  /** The outboxes that have such a queue. */
  private readonly turns = new Set<OutboxQueues>();

  /** The queues that wait for a call, in their turn. */
  *waiting(): Generator<AggregateQueue> {
    for (const outbox of this.turns) yield* outbox.ready;
  }

  push(row: LeasedRow): void {
    const { queue } = row;
    if (queue.tail === undefined) queue.outbox.byKey.set(queue.key, queue);
    queue.outbox.hold(queue);
    queue.rows.push(row);
    queue.tail = row.sequence;
    this.rows += 1;
    this.bytes += row.bytes;
    if (queue.rows.length > 1) return;
    queue.outbox.unsent.add(queue);
    this.addReady(queue);
  }

  /** Fills one call from the queues whose turn it is. Those that must not be sent are returned apart. */
  take({ maxEntries, maxBytes, maxRows, combine }: CallLimits, now: number): Call & { stale: AggregateQueue[] } {
    const call = { queues: [] as AggregateQueue[], entries: [] as Entry[], rows: 0, stale: [] as AggregateQueue[] };
    let room = maxEntries;
    let bytes = 0;
    for (const queue of this.waiting()) {
      const { head } = queue;
      if (head.sendBy <= now || queue.outbox.halted) {
        call.stale.push(queue);
        continue;
      }
      room = Math.min(room, queue.callLimit);
      if (call.queues.length >= room || call.rows >= maxRows) break;
      // A row that has failed goes alone, so that a failure can be put down to it.
      const most = queue.suspects > 0 || head.attempts > 0 ? 1 : maxRows - call.rows;
      const batch = combine?.(queue.rows.slice(0, most).map((row) => row.entry as Entry));
      const entry = batch?.entry ?? (head.entry as Entry);
      bytes += entry.bytes;
      if (call.queues.length > 0 && bytes > maxBytes) break;
      queue.inFlight = batch?.count ?? 1;
      call.queues.push(queue);
      call.entries.push(entry);
      call.rows += queue.inFlight;
      this.deleteReady(queue);
    }
    const served = call.queues.at(-1)?.outbox;
    if (served && this.turns.delete(served)) this.turns.add(served);
    return call;
  }

  /** Removes the rows that were accepted, and lets the next go. */
  advance(queue: AggregateQueue): LeasedRow[] {
    const rows = this.remove(queue, queue.inFlight);
    queue.outbox.accepted += rows.length;
    queue.lastAccepted = rows.at(-1)?.sequence;
    queue.suspects = Math.max(queue.suspects - rows.length, 0);
    queue.callLimit = Number.POSITIVE_INFINITY;
    this.requeue(queue);
    return rows;
  }

  /** Sends the queue to the back of the ready ones. */
  requeue(queue: AggregateQueue): void {
    queue.inFlight = 0;
    if (queue.rows.length > 0) this.addReady(queue);
    else queue.outbox.unsent.delete(queue);
  }

  /** Removes a queue's unsent rows, for the caller to release. */
  truncate(queue: AggregateQueue): LeasedRow[] {
    const rows = this.remove(queue, queue.rows.length);
    queue.tail = queue.lastAccepted;
    queue.suspects = 0;
    this.deleteReady(queue);
    this.requeue(queue);
    return rows;
  }

  /** Makes every aggregate start again from the store. */
  abandonAll(): void {
    for (const outbox of this.outboxes) {
      for (const queue of outbox.unsent) queue.abandoned = true;
      outbox.byKey.clear();
    }
  }

  private addReady(queue: AggregateQueue): void {
    this.turns.add(queue.outbox);
    queue.outbox.ready.add(queue);
    this.readyCount += 1;
  }

  private deleteReady(queue: AggregateQueue): void {
    const { outbox } = queue;
    if (outbox.ready.delete(queue)) this.readyCount -= 1;
    if (outbox.ready.size === 0) this.turns.delete(outbox);
  }

  private remove(queue: AggregateQueue, count: number): LeasedRow[] {
    const rows = queue.rows.splice(0, count);
    for (const row of rows) {
      row.entry = undefined;
      this.bytes -= row.bytes;
    }
    this.rows -= rows.length;
    return rows;
  }
}
