import type { Claimer, WantedRow } from './claimer.ts';
import type { QueueReader } from './queue-reader.ts';
import type { Claim, Commit, Cursor, DueTime, LogRow, Ownership, Snapshot } from './store.ts';

const LOWEST = -(2n ** 63n) + 1n;
const HIGHEST = 2n ** 63n - 1n;
/** Finished entries are deleted once a second, or sooner when this many have been read. */
const TRIM_MS = 1000;
const TRIM_ROWS = 5000;
/** The next watch usually comes first. */
const UNWATCHED_RETRY_MS = 200;

const lower = (one: bigint, other: bigint): bigint => (one < other ? one : other);
const startOf = (position: bigint): Cursor => ({ position, xid: LOWEST, order: LOWEST });

/** Two entries of one transaction may stand for the same row. */
function withoutRepeats<Row extends LogRow>(rows: Row[]): Row[] {
  const entries = rows.filter((row, index) => row.position !== rows[index - 1]?.position);
  if (new Set(entries.map(({ xid }) => xid)).size === entries.length) return rows;
  const seen = new Set<string>();
  return rows.filter(({ table, ctid }) => !seen.has(table + ctid) && seen.add(table + ctid));
}

/**
 * Numbers an outbox's new rows in commit order.
 *
 * The invariant: every entry that the watch's snapshot can see, and that lies before the cursor, has no unnumbered row
 * left but those of skipped aggregates. The watch rewinds the cursor to each entry that it sees for the first time, and
 * a read stops at any that it has not seen yet. Reading an entry twice is harmless, since only unnumbered rows count.
 */
export class LogReader {
  /** When to read next. */
  readAt = Number.POSITIVE_INFINITY;
  /** Whether the last read left a backlog. */
  behind = false;
  private cursor = startOf(HIGHEST);
  /** Applied when the next read begins, together with the snapshot that it belongs to. */
  private rewoundTo = HIGHEST;
  private untrimmed: { from: bigint; to: bigint; rows: number } | undefined;
  private trimmedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly claimer: Claimer,
    private readonly queueReader: QueueReader,
  ) {}

  get trimAt(): number {
    if (!this.untrimmed) return Number.POSITIVE_INFINITY;
    return this.untrimmed.rows >= TRIM_ROWS ? 0 : this.trimmedAt + TRIM_MS;
  }

  /** Where the next read begins. */
  get position(): bigint {
    return lower(this.rewoundTo, this.cursor.position);
  }

  rewind(position: string | bigint): void {
    this.rewoundTo = lower(this.rewoundTo, BigInt(position));
    this.readAt = 0;
  }

  async fillIn(ownership: Ownership, commits: readonly Commit[] | null): Promise<void> {
    if (!commits) return;
    await ownership.fillIn(commits);
    for (const { last } of commits) this.rewind(last);
  }

  /** Claims the next rows, but none of the `skipped` aggregates. */
  async claimNext(ownership: Ownership, snapshot: Snapshot, rows: number, skipped: readonly string[]): Promise<Claim> {
    if (this.rewoundTo <= this.cursor.position) this.cursor = startOf(this.rewoundTo);
    [this.rewoundTo, this.readAt] = [HIGHEST, Number.POSITIVE_INFINITY];
    const { cursor, claimer, queueReader } = this;
    const limits = claimer.limits(rows);
    const page = await ownership.readLog({ cursor, snapshot, skipped, ...limits });
    const unwatched = page.findIndex((row) => row.unwatched);
    const watched = unwatched < 0 ? page : page.slice(0, unwatched);
    const found = this.choose(watched);
    const fitting = await claimer.load(ownership, found);

    const queuesAfter = new Map<string, string | undefined>();
    if (queueReader.inUse)
      for (const { key, wanted } of fitting) if (wanted) queuesAfter.set(key, queueReader.after(key));
    const claim = await claimer.claim(ownership, fitting, queuesAfter);
    if (queuesAfter.size > 0) queueReader.advancePast(claim);

    const cutShort = fitting.length < found.length;
    const more = cutShort || watched.length === limits.maxRows;
    const last = cutShort ? fitting.at(-1) : watched.at(-1);
    if (last) this.advance(last, more, watched.length);
    this.behind = more;
    if (more) this.readAt = 0;
    else if (unwatched >= 0) this.readAt = Math.min(this.readAt, performance.now() + UNWATCHED_RETRY_MS);
    return claim;
  }

  /** Deletes the entries that it has finished, and returns the first due time that they may have brought. */
  async trim(ownership: Ownership): Promise<DueTime | null> {
    const { untrimmed } = this;
    [this.untrimmed, this.trimmedAt] = [undefined, performance.now()];
    return untrimmed ? ownership.trimLog(untrimmed.from, untrimmed.to) : null;
  }

  /** Once a row must wait, so must the later ones of its aggregate. */
  private choose(page: readonly (LogRow & WantedRow)[]): (LogRow & WantedRow)[] {
    const room = new Map<string, number>();
    const found = withoutRepeats(page.filter(({ ctid }) => ctid !== null));
    for (const row of found) {
      const left = this.claimer.holdMs(row) > 0 ? 0 : (room.get(row.key) ?? this.claimer.roomFor(row.key));
      room.set(row.key, left - 1);
      row.wanted = left > 0;
    }
    return found;
  }

  private advance({ position, entryXid, xid, ctid, order }: LogRow, more: boolean, rows: number): void {
    const from = lower(this.untrimmed?.from ?? HIGHEST, this.cursor.position);
    // The next read may meet the same row again, numbered by then. Starting after it could pass one with the same order.
    const within = more && ctid !== null;
    this.cursor = {
      position: BigInt(position),
      xid: BigInt(entryXid ?? xid) + (within ? 0n : 1n),
      order: within ? BigInt(order) : LOWEST,
    };
    const to = this.untrimmed && this.untrimmed.to > this.cursor.position ? this.untrimmed.to : this.cursor.position;
    this.untrimmed = { from, to, rows: (this.untrimmed?.rows ?? 0) + rows };
  }
}
