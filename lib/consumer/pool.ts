import { OutboxError } from '../errors.ts';
import { isPostgres3, notATransaction, type PostgresTransaction } from '../producer/transaction.ts';

/** A postgres.js pool, of version 3 or 4. */
export interface Pool<Tx extends PostgresTransaction = PostgresTransaction> {
  begin(mode: string, work: (tx: Tx) => Promise<unknown>): Promise<unknown>;
}

/**
 * `sql.begin`, made safe for version 3. When the connection dies, that version rejects but lets `work` go on, and sends
 * its later queries, and then a COMMIT or ROLLBACK, on the next connection: alone, or in someone else's transaction.
 */
export async function inTransaction<Tx extends PostgresTransaction, Result>(
  sql: Pool<Tx>,
  mode: string,
  work: (tx: Tx) => Promise<Result>,
): Promise<Result> {
  if (typeof sql?.begin !== 'function') {
    const remedy = 'Pass what postgres() returns. With another library, call recordEvent in your own transaction.';
    throw new OutboxError('BAD_SETTING', 'This is not a postgres.js pool.', remedy);
  }
  let ended = false;
  const fencedWork = (tx: Tx): Promise<Result> =>
    work(fenced(tx, () => ended)).finally(() => (ended ? new Promise(() => {}) : undefined));
  try {
    return (await sql.begin(mode, (tx) => (isPostgres3(tx) ? fencedWork(tx) : work(tx)))) as Result;
  } finally {
    ended = true;
  }
}

function fenced<Tx extends object>(tx: Tx, hasEnded: () => boolean): Tx {
  function open(): Tx & ((...args: unknown[]) => unknown) {
    if (hasEnded()) throw notATransaction('Its connection was lost, or a query outlived the handler.');
    return tx as never;
  }
  // A savepoint's callback is given a handle of its own.
  const fenceCallback = (arg: unknown): unknown =>
    typeof arg === 'function' ? (inner: Tx) => arg(fenced(inner, hasEnded)) : arg;
  return new Proxy(tx, {
    apply: (_, __, args) => open()(...args),
    get(_, name) {
      const member = Reflect.get(open(), name) as (...args: unknown[]) => unknown;
      return name === 'savepoint' ? (...args: unknown[]) => member(...args.map(fenceCallback)) : member;
    },
  });
}
