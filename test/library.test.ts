import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { cleanup, migrate, runRelay, status } from '../lib/index.ts';
import { createDatabase } from './support/database.ts';
import { createOutbox, fill, relayPool } from './support/outbox.ts';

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

test('status and cleanup do what the subcommands do, on a table or a pattern', async () => {
  const { sql, url, pool, count } = await createOutbox();
  await fill(sql, 3, 'g');
  await sql`update outbox set published_at = now() - interval '1 day' where aggregate_id <> '1'`;
  expect(await status(url)).toMatchObject({ pending: 1, diagnosis: { cause: expect.any(String) } });
  expect(await status(pool, { table: 'out*' })).toMatchObject({ totals: { pending: 1 } });
  await expect(cleanup(url, { retension: '30d' })).rejects.toThrow(/retension/);
  expect(await cleanup(url)).toMatchObject({ deleted: 0, finished: true });
  expect(await cleanup(url, { retention: '1h', signal: AbortSignal.abort() })).toMatchObject({ finished: false });
  expect(await cleanup(pool, { table: 'out*', retention: '1h' })).toMatchObject({ deleted: 2, failures: [] });
  expect(await count()).toBe(1);
});

test('importing the library loads no operation, Prometheus client or AWS client', () => {
  const script = `require('./dist/cjs/index.js');
    for (const file of Object.keys(require.cache)) console.log(require('fs').readFileSync(file, 'utf8'))`;
  const loaded = execFileSync(process.execPath, ['-e', script], { encoding: 'utf8', maxBuffer: 2 ** 26 });
  const marks = ['The relay has started', 'Rows published before adoption', '# HELP', 'AWS4-HMAC-SHA256'];
  // The build wraps long lines, also within strings.
  const text = loaded.replaceAll('\\\n', '');
  expect(marks.filter((mark) => text.includes(mark))).toEqual([marks[0]]);
});
