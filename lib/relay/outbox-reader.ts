import { codeOf } from '../errors.ts';
import { Signal } from '../waiting.ts';
import { backoffMs, PROBE_BACKOFF_CAP_MS } from './backoff.ts';
import { Claimer, type ClaimerContext } from './claimer.ts';
import { Owner, type OwnerContext } from './owner.ts';
import { OutboxQueues } from './queues.ts';
import { troubleOf } from './relay-log.ts';
import { type News, type OutboxState, type OutboxStore, reboundError, type Trouble } from './store.ts';

/** Each outbox is visited this often at most, and visits take at most one part in so many of a connection's time. */
const VISIT_MS = 5000;
const VISIT_COST_FACTOR = 50;
/** How often a drain that is a standby asks whether the owner has finished. */
const STANDBY_POLL_MS = 250;

export interface ReaderContext extends ClaimerContext, OwnerContext {
  /** Whether an outbox that somebody must mend lets a drain end. */
  readonly passesOverTrouble: boolean;
  readonly onWorking: (needsBeat: boolean) => void;
  readonly onIdle: () => void;
  readonly onFailed: (error: unknown, table: string) => void;
}

/**
 * Feeds the relay from one outbox, for as long as it owns it. A start, a handover, a failure and a change of the table
 * are all met in one way: the owner is dropped with all that it knew, and a takeover makes another.
 */
export class OutboxReader {
  readonly queues: OutboxQueues;
  readonly claimer: Claimer;
  /** As the last takeover found it. */
  state: OutboxState = 'changed';
  /** Since when this relay has wanted to own the outbox. */
  standbySince: number | undefined = performance.now();
  /** Why the outbox cannot be relayed, or null. */
  trouble: Trouble | null = null;
  /** The error behind `trouble`. */
  error: unknown;
  /** How many rounds have failed since one last succeeded. */
  failures = 0;
  visitAt = performance.now() + VISIT_MS;
  private owner: Owner | undefined;
  private takeOverAt = 0;
  private busy = false;
  private hasHeartbeat = false;
  private othersHaveWork = true;
  private visiting = false;
  private readonly work = new Signal();
  private readonly sideWork = new Signal();

  constructor(
    readonly store: OutboxStore,
    private readonly context: ReaderContext,
  ) {
    this.queues = new OutboxQueues(store, (releaseRefused) => {
      if (releaseRefused) this.takeOver();
      else if (this.queues.closed.size > 0 || this.queues.held === 0) this.work.notify();
    });
    this.claimer = new Claimer(this.queues, context);
  }

  get hasWork(): boolean {
    return this.owner?.hasWork ?? false;
  }

  get isBehind(): boolean {
    return this.owner?.logReader.behind ?? false;
  }

  get isIdle(): boolean {
    if (this.busy || this.takeOverAt === 0) return false;
    return this.owner ? this.owner.isIdle : this.state === 'standby' && (!this.context.drain || !this.othersHaveWork);
  }

  /** Whether a drain has nothing more to wait for here. */
  get finished(): boolean {
    return this.isIdle || this.state === 'paused' || (this.context.passesOverTrouble && Boolean(this.trouble?.code));
  }

  /** Whether its writers append nothing to the log, so that it must look for their commits. */
  get needsPolling(): boolean {
    return this.owner?.ownership.hasTrigger === false;
  }

  takeOver(): void {
    this.takeOverAt = 0;
    if (this.owner) this.owner.state = 'changed';
    this.work.notify();
  }

  acquired(): void {
    this.standbySince = undefined;
    this.takeOver();
  }

  hear({ position, announced }: News): void {
    const { owner } = this;
    if (position !== null) owner?.logReader.rewind(position);
    if (announced) owner ? owner.reread() : this.takeOver();
    if (announced) this.sideWork.notify();
    if (owner) this.work.notify();
  }

  poll(): void {
    this.owner?.poll();
    this.work.notify();
  }

  /** Looks for changes that nobody has announced. A backlog would make that slow, and comes first anyway. */
  visit(): void {
    this.visitAt = performance.now() + VISIT_MS;
    if (!this.owner) this.takeOver();
    else if (!this.isBehind) this.visiting = true;
    this.sideWork.notify();
  }

