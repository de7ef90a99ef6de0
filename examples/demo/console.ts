import { setTimeout as sleep } from 'node:timers/promises';
import { migrate, runRelay } from 'outbox-relay';
import { openBrowser } from '../../lib/console/browser.ts';
import { startConsole } from '../../lib/console/server.ts';
import { type Ask, perform } from '../../lib/operations/perform.ts';
import { EVERY_TABLE } from '../../lib/table/every-table.ts';
import { startBus, startDatabase } from './surroundings.ts';

const SERVICES = [
  { schema: 'payments', aggregate: 'account', types: ['payment.completed', 'payment.refunded'], perSecond: 12 },
  { schema: 'orders', aggregate: 'order', types: ['order.placed', 'order.paid'], perSecond: 8 },
  { schema: 'shipping', aggregate: 'parcel', types: ['parcel.sent', 'parcel.delivered'], perSecond: 3 },
] as const;
const TICK_MS = 250;

console.log('PostgreSQL (PGlite), a stand-in for EventBridge and the relays run in this process. Starting them...');
const aws = await startBus({ buses: ['shop'], latencyMs: 10 });
// The stand-in refuses a payment with no currency, so that there is something to repair.
const malformed = { code: 'MalformedDetail', message: 'Detail is malformed.' };
aws.intercept(() => ({ failEntry: ({ body }) => (/"currency": ?null/.test(body) ? malformed : undefined) }));

const { sql } = await startDatabase();
for (const { schema } of SERVICES) {
  await sql`create schema ${sql(schema)}`;
  await migrate(sql, { table: `${schema}.outbox` });
}

type Service = (typeof SERVICES)[number];
const below = (limit: number): number => Math.floor(Math.random() * limit);

function write({ schema, aggregate, types }: Service, id: number, { currency = '"EUR"', type = '' } = {}) {
  const payload = `{"amount": ${5 + below(200)}.50, "currency": ${currency}, "ledgerEntry": 90071992547409${10 + below(90)}31,
    "customer": {"id": "c-${id}", "country": "DE"}}`;
  return sql`insert into ${sql(schema)}.outbox (aggregate_type, aggregate_id, event_type, payload)
    values (${aggregate}, ${String(id)}, ${type || (types[below(types.length)] as string)}, ${payload}::text::jsonb)`;
}

const [payments] = SERVICES;
for (const id of [1001, 1002, 1003]) {
  await write(payments, id);
  await write(payments, id, { currency: 'null' });
}
// EventBridge takes a type of at most 128 characters.
await write(payments, 1004, { type: `payment.${'re'.repeat(64)}tried` });
for (const id of [1001, 1001, 1002, 1004]) await write(payments, id);

// The log would be about the events that are parked on purpose.
const log = { info() {}, warn() {}, error() {} };
// One relay with a pattern would open connections of its own, and PGlite has only this one.
const relays = SERVICES.map(({ schema }) =>
  runRelay({ database: sql, table: `${schema}.outbox`, source: `shop/${schema}`, to: 'eventbridge:shop', log }),
);

const ask: Ask = (name, request) => perform({ sql: async () => sql, table: EVERY_TABLE }, name, request);
const { url, launchUrl } = await startConsole({ groups: new Map([['', ask]]), target: 'Demo shop' });
console.log(`\n${url}\n\nFour payments are parked: try to repair one. Press Ctrl-C to stop.`);
if (!process.argv.includes('--no-open')) openBrowser(launchUrl);

async function trade(): Promise<never> {
  for (; ; await sleep(TICK_MS)) {
    const busy = 1 + 0.6 * Math.sin(Date.now() / 8000);
    for (const service of SERVICES) {
      const events = Math.floor((service.perSecond * busy * TICK_MS) / 1000 + Math.random());
      for (let n = 0; n < events; n++) await write(service, 1001 + below(400));
    }
    aws.accepted.length = aws.calls.length = 0;
  }
}
await Promise.all([...relays, trade()]);
