import { expect, test } from 'vitest';
import { bind } from '../../lib/store/binding.ts';
import { RelayStore } from '../../lib/store/relay-store.ts';
import { BINDING } from '../store/leases.ts';
import { createOutbox, fill, put } from '../support/outbox.ts';
import { createScene } from './scene.ts';

test('shares divide the aggregates, and together send each event once and in order', async () => {
  const { sql, drain, names, expectInOrder } = await createScene();
  await fill(sql, 3000, `'k' || g % 300`);
  const summaries = await Promise.all(['1/3', '2/3', '3/3'].map((share) => drain({ share })));
  for (const { published } of summaries) expect(published).toBeGreaterThan(600);
  expect(names()).toHaveLength(3000);
  expectInOrder();
  expect(await sql`select from outbox_relay.commits where position > 0`).toHaveLength(0);
});

test('the relay that divides an outbox differently and started later has it, until it ends', async () => {
  const { sql, start, drain, names, expectInOrder } = await createScene();
  await fill(sql, 100, `'k' || g`);
  start({ share: '1/2' });
  await expect.poll(() => names().length).toBeGreaterThan(20);
  await drain();
  expect(names()).toHaveLength(100);
  await fill(sql, 100, `'j' || g`);
  await expect.poll(() => names().length).toBeGreaterThan(120);
  expectInOrder();
});

test('a standby takes over from an owner that has gone silent', async () => {
  const { sql, start, names, proxied, allPublished } = await createScene();
  const proxy = await proxied();
  await put(sql, 'A', 1);
  start({ database: proxy.url });
  await allPublished();
  start();
  await expect.poll(async () => (await sql`select from outbox_relay.heartbeats`).length).toBe(2);
  proxy.blackHole();
  await put(sql, 'A', 2);
  await expect.poll(names).toEqual(['A1', 'A2']);
  proxy.close();
});

test('a heartbeat that is delayed does not take the slot back from a successor', async () => {
  const { pool, outbox } = await createOutbox();
  await bind(outbox, BINDING);
  async function relayNamed(relay) {
    const store = await RelayStore.open(pool, {
      ...BINDING,
      table: 'outbox',
      slot: '0',
      share: { index: 1, count: 1 },
    });
    const [served] = await store.outboxes();
    await served.takeOver(relay, `${relay}-1`);
    return (runningMs) => store.beat({ relay, runningMs, stopped: false, eventsPerSecond: new Map([[served, 0]]) });
  }
  const [first, successor] = [await relayNamed('first'), await relayNamed('successor')];
  // The first relay's second beat reaches the database a minute after it was made.
  expect([await first(120_000), await successor(90_000), await first(60_000)]).toEqual([true, true, false]);
});
