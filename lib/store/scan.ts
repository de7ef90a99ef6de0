import type { ScanPage, ScanRequest } from '../relay/store.ts';
import { call, plainArray } from './call.ts';
import type { Hints } from './claim.ts';
import { Floor, type Horizon, WriterWatch } from './floor.ts';
import { LOWEST_ORDER } from './functions.ts';
import type { Outbox } from './outbox.ts';

const PAGE_ROWS = 3000;
/** A pass that takes this much longer than its rows explain has stepped over many dead ones. */
const SLOW_MS = 10;
const ROW_MS = 0.005;
/** Each claim carries these aggregates, so the floor stops where there would be more. */
const MAX_LOW_KEYS = 1000;
/** While there is a floor, passes that ignore it take one part in this many of the time. */
const FULL_PASS_FACTOR = 50;
/** A delayed row that was due more than this before the floor, when it was written, waits for a full pass. */
const DUE_MARGIN_MS = 10_000;

interface Reply {
  readonly keys: string[] | null;
  readonly last_order: string | null;
  readonly rows_read: number;
  readonly leased_here: boolean | null;
  readonly leased_elsewhere: boolean | null;
  readonly low_keys: string[] | null;
  readonly low_orders: string[] | null;
  readonly first_due: string | null;
  readonly due_in_ms: number | null;
  readonly clock_us: string;
  readonly elapsed_ms: number;
}

interface Pass {
  /** The floor that it starts from, if any. */
  readonly from: Floor | undefined;
  readonly horizon: Horizon | undefined;
  /** How far it has read. */
  after: string;
  /** Where the next floor will be, and the aggregates with rows before it. */
  floorOrder: bigint | undefined;
  readonly low: Map<string, string>;
  deadMs: number;
}

/** Reads an outbox's pending rows page by page, and keeps a floor for as long as dead rows make that slow. */
export class Scans {
  /** For the next claim. */
  hints: Hints = {};
  private pass: Pass | undefined;
  private writers = new WriterWatch();
  private fullPassAt = 0;

  /** `slow`: whether the last full pass met many dead rows, so that the next should set a floor. */
  constructor(private slow = true) {}

  /** After a failure the database may be another, or at an earlier state. */
  reset(): void {
    this.hints = {};
    this.writers = new WriterWatch();
    if (this.pass) this.pass.floorOrder = undefined;
  }

  async next(outbox: Outbox, { start, relay, lostTokens, leaseMs }: ScanRequest): Promise<ScanPage> {
    const first = start !== undefined || !this.pass;
    if (first) this.pass = await this.begin(outbox, start === 'full');
    const pass = this.pass as Pass;
    const { from } = pass;
    const dueSince = from
      ? new Date(Math.max(Number(from.order) / 1000 - DUE_MARGIN_MS, 0)).toISOString()
      : '-infinity';
    const [reply] = (await call<Reply>(outbox, 'scan', [
      ...[relay, plainArray(lostTokens), leaseMs, pass.after, PAGE_ROWS],
      ...(first ? [dueSince, from?.lowKeys, from?.lowOrders] : [null, null, null]),
      (pass.floorOrder !== undefined && BigInt(pass.after) < pass.floorOrder - 1n) || first ? pass.floorOrder : null,
    ])) as [Reply];

    if (reply.first_due !== null) this.hints = { ...this.hints, dueSince: reply.first_due };
    if (from && Number(reply.clock_us) < from.leastClock() - reply.elapsed_ms * 1000) this.reset();
    this.noteLowRows(pass, reply);
    const deadMs = Math.max(reply.elapsed_ms - reply.rows_read * ROW_MS, 0);
    pass.deadMs += deadMs;
    pass.after = reply.last_order ?? pass.after;
    const last = reply.rows_read < PAGE_ROWS;
    if (last) this.end(pass);
    return {
      keys: reply.keys ?? [],
      rows: reply.rows_read,
      last,
      leasedHere: reply.leased_here ?? false,
      leasedElsewhere: reply.leased_elsewhere ?? false,
      dueInMs: reply.due_in_ms,
      // The next pass starts from the floor, and does not meet these dead rows.
      costMs: !from && pass.floorOrder !== undefined ? reply.elapsed_ms - deadMs : reply.elapsed_ms,
    };
  }

  private async begin(outbox: Outbox, full: boolean): Promise<Pass> {
    const horizon = this.slow ? await this.writers.horizon(outbox) : undefined;
    const from = full || performance.now() >= this.fullPassAt ? undefined : this.hints.floor;
    const after = from ? String(from.order - 1n) : LOWEST_ORDER;
    return { from, horizon, after, floorOrder: horizon && BigInt(horizon.order), low: new Map(), deadMs: 0 };
  }

  /** The aggregates come in the order of their lowest rows. */
  private noteLowRows(pass: Pass, { low_keys: keys, low_orders: orders }: Reply): void {
    for (const [index, key] of (keys ?? []).entries()) {
      const order = orders?.[index] as string;
      if (pass.floorOrder === undefined || pass.low.has(key)) continue;
      if (pass.low.size < MAX_LOW_KEYS) pass.low.set(key, order);
      else if (BigInt(order) < pass.floorOrder) pass.floorOrder = BigInt(order);
    }
  }

  private end({ from, horizon, floorOrder, low, deadMs }: Pass): void {
    if (!from) {
      this.slow = deadMs > SLOW_MS;
      this.fullPassAt = performance.now() + deadMs * FULL_PASS_FACTOR;
    }
    const floor = this.slow && horizon && floorOrder !== undefined ? new Floor(floorOrder, low, horizon) : undefined;
    this.hints = { ...this.hints, floor };
  }
}
