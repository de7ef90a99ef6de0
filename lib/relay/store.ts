import { codeOf, OutboxError } from '../errors.ts';
import type { OutboxEvent } from '../event/event.ts';

/** What the relay needs of the database. */
export interface Store {
  /** A pattern's outboxes come and go, and one of them failing does not end the relay. */
  readonly isPattern: boolean;
  readonly share: Share;
  /** Tables that match but cannot be served, as of the last call of `outboxes`. */
  readonly unmigrated: readonly { readonly table: string; readonly error: OutboxError }[];
  /** The outboxes to serve now. Each keeps its identity from call to call. */
  outboxes(): Promise<readonly OutboxStore[]>;
  /** Takes a snapshot, and says which outboxes have entries in the log that the snapshot `since` could not see. */
  watch(since: Snapshot | undefined): Promise<Watch>;
  /** Makes `relay` the owner where no live relay is, or where the owner cannot send. Returns those that it now owns. */
  acquire(
    relay: string,
    outboxes: readonly OutboxStore[],
    evenIfFailing: readonly OutboxStore[],
  ): Promise<OutboxStore[]>;
  /** Resolves to false once a newer relay has taken this one's slot on every outbox. */
  beat(beat: Beat): Promise<boolean>;
  /** Records why events are not going out, or with null that they are again. */
  reportTrouble(reports: ReadonlyMap<OutboxStore, Trouble | null>): Promise<void>;
  /** The same for all its outboxes, before any has been bound. */
  reportEarlyTrouble(trouble: Trouble): Promise<void>;
  /** Gives every pending row a new deduplication id, whichever relay claims it from now on. */
  renewDeduplicationIds(): Promise<void>;
}

/** Part `index`, counted from 1, of `count` parts into which the aggregates are divided. */
export interface Share {
  readonly index: number;
  readonly count: number;
}

/** Which transactions had committed, as PostgreSQL writes it. */
export type Snapshot = string;

export interface Watch {
  /** Absent while there is no outbox to watch. */
  readonly snapshot: Snapshot | undefined;
  /** False if the server has been restarted or replaced, so that it cannot be compared with the earlier snapshot. */
  readonly continues: boolean;
  readonly news: readonly News[];
}

export interface News {
  readonly outbox: OutboxStore;
  /** That of the first new entry, if writers have committed. */
  readonly position: string | null;
  /** Whether an operator has changed the outbox or its rows. */
  readonly announced: boolean;
}

/** `changed`: the table, its mapping or its trigger is not as the takeover found it. `rebound`: nor is its binding. */
export type OutboxState = 'owned' | 'standby' | 'paused' | 'rebound' | 'changed';

export type Takeover = { readonly state: OutboxState; readonly ownership?: Ownership };

/** One outbox table. An `OutboxError` from any method says why it cannot be relayed until somebody acts. */
export interface OutboxStore {
  readonly table: string;
  /** If `relay` owns its share, fences off every earlier claim, so that only those of the new ownership succeed. */
  takeOver(relay: string, token: string): Promise<Takeover>;
  /** Whether the share has a row that is due, and neither parked nor behind a parked one. */
  hasWork(): Promise<boolean>;
  markPublished(leases: readonly Lease[]): Promise<Settlement>;
  release(leases: readonly Lease[]): Promise<Settlement>;
}

/** What the owner of a share may do, from one takeover to the next. `skipped` lists aggregates to leave out. */
export interface Ownership {
  /** Whether writers append to the log. Otherwise the owner finds their commits and fills them in. */
  readonly hasTrigger: boolean;
  survey(request: SurveyRequest): Promise<SurveyPage>;
  findCommits(since: Snapshot, snapshot: Snapshot): Promise<{ unlogged: Commit[] | null; due: DueTime | null }>;
  fillIn(commits: readonly Commit[]): Promise<void>;
  readLog(request: LogRequest): Promise<LogRow[]>;
  /** Deletes the finished entries between two positions. Returns the first due time that they may have brought. */
  trimLog(from: bigint, to: bigint): Promise<DueTime | null>;
  listQueues(fromKey: bigint): Promise<QueueHead[]>;
  readQueues(request: QueueRequest): Promise<PendingRow[]>;
  /** Completes as many of the first rows as fit the limits, and returns how many that is. */
  loadContents(rows: readonly PendingRow[], limits: ByteLimits): Promise<number>;
  claim(request: ClaimRequest): Promise<Claim>;
  /** Enters in the log some of the rows that have come due since `from`. */
  enterDue(from: DueTime): Promise<{ next: DueTime | null; missed?: { time: string; reason: string } }>;
}

export function reboundError(): OutboxError {
  const problem = 'The outbox is now bound to another source or destination, or has been installed again.';
  const remedy = 'Start this relay again, with any new source or destination, or with --rebind to take it back.';
  return new OutboxError('BOUND_ELSEWHERE', problem, remedy);
}

/** A lock that did not come in time: the table is being changed, which passes by itself and is no error. */
export const isTableBusy = (error: unknown): boolean => codeOf(error) === '55P03';

export interface Trouble {
  /** That of an `OutboxError`. */
  readonly code: string | null;
  readonly reason: string;
}

