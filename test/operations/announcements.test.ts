import { expect, test, vi } from 'vitest';
import { migrate } from '../../lib/install/migrate.ts';
import { OutboxReader } from '../../lib/relay/outbox-reader.ts';
import { fill } from '../support/outbox.ts';
import { createOperatorScene, operatorOf, SHOP } from './scene.ts';

test.each([
  ['every share', 'outbox', ['1/2', '2/2']],
  ['a quiet tenant', 'public.outbo*', ['1/1']],
])("an operator's changes reach %s with no visit", async (_, table, shares) => {
  vi.spyOn(OutboxReader.prototype, 'visit').mockImplementation(() => {});
  const readers = vi.spyOn(OutboxReader.prototype, 'run').mock.contexts;
  const halted = () => readers.filter(({ queues }) => queues.halted).length;
  const { sql, pool, aws, start, onSend, count, allPublished, names } = await createOperatorScene();
  const { ask, finish, discard, replay } = operatorOf(pool);
  await migrate(pool, { table: 'outbox_busy' });
  for (const share of shares) start({ table, share });
  /** Parks the first of two events in each of 12 aggregates, which fall in both shares. */
  async function park() {
    onSend(() => ({ failEntry: () => 'MalformedDetail' }));
    await fill(sql, 24, `'k' || g % 12`);
    await expect.poll(() => count('relay_parked_at is not null')).toBe(12);
    await expect.poll(() => count('relay_queue_position is not null and relay_claimed_by is null')).toBe(24);
    aws.intercept();
  }

  await park();
  await finish('retry', {});
  await allPublished();

  await park();
  for (const { id } of await sql`select id from outbox where relay_parked_at is not null`) {
    await ask('repair', { id, payload: '{"name": "repaired"}' });
  }
  await allPublished();

  await park();
  await discard({ parked: true });
  await expect.poll(() => count('published_at is null')).toBe(12);
  await sql`delete from outbox where relay_discarded_at is not null`;

  await replay();
  await allPublished();
  expect(names()).toHaveLength(2 * 60);

  await ask('pause');
  await expect.poll(halted).toBe(shares.length);
  await fill(sql, 12, `'k' || g % 12`);
  await ask('resume');
  await allPublished();

  expect(halted()).toBe(0);
  await ask('resume', { replace: SHOP }, { ...SHOP, source: 'other' });
  await expect.poll(halted).toBe(shares.length);
});
