import { expect, test, vi } from 'vitest';
import { createDatabase } from '../support/database.ts';

// Starting PGlite three times would be most of the cost, and the demo's test covers it.
vi.mock('../../examples/demo/surroundings.ts', async (original) => ({
  ...(await original()),
  startDatabase: async () => ({ sql: (await createDatabase()).sql, async stop() {} }),
}));

test('the shop runs its orders to their end, and its books add up', async () => {
  const printed = vi.spyOn(console, 'log').mockImplementation(() => {});
  await import('../../examples/shop/main.ts');
  const report = printed.mock.calls.join('\n');
  expect(report).toMatch(/\d+ {2}completed\n.*Money.*: (\d+) before, \1 after\.\nItems.*: (\d+) before, \2 after/s);
  expect(process.exitCode).toBeUndefined();
});
