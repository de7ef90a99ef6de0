import { describe, test } from 'vitest';
import { MUTATIONS } from './mutations.ts';
import { runScenes } from './run.ts';

describe.concurrent('safeguards', { timeout: 300_000 }, () => {
  test('with every safeguard in place, no scene breaks a promise', async ({ expect, signal }) => {
    expect(await runScenes(Object.keys(MUTATIONS), { signal })).toEqual({});
  });

  test.for([
    ['fence', 'trespassed'],
    ['order-rule', 'reordered'],
    ['commit-order', 'reordered'],
    ['late-commits', 'reordered'],
    ['set-aside', 'stranded'],
    ['entry-check', 'lost'],
    ['bus-check', 'lost'],
  ])('without the %s the checker reports "%s"', async ([without, kind], { expect, signal }) => {
    expect(await runScenes([without], { without, patienceMs: 1000, signal })).toHaveProperty(kind);
  });
});
