import { expect, test } from 'vitest';
import { pauseAfter } from '../../lib/lambda/health.ts';

test('the backlog is measured every 20 s, or for a hundredth of the time if that is less often, and at least once a minute', () => {
  expect([5, 200, 500, 6000].map(pauseAfter)).toEqual([20_000, 20_000, 50_000, 60_000]);
});
