import { assertSize, type Row } from './row.ts';
import {
  explainTable,
  isPostgres3,
  notATransaction,
  relationOf,
  runSql,
  type Transaction,
  type Values,
} from './transaction.ts';

/** A batch is one jsonb value, which holds 256 MiB and can be several times the size of its text. */
export const MAX_BATCH_BYTES = 40 * 1_048_576;

/** Writes rows in one statement, in the order given. */
export function insertInto(table: string): (tx: Transaction, rows: readonly Row[]) => Promise<void> {
  // Ids are not returned by the statement, since a writer may have only INSERT.
  const insert = `insert into ${relationOf(table)} (id, event_type, aggregate_type, aggregate_id, relay_deliver_at, payload, headers)`;
  const insertOne = `${insert}
    select $1::text::uuid, $2::text, $3::text, $4::text, $5::text::timestamptz, $6::text::jsonb, $7::text::jsonb`;
  // The text is the same for any number of events, so it is planned once and meets no limit on parameters.
  const insertMany = `${insert}
    select (e->>0)::uuid, e->>1, e->>2, e->>3, (e->>4)::timestamptz, e->5, nullif(e->6, 'null')
    from (select e from jsonb_array_elements($1::text::jsonb) with ordinality events(e, n) order by n) events`;

  return async (tx, rows) => {
    const [text, values] = rows.length === 1 ? [insertOne, rows[0] as Row] : [insertMany, [batchOf(rows)]];
    try {
      await (isPostgres3(tx) && rows.length > 0 ? insertIfOpen(tx, text, values) : runSql(tx, text, values));
    } catch (error) {
      throw explainTable(error, table, 'outbox');
    }
  };
}

/**
 * After a rollback, postgres.js 3 would commit the insert by itself. So it is written only if it shares a transaction
 * with the statement before it. Both go in one round trip, which also keeps concurrent calls in order.
 */
async function insertIfOpen(tx: Transaction, text: string, values: Values): Promise<void> {
  const [, inserted] = await Promise.all([
    runSql(tx, 'select from pg_current_xact_id()', []),
    runSql(tx, `${text} where pg_current_xact_id_if_assigned() is not null`, values),
  ]);
  if ('count' in inserted && inserted.count === 0)
    throw notATransaction("Await enqueue inside the transaction's callback.");
}

function batchOf(rows: readonly Row[]): string {
  const batch = `[${rows.map(rowAsJson).join()}]`;
  assertSize('batch', batch, MAX_BATCH_BYTES);
  return batch;
}

function rowAsJson([id, type, aggregateType, aggregateId, deliverAt, payload, headers]: Row): string {
  return `${JSON.stringify([id, type, aggregateType, aggregateId, deliverAt]).slice(0, -1)},${payload},${headers}]`;
}
