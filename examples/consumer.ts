import { createHandler, processOnce, unwrap } from 'outbox-relay/consumer';
import postgres from 'postgres';
import * as z from 'zod';

// With no URL, postgres.js reads PGHOST, PGUSER and the other PG* variables.
const sql = postgres({ max: 1 });

export const handler = createHandler({
  sql,
  consumer: 'ledger',
  catalogue: { 'payment.completed': z.object({ cents: z.int() }) },
  on: {
    'payment.completed': (event, tx) => tx`update totals set cents = cents + ${event.data.cents}`,
  },
});

export function count(message: unknown): Promise<boolean> {
  return processOnce(sql, { consumer: 'counter', event: unwrap(message) }, async (tx) => {
    await tx`update totals set events = events + 1`;
  });
}
