import { expect, onTestFinished, test, vi } from 'vitest';
import { Capacity } from '../../lib/relay/capacity.ts';
import { AggregateQueue, OutboxQueues, Queues } from '../../lib/relay/queues.ts';

/** The order in which a flooded outbox and `quiet` others get to claim, if each claim takes `claimMs`. */
async function turns(quiet, claimMs) {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const capacity = new Capacity(() => ({ rows: 0, bytes: 0, saturated: false, blocked: false }), { leaseMs: 30_000 });
  let order = '';
  const claim = (size) =>
    capacity.reserve(size, async () => {
      order += size[0];
      vi.advanceTimersByTime(claimMs);
    });
  await Promise.all([
    claim('large').then(() => claim('large')),
    ...Array.from({ length: quiet }, () => claim('small')),
  ]);
  return order;
}

test('quiet outboxes claim before a flooded one claims again', async () => {
  expect(await turns(20, 1)).toBe(`l${'s'.repeat(20)}l`);
});

test('a flooded outbox still gets turns among many quiet ones', async () => {
  expect(await turns(20, 100)).toMatch(/^ls{3,6}ls+$/);
});

test("a quiet outbox's event waits for one call of a flooded outbox, not for all that it has queued", () => {
  const queues = new Queues();
  for (const [name, aggregates] of Object.entries({ f: 100, q: 1 })) {
    const outbox = new OutboxQueues();
    for (let key = 0; key < aggregates; key++) {
      queues.push({ queue: new AggregateQueue(outbox, key), bytes: 1, sendBy: 1, entry: { name, bytes: 1 } });
    }
  }
  const take = () =>
    queues
      .take({ maxEntries: 3, maxBytes: 100, maxRows: 100 }, 0)
      .entries.map(({ name }) => name)
      .join('');
  expect([take(), take(), take()]).toEqual(['fff', 'qff', 'fff']);
  expect(queues.readyCount).toBe(92);
});

test('a flooded outbox claims fewer rows at a time while quiet ones claim too', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const capacity = new Capacity(() => ({ rows: 0, bytes: 0, saturated: false, blocked: false }), { leaseMs: 30_000 });
  const claim = (size) => capacity.reserve(size, async (rows) => rows);
  expect([await claim('large'), await claim('small'), await claim('large')]).toEqual([2000, 100, 500]);
  vi.advanceTimersByTime(1000);
  expect(await claim('large')).toBe(2000);
});
