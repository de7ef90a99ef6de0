import type { OutboxEvent } from '../event/event.ts';

/** What the relay needs of the place where events wait. */
export interface Store {
  /** Ties the outbox to this relay's source and destination, or throws if it is tied to others. */
  bind(): Promise<void>;
  claim(request: ClaimRequest): Promise<Claim>;
  markPublished(spans: readonly Span[]): Promise<Settlement>;
  release(spans: readonly Span[]): Promise<Settlement>;
  /** Resolves to false once a newer relay has taken this one's slot. */
  beat(beat: Beat): Promise<boolean>;
  /** Leaves word of why events are not going out, or with null that they are again. */
  reportTrouble(reason: string | null): Promise<void>;
}

export interface ClaimRequest {
  /** Every token of one relay starts with its id. */
  readonly relay: string;
  readonly token: string;
  /** Tokens of claims whose answer never arrived. Whatever they leased is free. */
  readonly lostTokens: readonly string[];
  readonly leaseMs: number;
  /** Where the last claim ended, or null to start a lap. */
  readonly after: string | null;
  readonly maxRows: number;
  /** The most rows to take from one aggregate. */
  readonly maxRun: number;
  readonly maxBytes: number;
  readonly maxRowBytes: number;
  /** Aggregates of which this relay wants nothing now. */
  readonly skippedKeys: readonly string[];
}

export interface Claim {
  /** `rebound`: the outbox now belongs to another source or destination. */
  readonly state: 'open' | 'paused' | 'rebound';
  /** In order within each aggregate. */
  readonly rows: readonly ClaimedRow[];
  /** Aggregates with a row that the store could not lease. Finding that out is dear. */
  readonly refusedKeys: readonly string[];
  /** Where the next claim starts, or null at the end of a lap. */
  readonly after: string | null;
  /** Whether more rows are on their way: another relay is working on some, or some have just come due. */
  readonly moreComing: boolean;
  /** Why some rows that it passed cannot go yet. Parked rows do not count. */
  readonly obstacle: string | null;
}

export interface ClaimedRow {
  /** Names the aggregate. */
  readonly key: string;
  readonly turn: string;
  /** The turn of the unpublished row just ahead in the aggregate, if there is one. */
  readonly follows: string | null;
  readonly attempts: number;
  readonly bytes: number;
  /** Absent where the row was not read: for a `problem` of its own, or because the claim was already at `maxBytes`. */
  readonly event?: OutboxEvent;
  readonly problem?: string;
}

/** Consecutive rows of one aggregate, leased under one token. */
export interface Span {
  readonly key: string;
  readonly token: string;
  readonly first: string;
  readonly last: string;
  readonly rows: number;
  /** Set for a row that failed. It is tried again after `retryInMs`, or parked if that is absent. */
  readonly reason?: string;
  readonly retryInMs?: number;
}

export interface Settlement {
  /** Rows changed. Those whose lease has passed to another relay are left alone. */
  readonly settled: number;
  /** The spans that have a row locked by someone else, to be tried again. */
  readonly unfinished: readonly Span[];
  /** The spans that the store will never write, each with the reason. */
  readonly refused: readonly Span[];
  /** Seconds that published rows waited: the longest, then a random sample. */
  readonly lags: readonly number[];
}

export interface Beat {
  readonly relay: string;
  readonly runningMs: number;
  readonly eventsPerSecond: number;
  readonly stopped: boolean;
}
