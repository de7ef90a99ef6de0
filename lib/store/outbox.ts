import { codeOf } from '../errors.ts';
import { lockOutbox } from '../postgres/advisory-locks.ts';
import { readCommitted, type Sql } from '../postgres/connect.ts';
import { explainDatabaseError } from '../postgres/explain.ts';
import { literal } from '../postgres/quote.ts';
import type { Layout } from '../table/layout.ts';

const INT4_OID = 23;
const READ_ONLY_TRANSACTION = '25006';

/** Readers of values as PostgreSQL sends them, by type oid. */
export type Parsers = Record<number, (text: string) => unknown>;

export interface QueryOptions {
  readonly parsers?: Parsers;
  /** Settings for this statement alone, such as the planner's. */
  readonly settings?: Readonly<Record<string, string>>;
  /** With `settings`: waits for the outbox's lock before the statement has its snapshot. */
  readonly locked?: boolean;
  /** A statement to run first, with the same parameters and in the same transaction. */
  readonly first?: string;
  /** Keeps its plan in the connection, if the pool allows that. */
  readonly prepare?: boolean;
}

/** A migrated outbox table, and the way to run SQL on it. */
export class Outbox {
  constructor(
    readonly sql: Sql,
    readonly layout: Layout,
    private readonly readCommittedByDefault: boolean,
    /** No other outbox has this. It holds the database's name, since a copy made from a template has the same registry. */
    readonly uid: string,
  ) {}

  /** Tells the relays that an operator has changed this outbox. An expression, for the statement that makes the change. */
  get announcement(): string {
    return `outbox_relay.announce_change(${this.layout.number})`;
  }

  /** Runs one statement in a transaction of its own. Users' values go in `parameters`, never in `text`. */
  async query<Row extends object>(
    text: string,
    parameters: readonly unknown[] = [],
    { parsers, settings, locked, first, prepare = false }: QueryOptions = {},
  ): Promise<Row[]> {
    const { sql } = this;
    const statement = sql.unsafe<Row[]>(text, parameters as never[], { prepare });
    if (parsers) statement.parsers(parsers);
    try {
      if (this.readCommittedByDefault && !settings && !first) return await statement;
      // Unlike SET, a call of a function does not pin RDS Proxy.
      const setLocal = `outbox_relay.set_local(${literal(JSON.stringify(settings ?? {}))})`;
      const [calls, number] = locked
        ? [`${lockOutbox('$1')}, ${setLocal}`, [sql.typed(this.layout.number, INT4_OID)]]
        : [setLocal, []];
      // All outboxes share it, so its plan is always worth keeping.
      const prelude = settings ? [sql.unsafe<Row[]>(`select ${calls}`, number, { prepare: true })] : [];
      if (first) prelude.push(sql.unsafe<Row[]>(first, parameters as never[], { prepare }));
      // A batch is one transaction.
      if (this.readCommittedByDefault) return (await sql.batch([...prelude, statement])).at(-1) as Row[];
      // A stricter level would hide the previous claim from this one, and our reads could fail a serializable writer.
      return await readCommitted(sql, [...prelude, statement]);
    } catch (error) {
      // After a failover the pool may be on the old writer, and only new connections look the host up again.
      if (codeOf(error) === READ_ONLY_TRANSACTION) void sql.close();
      throw explainDatabaseError(error);
    }
  }
}
