import { getHeapStatistics } from 'node:v8';

export const CLAIM_ROWS = 2000;
/** An outbox with little to send may always claim this many, so that another's backlog does not keep it waiting. */
export const SMALL_CLAIM_ROWS = 100;
/** The size of a large claim while small ones come too, since those wait behind it for its connection. */
const SHARING_CLAIM_ROWS = 500;
const SHARING_MS = 1000;
const QUEUED_ROWS = 20_000;
/** An event is copied several times before it is sent. Lambda fits the heap to the function's memory. */
const QUEUED_BYTES = Math.min(getHeapStatistics().heap_size_limit / 32, 24 * 2 ** 20);
export const CLAIM_BYTES = Math.round(QUEUED_BYTES / 4);
/** Under a rate limit, no more is held than this many seconds will send. */
const QUEUED_SECONDS = 2;
/** Leaves a connection for the watch and one for marks. */
const CONCURRENT_CLAIMS = 2;
/** Small claims go first, since each would otherwise wait out a large one. Large ones still get a turn this often. */
const LARGE_TURN_MS = 500;

/** What the relay holds now. */
export interface Load {
  readonly rows: number;
  readonly bytes: number;
  /** Whether enough aggregates already wait for a call to keep the sender busy. */
  readonly saturated: boolean;
  /** Whether nothing should be claimed at all. */
  readonly blocked: boolean;
}

/** Rations claims among the outboxes, in the order in which they ask, within bounds on rows and bytes. */
export class Capacity {
  private readonly maxRows: number;
  private readonly small: ((rows: number) => void)[] = [];
  private readonly large: ((rows: number) => void)[] = [];
  private claims = 0;
  private promisedRows = 0;
  private largeTurnAt = 0;
  private sharingUntil = 0;
  private closed = false;

  constructor(
    private readonly load: () => Load,
    { leaseMs, maxRate }: { readonly leaseMs: number; readonly maxRate?: number },
    private readonly onAsked?: () => void,
  ) {
    const seconds = Math.min(QUEUED_SECONDS, leaseMs / 4000);
    this.maxRows = Math.min(QUEUED_ROWS, Math.ceil((maxRate ?? Number.POSITIVE_INFINITY) * seconds));
  }

  /** Waits for room, and gives `claim` the number of rows that it may take. That is 0 once the relay is stopping. */
  async reserve<Result>(size: 'small' | 'large', claim: (rows: number) => Promise<Result>): Promise<Result> {
    if (size === 'small') this.sharingUntil = performance.now() + SHARING_MS;
    const rows = await new Promise<number>((resolve) => {
      this[size].push(resolve);
      this.grant();
      this.onAsked?.();
    });
    try {
      return await claim(rows);
    } finally {
      this.claims -= 1;
      this.promisedRows -= rows;
      this.grant();
    }
  }

  close(): void {
    this.closed = true;
    for (const resolve of [...this.small.splice(0), ...this.large.splice(0)]) resolve(0);
  }

  /** To be called whenever the load may have fallen. */
  grant(): void {
    if (this.closed) this.close();
    while (this.claims < CONCURRENT_CLAIMS && this.small.length + this.large.length > 0) {
      const { rows, bytes, saturated, blocked } = this.load();
      const room = blocked ? 0 : this.maxRows - rows - this.promisedRows;
      const claimRows = performance.now() < this.sharingUntil ? SHARING_CLAIM_ROWS : CLAIM_ROWS;
      const largeRows = Math.min(claimRows, Math.ceil(this.maxRows / 3));
      const smallRows = Math.min(SMALL_CLAIM_ROWS, largeRows);
      // Large claims leave room for a small one.
      const largeFits = room >= largeRows + (rows > 0 ? smallRows : 0) && bytes < QUEUED_BYTES && !saturated;
      const smallFits = room >= smallRows && bytes < QUEUED_BYTES + CLAIM_BYTES * 2;
      const largeTurn = this.small.length === 0 || performance.now() >= this.largeTurnAt;
      if (this.large.length > 0 && largeFits && largeTurn) {
        this.largeTurnAt = performance.now() + LARGE_TURN_MS;
        this.give(this.large, largeRows);
      } else if (this.small.length > 0 && smallFits) this.give(this.small, smallRows);
      else return;
    }
  }

  private give(waiting: ((rows: number) => void)[], rows: number): void {
    this.claims += 1;
    this.promisedRows += rows;
    waiting.shift()?.(rows);
  }
}
