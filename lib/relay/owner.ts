import type { InTurn } from '../waiting.ts';
import { type Capacity, CLAIM_ROWS, SMALL_CLAIM_ROWS } from './capacity.ts';
import type { Claimer } from './claimer.ts';
import { Delays } from './delays.ts';
import { LogReader } from './log-reader.ts';
import { QueueReader } from './queue-reader.ts';
import type { OutboxQueues } from './queues.ts';
import type { RelayLog } from './relay-log.ts';
import type { Claim, OutboxState, Ownership, RowVersion, Snapshot, SurveyPage, SurveyRequest } from './store.ts';
import type { Tokens } from './tokens.ts';

/** Finding the row that a table refuses takes a statement for each halving, so that is tried again least often. */
const RETRY_MS = { changed: 50, locked: 250, refused: 10_000 };
/** A listing of the queues goes on only while fewer aggregates than this wait for their turn. */
const MAX_WAITING = 20_000;
const LAST_KEY = 2n ** 63n - 1n;
const FIRST_KEY = -LAST_KEY - 1n;

export interface OwnerContext {
  readonly capacity: Capacity;
  readonly tokens: Tokens;
  readonly log: RelayLog;
  readonly inTurn: InTurn;
  readonly drain?: boolean;
  /** The watch's latest. There is none before its first answer, or after it has failed. */
  readonly snapshot: () => Snapshot | undefined;
}

/** An aggregate with a row that could not be updated, of which nothing later may be numbered. */
interface Skip {
  readonly until: number;
  /** The row itself, if the log does not lead to it. */
  readonly stray: RowVersion | undefined;
  /** The lowest position from which the log has been read without the aggregate's rows. */
  position: bigint;
}

/** The work on an outbox from one takeover to the next. It starts from the table alone, and remembers nothing after. */
export class Owner {
  /** Anything but `owned` ends it. */
  state: OutboxState = 'owned';
  hasClaimed = false;
  readonly logReader: LogReader;
  private readonly queueReader: QueueReader;
  private readonly delays = new Delays();
  private readonly skipped = new Map<string, Skip>();
  /** Where a listing of the queues has come to, and whether another must follow it. */
  private listing: { fromKey: bigint; again: boolean } | undefined;
  private mustSurveyEnd = false;
  /** For a table with no trigger: the snapshot whose commits have entries, and whether to look for later ones. */
  private filledIn: Snapshot | undefined;
  private mustPoll = false;

  constructor(
    readonly ownership: Ownership,
    private readonly queues: OutboxQueues,
    private readonly claimer: Claimer,
    private readonly context: OwnerContext,
  ) {
    this.queueReader = new QueueReader(claimer);
    this.logReader = new LogReader(claimer, this.queueReader);
  }

  /** When there is next something to do. */
  get nextAt(): number {
    if (this.mustSurveyEnd || this.mustPoll) return 0;
    let at = Math.min(this.logReader.readAt, this.trimAt, this.queueReader.readAt, this.delays.enterAt);
    for (const { until } of this.skipped.values()) at = Math.min(at, until);
    return at;
  }

  /** Whether rows are known of that could be claimed now. */
  get hasWork(): boolean {
    return Math.min(this.logReader.readAt, this.queueReader.readAt) <= performance.now();
  }

  /** Whether all that is left is parked, behind a parked row, or not yet due. */
  get isIdle(): boolean {
    const waiting = this.queueReader.waiting.size + this.skipped.size + this.queues.held + this.queues.closed.size;
    const busy = this.listing || this.mustSurveyEnd || this.mustPoll || this.delays.missed;
    return waiting === 0 && !busy && !Number.isFinite(this.logReader.readAt) && this.delays.enterAt > performance.now();
  }

  get mayList(): boolean {
    return this.listing !== undefined && this.queueReader.waiting.size < MAX_WAITING;
  }

