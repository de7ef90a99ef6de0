import { createHandler } from 'outbox-relay/consumer';
import { defineSaga } from 'outbox-relay/saga';
import postgres from 'postgres';

const sql = postgres({ max: 1 });

const checkout = defineSaga<{ cents: number }>({
  name: 'checkout',
  steps: [
    {
      name: 'payment',
      command: ({ data }) => ({ type: 'payment.charge', payload: { cents: data.cents } }),
      success: 'payment.charged',
      failure: 'payment.declined',
      timeout: '15m',
      compensation: { command: () => ({ type: 'payment.refund', payload: {} }), success: 'payment.refunded' },
    },
    {
      name: 'shipment',
      command: () => ({ type: 'shipment.book', payload: {} }),
      success: 'shipment.booked',
      failure: 'shipment.refused',
      timeout: '1h',
    },
  ],
  onStatus: ({ id, status }, tx) => tx`update orders set status = ${status} where id = ${id}`,
});

export const placeOrder = (id: string, cents: number) =>
  sql.begin(async (tx) => {
    if (await checkout.start(tx, id, { cents })) await tx`insert into orders (id, status) values (${id}, 'running')`;
  });

export const handler = createHandler({ sql, consumer: 'orders', on: checkout.handlers });
