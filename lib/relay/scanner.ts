import { Signal } from '../waiting.ts';
import type { Claimer, Tokens } from './claimer.ts';
import type { OutboxQueues } from './queues.ts';
import type { Claim, ScanRequest } from './store.ts';

const QUICKEST_PASS_MS = 250;
const USUAL_PASS_MS = 1000;
/** Among many outboxes, passes over one whose rows are blocked slow down to this. */
const BLOCKED_PASS_MS = 5000;
/** An outbox that reports its commits is scanned after each, and otherwise only in case a report was missed. */
const IDLE_PASS_MS = 120_000;
/** Scans that find nothing take at most one part in this many of a database process. */
const COST_FACTOR = 30;
/** Unless that would leave a late commit waiting for longer than this, and they then take a fifteenth. */
const PATIENCE_MS = 3000;
/** The scan time that is worth spending to find one row. */
const ROW_WORTH_MS = 0.1;
/** The next page is read once no more aggregates than this are left of the earlier ones. */
const LOW_KEYS = 1000;

export interface ScannerContext {
  readonly tokens: Tokens;
  readonly leaseMs: number;
  readonly drain?: boolean;
  readonly many: boolean;
  /** Runs a scan when a connection is free for it. */
  readonly inTurn: <Result>(scan: () => Promise<Result>) => Promise<Result>;
  /** Whether rows are on their way into the table, so that an empty one is not yet drained. */
  readonly moreComing?: () => boolean;
  /** How many outboxes share the time that is spent on polling. */
  readonly polled: () => number;
  readonly onScanned: () => void;
}

/** What one pass, and the claims from its start to the next pass, have found. */
class Findings {
  /** Rows that this relay holds or can take. */
  work = false;
  admitted = 0;
  blockedBy: string | null = null;
  costMs = 0;
  /** When the next pass is due at the latest, as for a delayed row. */
  dueAt = Number.POSITIVE_INFINITY;

  /** `waitingForOthers`: another relay holds rows, or rows are on their way into the table. */
  constructor(public waitingForOthers = false) {}

  passWithin(ms: number): void {
    this.dueAt = Math.min(this.dueAt, performance.now() + ms);
  }

  get wastedMs(): number {
    return this.costMs - this.admitted * ROW_WORTH_MS;
  }

  get blocked(): boolean {
    return this.waitingForOthers || this.blockedBy !== null;
  }
}

/** Passes over one outbox's pending rows again and again, and hands the aggregates that it finds to the poller. */
export class Scanner {
  /** Whether a pass is under way, and has pages left. */
  hasMore = true;
  /** Whether the last pass proved that nothing sendable is left. */
  drained = false;
  /** When a pass last had to leave rows to another relay. */
  waitedForOthersAt = 0;
  private findings = new Findings();
  private previous = this.findings;
  private blockedPasses = 0;
  /** Aggregates that this pass has found and no claim has yet looked at. */
  private readonly unclaimed = new Set<string>();
  private urgency: 'none' | 'soon' | 'now' = 'none';
  private readonly work = new Signal();

  constructor(
    private readonly outbox: OutboxQueues,
    private readonly claimer: Claimer,
    private readonly context: ScannerContext,
    private readonly offer: (keys: readonly string[], rows: number) => void,
  ) {}

  /** Why rows other than parked ones were lately left. */
  get blockedBy(): string | null {
    return this.findings.blockedBy ?? this.previous.blockedBy ?? this.claimer.refusals.reason;
  }

  /** Something may have changed, so the next pass does not wait for long. */
  soon(): void {
    if (this.urgency !== 'none') return;
    this.urgency = 'soon';
    this.work.notify();
  }

  /** There was a commit. A claim finds its rows unless they are old, so one pass can serve a second's commits. */
  committed(): void {
    this.findings.passWithin(USUAL_PASS_MS);
    this.work.notify();
  }

  now(): void {
    this.urgency = 'now';
    this.work.notify();
  }

