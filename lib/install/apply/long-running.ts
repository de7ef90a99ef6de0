import { connectAlongside, type Scan, type Sql } from '../../postgres/connect.ts';
import { explainDatabaseError } from '../../postgres/explain.ts';
import type { MigrationTarget } from './locks.ts';

const LONGEST_SCAN_MS = 3_600_000;

export interface LongRunningOptions extends MigrationTarget {
  /** Ends the work at the next point from which it can resume. */
  readonly signal?: AbortSignal;
  /** Told of each step, in a sentence. */
  readonly onProgress?: (message: string) => void;
}

/** For work that grows with the table: a connection with no time limit, beside the pool `sql`. */
export class LongRunning {
  private connection: Sql | undefined;

  constructor(
    readonly sql: Sql,
    readonly options: LongRunningOptions,
  ) {}

  get untimed(): Sql {
    this.connection ??= connectAlongside(this.sql);
    return this.connection;
  }

  /** Runs a transaction that may read the whole table. */
  readonly scan: Scan = (work) => {
    const { signal } = this.options;
    const limit = AbortSignal.any([AbortSignal.timeout(LONGEST_SCAN_MS), ...(signal ? [signal] : [])]);
    return this.untimed.begin('isolation level read committed', work).signal(limit) as never;
  };

  /** Runs `work`, and closes the connection. That cancels nothing, so an index build can outlast the process. */
  async run<T>(work: (slow: LongRunning) => Promise<T>): Promise<T> {
    try {
      return await work(this);
    } catch (error) {
      throw explainDatabaseError(error);
    } finally {
      await this.connection?.end({ timeout: 0 });
    }
  }
}