/** One version of a row. Any update of the row ends it. */
export interface RowVersion {
  readonly table: number;
  readonly ctid: string;
  readonly xmin: string;
  /** Names the aggregate. */
  readonly key: string;
}

export interface PendingRow extends RowVersion {
  readonly xid: string;
  readonly order: string;
  readonly sequence: string | null;
  readonly queuePosition: string | null;
  readonly attempts: number | null;
  /** Null for a row that nothing holds back. `ms` is what is left of a lease or a backoff. */
  readonly hold: { state: string; ms: number; token: string | null; error: string | null } | null;
  readonly bytes: number;
  /** Of its contents, once they have been read. */
  readonly digest: string | null;
  /** Why it can never be sent. */
  problem: string | null;
}

/** The next row to read is the first at or after this. */
export interface Cursor {
  readonly position: bigint;
  readonly xid: bigint;
  readonly order: bigint;
}

export interface LogRequest {
  readonly cursor: Cursor;
  readonly snapshot: Snapshot;
  readonly skipped: readonly string[];
  readonly maxRows: number;
  /** Contents of up to this size are read too. */
  readonly maxBytes: number;
}

/** An entry, with one of its rows or else its `entryXid`. It is `unwatched` if the request's snapshot cannot see it. */
export interface LogRow extends PendingRow {
  readonly position: string;
  readonly entryXid: string | null;
  readonly unwatched: boolean | null;
}

/** By aggregate, the position in its queue up to which it is known to have no row that waits. */
export type QueuePositions = ReadonlyMap<string, string | undefined>;

export interface QueueRequest {
  readonly queuesAfter: QueuePositions;
  readonly maxRun: number;
  readonly maxBytes: number;
}

export interface QueueHead {
  readonly key: string;
  readonly position: string;
  readonly parked: boolean;
}

export interface ByteLimits {
  readonly maxBytes: number;
  readonly maxRowBytes: number;
}

export interface ClaimRequest {
  /** In order. Those that are not `wanted` are set aside, and the others must have been completed. */
  readonly rows: readonly (RowVersion & { wanted?: boolean; position?: string })[];
  /** Aggregates whose rows are set aside too, if others wait in their queues. */
  readonly queuesAfter: QueuePositions;
  readonly token: string;
  readonly leaseMs: number;
  /** New numbers lie above this. */
  readonly floor: string | null;
}

export interface Claim {
  readonly state: OutboxState;
  readonly leased: readonly ClaimedRow[];
  /** Aggregates with a row that it set aside. */
  readonly setAside: ReadonlySet<string>;
  /** By aggregate, the first row that could not be updated. No later row of that aggregate was. */
  readonly missed: ReadonlyMap<string, Miss>;
}

export interface Miss {
  readonly row: RowVersion;
  /** `changed`: since it was read. `refused`: by a constraint or a trigger. */
  readonly cause: 'locked' | 'changed' | 'refused';
  readonly reason: string;
}

export interface ClaimedRow {
  readonly row: PendingRow;
  readonly sequence: string;
  /** Of the leased version. */
  readonly ctid: string;
  readonly xmin: string;
  /** Absent if the row has a `problem`. */
  readonly event: OutboxEvent | undefined;
}

/** A transaction with no entry, and the orders of its first and last rows. */
export interface Commit {
  readonly xid: string;
  readonly first: string;
  readonly last: string;
}

export interface DueTime {
  /** In microseconds since 1970. */
  readonly time: string;
  readonly inMs: number;
  /** Among rows that are due at the same time, the one to start after. */
  readonly order?: string | null;
}

export interface SurveyEnd {
  readonly state: OutboxState | null;
  readonly firstEntry: string | null;
  readonly due: DueTime | null;
  /** The first pending rows that have no xid. */
  readonly strays: RowVersion[] | null;
}

export interface SurveyRequest {
  readonly after: SurveyPage['next'];
  readonly skipped: readonly string[];
  /** Rows that this relay has leased are not strays. */
  readonly relay?: string;
  /** For a table with no trigger: later commits are not expected to have entries yet. */
  readonly filledIn?: Snapshot;
}

export interface SurveyPage {
  readonly rows: number;
  readonly next: { readonly xid: string; readonly order: string } | null;
  readonly hasQueues: boolean;
  /** The highest sequence or position in a queue. */
  readonly highest: string | null;
  /** Pending rows that neither the log nor a queue leads to: these have a number, and `end` has those with no xid. */
  readonly strays: RowVersion[] | null;
  readonly unlogged: Commit[] | null;
  /** Only on the last page. */
  readonly end: SurveyEnd | null;
}

/** A leased row, and what became of it. The token fences off a lease that was lost. */
export interface Lease extends Pick<PendingRow, 'xid' | 'order' | 'ctid' | 'xmin' | 'digest'> {
  readonly sequence: string;
  readonly token: string;
  /** When the destination acknowledged it, by `performance.now()`. */
  readonly acceptedAt?: number;
  /** Set for a row that failed. It is tried again after `retryInMs`, or parked if that is absent. */
  readonly reason?: string;
  readonly retryInMs?: number;
}

/** What was not written, by index in the request. All other rows were. */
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