  claimed(claim: Claim & { admitted: number }, examined: readonly string[], costMs: number): void {
    const { findings, unclaimed } = this;
    const before = unclaimed.size;
    for (const key of examined) unclaimed.delete(key);
    findings.work ||= claim.rows.length > 0 || claim.overflowed || claim.moreKeys.length > 0;
    if (claim.rows.length > 0) this.drained = false;
    findings.admitted += claim.admitted;
    findings.waitingForOthers ||= claim.leasedElsewhere;
    findings.blockedBy ??= claim.blockedBy;
    if (unclaimed.size < before) findings.costMs += costMs;
    if (claim.overflowed) this.now();
    else if (unclaimed.size < before || findings.blocked) this.work.notify();
  }

  /** Makes one pass, and waits until the next is due. */
  async pass(stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', this.work.notify);
    const findings = new Findings(this.context.moreComing?.());
    [this.previous, this.findings] = [this.findings, findings];
    this.urgency = 'none';
    await this.readPages(findings, stop);
    if (stop.aborted) return;

    const { work, waitingForOthers, blocked, admitted } = findings;
    if (waitingForOthers) this.waitedForOthersAt = performance.now();
    this.blockedPasses = blocked && admitted === 0 ? this.blockedPasses + 1 : 0;
    this.drained = !work && !blocked && this.claimer.refusals.reason === null && this.outbox.held === 0;
    this.context.onScanned();
    const endedAt = performance.now();
    for (let waitMs = 1; waitMs > 0 && !stop.aborted; ) {
      waitMs = endedAt + this.gapMs(findings, endedAt) - performance.now();
      if (waitMs > 0) await this.work.wait(waitMs);
    }
  }

  private async readPages(findings: Findings, stop: AbortSignal): Promise<void> {
    const { tokens, leaseMs, drain, inTurn } = this.context;
    let start: ScanRequest['start'] = drain ? 'full' : 'quick';
    this.unclaimed.clear();
    for (this.hasMore = true; this.hasMore && !stop.aborted; start = undefined) {
      const request = { relay: tokens.relay, lostTokens: this.claimer.lostTokens, leaseMs, start };
      const page = await inTurn(async () => (stop.aborted ? undefined : this.outbox.store.scan(request)));
      if (!page) return;
      this.hasMore = !page.last;
      findings.costMs += page.costMs;
      findings.work ||= page.leasedHere || page.dueInMs === 0;
      findings.waitingForOthers ||= page.leasedElsewhere;
      if (page.dueInMs) findings.passWithin(page.dueInMs);

      const refused = new Set(this.claimer.refusals.keys);
      const keys = page.keys.filter((key) => !refused.has(key));
      // An aggregate whose queue is full must not hold up the pass.
      for (const key of keys) if (!this.claimer.isFull(key)) this.unclaimed.add(key);
      if (keys.length > 0 || page.dueInMs === 0) this.offer(keys, page.rows);
      this.context.onScanned();
      while (this.unclaimed.size > (page.last ? 0 : LOW_KEYS) && !stop.aborted) await this.work.wait();
    }
  }

  /** The time from the end of a pass to the next, as things stand. */
  private gapMs(findings: Findings, endedAt: number): number {
    // One slow pass may be chance: a busy server, or plans that were not yet cached.
    const wastedMs = Math.min(findings.wastedMs, this.previous.wastedMs);
    // A drain has nothing else to do once it holds no rows.
    const idle = this.context.drain && this.outbox.held === 0;
    const affordableMs = idle ? wastedMs : Math.max(Math.min(wastedMs * COST_FACTOR, PATIENCE_MS), wastedMs * 15);
    const wantedMs = { now: 0, soon: QUICKEST_PASS_MS, none: this.usualGapMs(findings) }[this.urgency];
    return Math.max(Math.min(wantedMs, findings.dueAt - endedAt), affordableMs);
  }

  private usualGapMs({ blocked }: Findings): number {
    const { many, drain, polled } = this.context;
    if (blocked || this.claimer.refusals.reason !== null) {
      return many ? Math.min(QUICKEST_PASS_MS * 2 ** this.blockedPasses, BLOCKED_PASS_MS) : QUICKEST_PASS_MS;
    }
    if (drain && !this.drained && this.outbox.held === 0) return QUICKEST_PASS_MS;
    return this.outbox.store.reportsCommits ? IDLE_PASS_MS : Math.min(USUAL_PASS_MS * polled(), IDLE_PASS_MS);
  }
}
