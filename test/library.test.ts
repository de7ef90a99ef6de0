import { expect, test } from 'vitest';
import { migrate, runRelay } from '../lib/index.ts';
import { createDatabase } from './support/database.ts';
import { relayPool } from './support/outbox.ts';

test("migrate takes a URL or a pool, and leaves the caller's pool open", async () => {
  const { url } = await createDatabase();
  expect(await migrate(url)).toEqual({ outcome: 'created' });
  const pool = relayPool(url);
  expect(await migrate(pool, { table: 'outbox' })).toEqual({ outcome: 'unchanged' });
  expect((await pool`select from outbox`).count).toBe(0);

  await runRelay({ database: pool, source: 'shop', to: 'stdout', drain: true });
  const malformed = runRelay({ database: pool, source: 'shop', to: 'sqs:arn:aws:sqs:eu-west-1:1:orders' });
  await expect(malformed).rejects.toMatchObject({ code: 'BAD_SETTING' });
});

test('a mistake that only types would have caught gets a clear error', async () => {
  await expect(migrate(undefined)).rejects.toMatchObject({ code: 'BAD_DATABASE_URL' });
  await expect(runRelay({ source: 'shop', to: 'stdout' })).rejects.toMatchObject({ code: 'BAD_DATABASE_URL' });
  await expect(migrate(undefined, { table: '', existing: 'Skip' })).rejects.toThrow(/table is "".*use publish or skip/);
});