  /** Sets aside the rows that earlier owners numbered, and gives every other pending row an entry if it has none. */
  async recover(): Promise<void> {
    const { ownership, claimer, context } = this;
    this.filledIn = context.snapshot();
    let rows = 0;
    for await (const page of this.survey()) {
      rows += page.rows;
      if (page.highest && BigInt(page.highest) > BigInt(claimer.floor ?? 0)) claimer.floor = page.highest;
      if (page.hasQueues) this.requestListing();
      await this.setAside(page.strays);
      if (page.unlogged) await context.inTurn(() => this.logReader.fillIn(ownership, page.unlogged));
      for (let strays = page.end?.strays; strays && this.state === 'owned'; strays = await this.surveyEnd()) {
        await this.setAside(strays);
      }
    }
    this.logReader.behind = rows > SMALL_CLAIM_ROWS && this.logReader.readAt === 0;
  }

  /** Looks for what was edited by hand, beside the claims. Anything that the log does not lead to calls for a takeover. */
  async visit(): Promise<void> {
    const { ownership, context } = this;
    this.queueReader.age();
    const filledIn = ownership.hasTrigger ? undefined : this.filledIn;
    for await (const { strays, unlogged, hasQueues, end } of this.survey(context.tokens.relay, filledIn)) {
      if (strays || unlogged || end?.strays) this.become('changed');
      if (hasQueues) this.requestListing();
    }
  }

  /** An operator has changed the outbox or its rows. */
  reread(): void {
    this.mustSurveyEnd = true;
    this.requestListing();
  }

  poll(): void {
    this.mustPoll = this.filledIn !== this.context.snapshot();
  }

  /** Does one round of whatever is due. */
  async work(): Promise<void> {
    const { ownership, context, logReader, queueReader, delays } = this;
    const isDue = (at: number): boolean => this.state === 'owned' && at <= performance.now();
    if (this.mustSurveyEnd) {
      this.mustSurveyEnd = false;
      await this.surveyEnd();
    }
    await this.retrySkipped();
    for (const [key, from] of this.queues.reopen()) queueReader.expect(key, from);
    if (isDue(this.mustPoll ? 0 : logReader.readAt)) {
      await context.capacity.reserve(logReader.behind ? 'large' : 'small', (rows) => this.claimFromLog(rows));
    }
    if (isDue(queueReader.readAt)) {
      const size = queueReader.waiting.size * this.claimer.maxRun > SMALL_CLAIM_ROWS ? 'large' : 'small';
      await context.capacity.reserve(size, async (rows) => {
        if (rows > 0) this.claimed(await queueReader.claimNext(ownership, rows, this.skipped), logReader.position);
      });
    }
    if (isDue(this.trimAt)) delays.expect(await context.inTurn(() => logReader.trim(ownership)));
    if (isDue(delays.enterAt)) {
      await context.inTurn(() => delays.enter(ownership));
      if (!delays.missed) return;
      this.claimer.blockedBy = delays.missed.reason;
      context.log.heldBack(this.queues.store.table, delays.missed.reason);
    }
  }

  /** Reads the next page of a listing of the queues, beside the claims. */
  async list(): Promise<void> {
    const { listing } = this;
    if (!listing) return;
    if (listing.fromKey === FIRST_KEY) listing.again = false;
    const heads = await this.context.inTurn(() => this.ownership.listQueues(listing.fromKey));
    this.queueReader.listed(heads, (key) => this.queues.byKey.has(key));
    const last = BigInt(heads.at(-1)?.key ?? LAST_KEY);
    if (last < LAST_KEY) listing.fromKey = last + 1n;
    else this.listing = listing.again ? { fromKey: FIRST_KEY, again: false } : undefined;
  }

  /** A drain may end only when it knows the due times that its last entries brought. */
  private get trimAt(): number {
    const { trimAt, readAt } = this.logReader;
    return this.context.drain && Number.isFinite(trimAt) && readAt > 0 ? 0 : trimAt;
  }

  private requestListing(): void {
    this.listing ??= { fromKey: FIRST_KEY, again: false };
    this.listing.again = true;
    this.queueReader.inUse = true;
  }

