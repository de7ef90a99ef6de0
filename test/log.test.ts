import { afterEach, expect, test, vi } from 'vitest';
import { throttled } from '../lib/log.ts';

afterEach(() => vi.useRealTimers());

function recorded() {
  vi.useFakeTimers({ toFake: ['performance'] });
  const lines = [];
  const write = (message, fields) => lines.push({ message, ...fields });
  return { lines, log: throttled({ info: write, warn: write, error: write }) };
}

test('a fault that repeats is written once in ten seconds, with its count, and hides no other fault', () => {
  const { lines, log } = recorded();
  log.error('Parking', { reason: 'too large' });
  log.error('Parking', { reason: 'no type' });
  for (let count = 0; count < 99; count++) log.error('Parking', { reason: 'too large' });
  log.warn('Retrying', { reason: 'too large' });
  vi.advanceTimersByTime(10_000);
  log.error('Parking', { reason: 'too large' });
  expect(lines).toEqual([
    { message: 'Parking', reason: 'too large', times: 1 },
    { message: 'Parking', reason: 'no type', times: 1 },
    { message: 'Retrying', reason: 'too large', times: 1 },
    { message: 'Parking', reason: 'too large', times: 100 },
  ]);
});

test('reasons that never repeat cannot flood the log', () => {
  const { lines, log } = recorded();
  for (let count = 0; count < 1000; count++) log.warn('Retrying', { reason: `request ${count}` });
  expect(lines).toHaveLength(5);
});
