import { printable } from '../errors.ts';
import { type Log, throttled } from '../log.ts';

const MAX_REASON_LENGTH = 1000;

/** Hears what a relay does, to make metrics of it. */
export interface Observer {
  /** `lags` are seconds that the rows waited: the longest, then a random sample. */
  published(count: number, lags: readonly number[]): void;
  failed(count: number): void;
}

/** Text from a service, made fit for a column and a log. */
export function cleanReason(reason: string): string {
  return printable(reason.slice(0, MAX_REASON_LENGTH));
}

/** Counts what happened, and logs the faults. */
export class Journal {
  published = 0;
  parked = 0;
  errors = 0;
  /** When the destination last accepted an event. */
  acceptedAt = Number.NEGATIVE_INFINITY;
  /** When a row was last marked or parked. */
  settledAt = performance.now();
  /** Why the destination is taking nothing, or null. */
  destinationTrouble: string | null = null;
  databaseTrouble: string | null = null;
  private readonly log: Log;

  constructor(
    log: Log,
    private readonly observer?: Observer,
  ) {
    this.log = throttled(log);
  }

  marked(count: number, lags: readonly number[]): void {
    this.published += count;
    this.settledAt = performance.now();
    this.observer?.published(count, lags);
  }

  parkedRow(reason: string): void {
    this.parked += 1;
    this.settledAt = performance.now();
    this.failed(1);
    this.log.error('Parking an event that cannot be sent', { reason });
  }

  destinationFailed(count: number, reason: string, retrying = true): void {
    this.destinationTrouble = cleanReason(reason);
    this.failed(count);
    if (retrying) this.log.warn('The destination failed; retrying', { reason: this.destinationTrouble });
  }

  databaseFailed(reason: string): void {
    this.databaseTrouble = cleanReason(reason);
    this.failed(1);
    this.log.warn('The database failed; retrying', { reason: this.databaseTrouble });
  }

  heldBack(reason: string): void {
    this.log.warn('Some events cannot go yet', { reason: cleanReason(reason) });
  }

  private failed(count: number): void {
    this.errors += count;
    this.observer?.failed(count);
  }
}