  private async claimFromLog(rows: number): Promise<void> {
    const { ownership, logReader, filledIn } = this;
    const snapshot = this.context.snapshot();
    if (rows === 0) return;
    if (snapshot === undefined) return this.become('changed');
    if (!ownership.hasTrigger && filledIn !== undefined && filledIn !== snapshot) {
      const { unlogged, due } = await ownership.findCommits(filledIn, snapshot);
      await logReader.fillIn(ownership, unlogged);
      this.delays.expect(due);
      this.filledIn = snapshot;
    }
    this.mustPoll = false;
    if (logReader.readAt > performance.now()) return;
    const { position } = logReader;
    for (const skip of this.skipped.values()) if (position < skip.position) skip.position = position;
    this.claimed(await logReader.claimNext(ownership, snapshot, rows, [...this.skipped.keys()]), position);
  }

  private async setAside(strays: readonly RowVersion[] | null): Promise<void> {
    for (let start = 0; strays && start < strays.length && this.state === 'owned'; start += CLAIM_ROWS) {
      const rows = strays.slice(start, start + CLAIM_ROWS).filter(({ key }) => !this.skipped.has(key));
      const claim = await this.context.inTurn(() => this.claimer.claim(this.ownership, rows));
      // The listing finds their queues, a bounded number at a time.
      this.claimed({ ...claim, setAside: new Set() }, this.logReader.position, true);
      this.requestListing();
    }
  }

  private claimed(claim: Claim | undefined, position: bigint, ofStrays = false): void {
    if (!claim) return;
    this.hasClaimed = true;
    for (const key of claim.setAside) this.queueReader.expect(key);
    for (const [key, { row, cause }] of claim.missed) {
      this.skipped.set(key, {
        until: performance.now() + RETRY_MS[cause],
        stray: ofStrays ? row : undefined,
        position,
      });
    }
    this.become(claim.state);
  }

  private async retrySkipped(): Promise<void> {
    const due = [...this.skipped].filter(([, { until }]) => until <= performance.now());
    const strays = due.flatMap(([, { stray }]) => stray ?? []).slice(0, CLAIM_ROWS);
    for (const [key, { stray, position }] of due) {
      if (stray) continue;
      this.skipped.delete(key);
      this.queueReader.expect(key);
      this.logReader.rewind(position);
    }
    if (strays.length === 0) return;
    const claim = await this.context.inTurn(() => this.claimer.claim(this.ownership, strays));
    this.claimed(claim, this.logReader.position, true);
    // Once a stray is out of the way, only a takeover finds the others of its aggregate.
    if (strays.some(({ key }) => (claim.missed.get(key)?.cause ?? 'changed') === 'changed')) this.become('changed');
  }

  /** Rereads the outbox's state, first entry and next due time. Returns some of the pending rows that have no xid. */
  private async surveyEnd(): Promise<RowVersion[] | null | undefined> {
    return (await this.surveyPage({ after: { xid: String(LAST_KEY), order: String(LAST_KEY) } })).end?.strays;
  }

  private async *survey(relay?: string, filledIn?: Snapshot): AsyncGenerator<SurveyPage> {
    for (let after: SurveyPage['next'] = null; this.state === 'owned'; ) {
      const page: SurveyPage = await this.surveyPage({ after, relay, filledIn });
      yield page;
      if (!page.next) return;
      after = page.next;
    }
  }

  private async surveyPage(request: Omit<SurveyRequest, 'skipped'>): Promise<SurveyPage> {
    const page = await this.context.inTurn(() =>
      this.ownership.survey({ ...request, skipped: [...this.skipped.keys()] }),
    );
    if (!page.end) return page;
    const { state, firstEntry, due } = page.end;
    this.become(state ?? 'changed');
    if (firstEntry !== null) this.logReader.rewind(firstEntry);
    this.delays.expect(due);
    return page;
  }

  private become(state: OutboxState): void {
    if (state !== 'owned') this.state = state;
  }
}
