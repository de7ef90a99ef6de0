import type { RowVersion, Share } from '../relay/store.ts';
import { expressionsOf } from './expressions.ts';
import type { Outbox, QueryOptions } from './outbox.ts';
import { type Arguments, plainArray, type Statement } from './statement.ts';

/**
 * An outbox swings between empty and millions of rows faster than its statistics follow, so the planner is left only
 * the plans whose cost follows the batch. With sorting off, a lookup's ORDER BY names its index: without one, a scan of
 * any partial index that was last seen empty looks as cheap.
 */
export const SETTINGS = {
  enable_seqscan: 'off',
  enable_bitmapscan: 'off',
  enable_hashjoin: 'off',
  enable_mergejoin: 'off',
  enable_sort: 'off',
  plan_cache_mode: 'force_generic_plan',
  jit: 'off',
  work_mem: '16MB',
  // A policy that would hide rows is then an error, instead of an outbox that looks empty.
  row_security: 'off',
  // A table that is being altered must not keep a connection from the other outboxes.
  lock_timeout: '250ms',
};

export interface RunnerOptions {
  readonly share: Share;
  /** Planning a small claim costs several times as much as running it. */
  readonly prepare?: boolean;
}

/** Runs the relay's statements on one share of an outbox, as its table was defined when it was opened. */
export class StatementRunner {
  /** Those of prepared statements. With thousands of outboxes, they would take much of the relay's memory. */
  private readonly texts = new Map<Statement, string>();

  constructor(
    readonly outbox: Outbox,
    private readonly options: RunnerOptions,
  ) {}

  async run<Row extends object>(statement: Statement, values: Arguments = {}, options?: QueryOptions): Promise<Row[]> {
    const { outbox } = this;
    const { share, prepare } = this.options;
    const text = this.texts.get(statement) ?? statement.text(expressionsOf(outbox.layout, share));
    if (prepare) this.texts.set(statement, text);
    const parameters = statement.parameters(outbox.sql, values);
    const result = await outbox.query<Row>(text, parameters, { ...options, settings: SETTINGS, prepare });
    // The driver's result stays reachable until a full garbage collection, and would keep every payload alive.
    const rows = [...result];
    result.length = 0;
    return rows;
  }

  /** The same, once no other relay or operator is numbering this outbox's rows. */
  runLocked<Row extends object>(statement: Statement, values: Arguments): Promise<Row[]> {
    return this.run(statement, values, { locked: true });
  }
}

export const ctidArray = (ctids: readonly string[]): string => (ctids.length > 0 ? `{"${ctids.join('","')}"}` : '{}');

/** The arguments that name these versions of rows. */
export const versionsOf = (rows: readonly RowVersion[]): Arguments => ({
  tables: plainArray(rows.map(({ table }) => table)),
  ctids: ctidArray(rows.map(({ ctid }) => ctid)),
  xmins: plainArray(rows.map(({ xmin }) => xmin)),
});
