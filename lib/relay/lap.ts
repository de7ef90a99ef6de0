import type { Claim } from './store.ts';

const QUICKEST_POLL_MS = 4;
const IDLE_POLL_MS = 110;
const DEAREST_POLL_MS = 5000;
/** A lap that finds this many rows is keeping up with a backlog, and the next starts at once. */
const BUSY_LAP_ROWS = 200;

/** What one pass over the whole outbox has found so far. */
export class Lap {
  admitted = 0;
  leased = 0;
  moreComing = false;
  obstacle: string | null = null;
  private costMs = 0;

  /** `cleanStart`: it began at the first aggregate, with the relay holding nothing. */
  constructor(private readonly cleanStart: boolean) {}

  add(claim: Claim & { admitted: number }, costMs: number): void {
    this.admitted += claim.admitted;
    this.leased += claim.rows.length;
    this.moreComing ||= claim.moreComing;
    this.obstacle ??= claim.obstacle;
    this.costMs += costMs;
  }

  get foundNothing(): boolean {
    return this.leased === 0 && !this.moreComing && this.obstacle === null;
  }

  get foundBacklog(): boolean {
    return this.admitted >= BUSY_LAP_ROWS;
  }

  get provesEmpty(): boolean {
    return this.cleanStart && this.foundNothing;
  }

  /**
   * The wait before the next lap: short while events flow, easing off when they stop. Where laps are dear, as under
   * a long transaction or among many parked rows, fruitless ones take at most about half of one database process.
   */
  restMs(quietMs: number): number {
    if (this.foundBacklog) return 0;
    const poll = Math.min(Math.max(quietMs / 4, QUICKEST_POLL_MS), IDLE_POLL_MS);
    const dear = this.costMs * (quietMs > 1000 ? 4 : 1) - this.admitted;
    return Math.max(poll, Math.min(dear, DEAREST_POLL_MS));
  }
}
