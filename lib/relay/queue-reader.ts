import { backoffMs, PROBE_BACKOFF_CAP_MS } from './backoff.ts';
import type { Claimer, WantedRow } from './claimer.ts';
import type { Claim, Ownership, QueueHead } from './store.ts';

/** How soon to look again at an aggregate that has enough rows queued in the relay. */
const FULL_RETRY_MS = 10;
/** The most positions that are remembered in each of two generations. */
const REMEMBERED = 50_000;

interface WaitingQueue {
  readAt: number;
  /** How often in a row its first row was found leased. */
  leasedReads: number;
}

/**
 * Leases the rows that were set aside, from the head of each aggregate's queue. The table is the truth: all that this
 * remembers only spares it reading, and may be forgotten.
 */
export class QueueReader {
  /** False for as long as no row is known to have been set aside, which spares each claim from looking. */
  inUse = false;
  /** When to read next. */
  readAt = Number.POSITIVE_INFINITY;
  /** The aggregates whose queues may have rows, in their turn. A parked one is left out until an operator acts. */
  readonly waiting = new Map<string, WaitingQueue>();
  /**
   * By aggregate, the position up to which its rows are gone or in this relay's hands. Under an old snapshot, vacuum
   * cannot remove those from the index, and a read from the start would step over all of them.
   */
  private recent = new Map<string, string>();
  private older = new Map<string, string>();

  constructor(private readonly claimer: Claimer) {}

  after(key: string): string | undefined {
    return this.recent.get(key) ?? this.older.get(key);
  }

  /** Forgets the positions that have not been used since the last call. */
  age(): void {
    [this.older, this.recent] = [this.recent, new Map()];
  }

  /** The aggregate has set-aside rows, of which the first may be at `from`. */
  expect(key: string, from?: bigint): void {
    this.inUse = true;
    const after = this.after(key);
    if (from !== undefined && after !== undefined && BigInt(after) >= from) this.remember(key, String(from - 1n));
    if (from === undefined && this.waiting.has(key)) return;
    this.waiting.set(key, { readAt: 0, leasedReads: 0 });
    this.readAt = 0;
  }

  /** Takes note of a listing. The first rows of an aggregate that the relay `holds` are its own. */
  listed(heads: readonly QueueHead[], holds: (key: string) => boolean): void {
    for (const { key, position, parked } of heads) {
      if (!parked) this.expect(key, holds(key) ? BigInt(this.after(key) ?? position) + 1n : BigInt(position));
    }
  }

  /** Only for a claim that looked in the queues. Any other may have passed rows that an operator had just put there. */
  advancePast({ leased }: Claim): void {
    for (const { row, sequence } of leased) this.remember(row.key, row.queuePosition ?? sequence);
  }

  /** Claims the next rows of the aggregates whose turn it is, but none of the `skipped` ones. */
  async claimNext(
    ownership: Ownership,
    rows: number,
    skipped: ReadonlyMap<string, unknown>,
  ): Promise<Claim | undefined> {
    const { claimer, waiting } = this;
    const { maxRows, maxBytes } = claimer.limits(rows);
    const chosen = this.chooseNext(Math.ceil(maxRows / 2), skipped);
    if (chosen.size === 0) return undefined;
    const maxRun = Math.min(Math.floor(maxRows / chosen.size), claimer.maxRun / 2);
    const found: WantedRow[] = await ownership.readQueues({ queuesAfter: chosen, maxRun, maxBytes });

    const runs = new Map<string, number>();
    for (const row of found) {
      const run = runs.get(row.key) ?? 0;
      const holdMs = run < 0 ? 0 : claimer.holdMs(row);
      row.wanted = run >= 0 && holdMs === 0;
      runs.set(row.key, row.wanted ? run + 1 : -1);
      if (holdMs > 0) this.postpone(row, holdMs, run === 0);
    }
    const wanted = found.filter((row) => row.wanted);
    const fitting = await claimer.load(ownership, wanted);
    const claim = await claimer.claim(ownership, fitting);
    this.advancePast(claim);

    const unfinished = new Set([...wanted.slice(fitting.length).map(({ key }) => key), ...claim.missed.keys()]);
    for (const key of chosen.keys()) {
      const [run = 0, queue] = [runs.get(key), waiting.get(key)];
      // A listing that has come meanwhile may know of rows that this read could not see.
      if ((run < 0 && !unfinished.has(key)) || queue?.readAt === 0) continue;
      waiting.delete(key);
      if (run === maxRun || unfinished.has(key)) this.expect(key);
    }
    return claim;
  }

  /** Also finds when to read next. Each aggregate that it picks has an infinite `readAt` until its read is over. */
  private chooseNext(limit: number, skipped: ReadonlyMap<string, unknown>): Map<string, string | undefined> {
    const now = performance.now();
    const chosen = new Map<string, string | undefined>();
    this.readAt = Number.POSITIVE_INFINITY;
    for (const [key, queue] of this.waiting) {
      const full = this.claimer.roomFor(key) < this.claimer.maxRun / 2;
      if (skipped.has(key)) this.waiting.delete(key);
      else if (queue.readAt > now || full)
        this.readAt = Math.min(this.readAt, Math.max(queue.readAt, now + FULL_RETRY_MS));
      else if (chosen.size === limit) {
        this.readAt = 0;
        break;
      } else {
        chosen.set(key, this.after(key));
        queue.readAt = Number.POSITIVE_INFINITY;
      }
    }
    return chosen;
  }

  private postpone({ key, hold, queuePosition }: WantedRow, holdMs: number, isHead: boolean): void {
    const queue = this.waiting.get(key);
    if (!queue || queue.readAt === 0) return;
    if (isHead) this.remember(key, String(BigInt(queuePosition as string) - 1n));
    if (hold?.state === 'parked') {
      this.waiting.delete(key);
      return;
    }
    // A backoff ends when it says, whereas a lease usually ends early, with a mark.
    const ms =
      hold?.state === 'sending' ? Math.min(holdMs, backoffMs(queue.leasedReads++, PROBE_BACKOFF_CAP_MS)) : holdMs;
    queue.readAt = performance.now() + ms;
    this.readAt = Math.min(this.readAt, queue.readAt);
  }

  private remember(key: string, position: string): void {
    if (this.recent.size >= REMEMBERED) this.age();
    this.recent.set(key, position);
  }
}