  async run(stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', () => {
      this.work.notify();
      this.sideWork.notify();
    });
    await Promise.all([this.repeat(stop, () => this.round(stop)), this.repeat(stop, () => this.sideRound(stop))]);
  }

  private async repeat(stop: AbortSignal, round: () => Promise<void>): Promise<void> {
    while (!stop.aborted) {
      await round().catch((error: unknown) => {
        // The takeover that follows knows whether a change of the table is harmless.
        const explainedLater = this.owner && this.failures === 0 && /^SCHEMA_/.test(codeOf(error) ?? '');
        this.fail(error);
        if (explainedLater) this.trouble = null;
        else if (!stop.aborted) this.context.onFailed(error, this.store.table);
      });
    }
  }

  private async round(stop: AbortSignal): Promise<void> {
    const polls = this.context.drain && this.state === 'standby' && this.othersHaveWork;
    const nextAt = Math.min(
      this.owner?.nextAt ?? this.takeOverAt,
      polls ? performance.now() + STANDBY_POLL_MS : Infinity,
    );
    await this.work.wait(nextAt - performance.now());
    if (stop.aborted) return;
    this.busy = true;
    try {
      if (this.owner && this.owner.state !== 'owned') [this.owner, this.takeOverAt] = [undefined, 0];
      if (this.queues.settleError && this.owner) throw this.queues.settleError;
      if (this.owner) await this.owner.work();
      else if (this.takeOverAt <= performance.now()) await this.becomeOwner();
      else if (polls) await this.waitForOwner();
      else return;
      if (this.owner?.state !== 'owned' && this.owner) this.takeOver();
    } finally {
      this.busy = false;
    }
    // A takeover may succeed where every claim fails.
    if (!this.owner || this.owner.hasClaimed || this.owner.isIdle) {
      [this.trouble, this.failures] = [null, 0];
      this.context.onWorking(false);
    }
    if (this.owner?.mayList) this.sideWork.notify();
    if (this.finished) this.context.onIdle();
    else if (!this.hasWork) this.context.onClaimed(0);
  }

  /** What may have to step over many dead rows runs beside the claims. */
  private async sideRound(stop: AbortSignal): Promise<void> {
    await this.sideWork.wait();
    const { owner, visiting } = this;
    this.visiting = false;
    if (!owner || stop.aborted || this.state !== 'owned') return;
    const startedAt = performance.now();
    if (visiting) await owner.visit();
    while (owner.mayList && owner === this.owner && !stop.aborted) {
      await owner.list();
      this.work.notify();
    }
    if (visiting)
      this.visitAt = Math.max(this.visitAt, startedAt + (performance.now() - startedAt) * VISIT_COST_FACTOR);
    this.work.notify();
  }

  private async becomeOwner(): Promise<void> {
    const { store, queues, context } = this;
    const { tokens, inTurn, settler } = context;
    this.state = 'changed';
    const { state, ownership } = await inTurn(() => {
      this.takeOverAt = Number.POSITIVE_INFINITY;
      return store.takeOver(tokens.relay, tokens.next());
    });
    queues.halted = state === 'paused' || state === 'rebound';
    if (queues.halted) settler.releaseWaiting(queues);
    if (state === 'rebound') throw reboundError();
    if (state === 'standby' && !this.hasHeartbeat) context.onWorking(true);
    this.hasHeartbeat = true;
    this.standbySince = state === 'standby' ? (this.standbySince ?? performance.now()) : undefined;
    // A takeover without a snapshot could miss the commits before the next one. The watch asks again when it has one.
    if (ownership && context.snapshot() !== undefined && this.takeOverAt > 0) {
      this.owner = new Owner(ownership, queues, this.claimer, context);
      await this.owner.recover();
    }
    this.state = state;
  }

  private async waitForOwner(): Promise<void> {
    this.othersHaveWork = await this.context.inTurn(() => this.store.hasWork());
    this.claimer.waitedForOthersAt = performance.now();
  }

  /** What somebody must mend is tried again at the next visit. */
  private fail(error: unknown): void {
    [this.trouble, this.error, this.state] = [troubleOf(error), error, 'changed'];
    if (this.owner) this.owner.state = 'changed';
    [this.owner, this.standbySince] = [undefined, undefined];
    const mustBeMended =
      this.trouble.code !== null && this.trouble.code !== 'DATABASE_UNREACHABLE' && this.failures > 4;
    this.takeOverAt = performance.now() + (mustBeMended ? Infinity : backoffMs(this.failures, PROBE_BACKOFF_CAP_MS));
    this.failures += 1;
    this.work.notify();
    this.context.onIdle();
  }
}
