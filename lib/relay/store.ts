import { OutboxError } from '../errors.ts';
import type { OutboxEvent } from '../event/event.ts';

/** What the relay needs of the database. */
export interface Store {
  /** True for a pattern, whose outboxes come and go. One of them failing does not end the relay. */
  readonly many: boolean;
  /** Tables that match but cannot be served, as of the last call of `outboxes`. */
  readonly unmigrated: readonly { readonly table: string; readonly error: OutboxError }[];
  /** The outboxes to serve now. Each keeps its identity from call to call. */
  outboxes(): Promise<readonly OutboxStore[]>;
  /** The outboxes that may have new rows or a new state since the last call. */
  changes(): Promise<readonly Change[]>;
  /** Resolves to false once a newer relay has taken this one's slot on every outbox. */
  beat(beat: Beat): Promise<boolean>;
  /** Records why events are not going out, or with null that they are again. */
  reportTrouble(reports: ReadonlyMap<OutboxStore, Trouble | null>): Promise<void>;
  /** The same for all its outboxes, before any has been bound. */
  reportEarlyTrouble(trouble: Trouble): Promise<void>;
  /** Gives every pending row a new deduplication id, whichever relay claims it from now on. */
  renewDeduplicationIds(): Promise<void>;
}

/** One outbox table. An `OutboxError` from any method says why it cannot be relayed until somebody acts. */
export interface OutboxStore {
  readonly table: string;
  /** True if `changes` reports each commit to it, so that it need not be polled. */
  readonly reportsCommits: boolean;
  /** Reads the next page of a pass over the pending rows. It takes no lease. */
  scan(request: ScanRequest): Promise<ScanPage>;
  claim(request: ClaimRequest): Promise<Claim>;
  markPublished(leases: readonly Lease[]): Promise<Settlement>;
  release(leases: readonly Lease[]): Promise<Settlement>;
}

export type OutboxState = 'open' | 'paused';

export interface Change {
  readonly outbox: OutboxStore;
  /** `rebound`: the outbox now belongs to another source or destination. */
  readonly state: OutboxState | 'rebound';
}

/** The table is locked or being changed, which passes by itself and is no error. */
export class TableBusy extends Error {}

export function reboundError(): OutboxError {
  const remedy = 'Start this relay with the new ones, or with --rebind to take the outbox back.';
  return new OutboxError('BOUND_ELSEWHERE', 'The outbox is now bound to another source or destination.', remedy);
}

export interface Trouble {
  /** That of an `OutboxError`. */
  readonly code: string | null;
  readonly reason: string;
}

interface Claimant {
  /** Every token of one relay starts with its id. */
  readonly relay: string;
  /** Tokens of claims whose answer never arrived. Whatever they leased is free. */
  readonly lostTokens: readonly string[];
  readonly leaseMs: number;
}

export interface ScanRequest extends Claimant {
  /** Set on the first page. A `full` pass reads every pending row; a `quick` one may skip what an earlier one saw. */
  readonly start?: 'full' | 'quick';
}

export interface ScanPage {
  /** Aggregates with a row that nobody holds, oldest first. */
  readonly keys: readonly string[];
  /** How many pending rows it read. */
  readonly rows: number;
  readonly last: boolean;
  /** Whether this relay holds some of the rows, and whether another does. */
  readonly leasedHere: boolean;
  readonly leasedElsewhere: boolean;
  /** Milliseconds until the next delayed row is due: 0 if one is, and null if there is none. */
  readonly dueInMs: number | null;
  /** The database time that the next pass can be expected to spend on this page. */
  readonly costMs: number;
}

export interface ClaimRequest extends Claimant {
  readonly token: string;
  /** Aggregates to take rows from, after those that were written to in the last `recentMs`. */
  readonly keys: readonly string[];
  readonly recentMs: number;
  /** Aggregates of which this relay wants nothing now. */
  readonly skippedKeys: readonly string[];
  readonly maxRows: number;
  /** The most rows to take from one aggregate. */
  readonly maxRun: number;
  readonly maxBytes: number;
  readonly maxRowBytes: number;
}

export interface Claim {
  readonly state: OutboxState;
  /** In order within each aggregate. */
  readonly rows: readonly ClaimedRow[];
  /** For an aggregate whose earlier rows this relay still holds, the sequence of the last of them. */
  readonly follows: ReadonlyMap<string, string>;
  /** How many of the requested keys were looked at. */
  readonly examined: number;
  /** Aggregates that may have more rows to take. */
  readonly moreKeys: readonly string[];
  /** Aggregates with a row that the table refused to update. Finding such a row is expensive. */
  readonly refusedKeys: readonly string[];
  /** Whether it left rows that only a scan will find: more recent or due ones than it could look at. */
  readonly overflowed: boolean;
  readonly leasedElsewhere: boolean;
  /** Why some rows cannot go yet. Parked rows do not count. */
  readonly blockedBy: string | null;
}

/** Finds a leased row again. The sequence is unique in its outbox, and the token fences off a lease that was lost. */
export interface RowLocator {
  readonly ctid: string;
  readonly order: string;
  readonly sequence: string;
}

export interface ClaimedRow extends RowLocator {
  /** Names the aggregate. */
  readonly key: string;
  readonly attempts: number;
  readonly bytes: number;
  /** Absent where the row was not read: for a `problem` of its own, or because the claim was already at `maxBytes`. */
  readonly event?: OutboxEvent;
  readonly problem?: string;
}

/** A leased row, and what became of it. */
export interface Lease extends RowLocator {
  readonly token: string;
  /** When the destination acknowledged it, by `performance.now()`. */
  readonly acceptedAt?: number;
  /** Set for a row that failed. It is tried again after `retryInMs`, or parked if that is absent. */
  readonly reason?: string;
  readonly retryInMs?: number;
}

/** What was not written, by position in the request. All other rows were. */
export interface Settlement {
  /** Rows that are no longer under this lease. */
  readonly lost: readonly number[];
  /** Rows that another transaction has locked, to be tried again. */
  readonly locked: readonly number[];
  /** Rows that the table will never let us write. */
  readonly refused: readonly { readonly index: number; readonly reason: string }[];
  /** Seconds that published rows waited for their acknowledgement: the longest, then a random sample. */
  readonly lags: readonly number[];
}

export interface Beat {
  readonly relay: string;
  readonly runningMs: number;
  readonly stopped: boolean;
  readonly eventsPerSecond: ReadonlyMap<OutboxStore, number>;
}
