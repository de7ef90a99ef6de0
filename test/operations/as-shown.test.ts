import { expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../lib/install/migrate.ts';
import { restOf } from '../../lib/operations/history/entry.ts';
import { client } from '../support/database.ts';
import { put, relayPool } from '../support/outbox.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { createOperatorScene, operatorOf } from './scene.ts';

test('a change leaves an event that was repaired, retried or parked again after it was shown', async () => {
  const { sql, ask, finish, discard, poison, idOf, count } = await createOperatorScene();
  for (const n of [1, 2]) await put(sql, 'A', n);
  await poison('A1');
  const id = await idOf('A1');
  const { snapshot } = await ask('show', { id });
  const shown = async (name, chosen) => (await ask(name, chosen)).request;
  const [named, all, retry, repair, aggregate] = [
    await shown('previewDiscard', { ids: [id] }),
    await shown('previewDiscard', { parked: true }),
    await shown('previewRetry', { ids: [id] }),
    await shown('previewRepair', { id }),
    await shown('previewDiscard', { aggregate: 'A' }),
  ];

  await ask('repair', { id, payload: '{"name": "A1 mended"}' });
  expect(await finish('discard', named)).toMatchObject({ changed: 0, skipped: [{ id, state: 'pending' }] });
  expect(await discard({ ids: [id], parked: true })).toMatchObject({ changed: 0 });
  expect(await finish('discard', aggregate)).toMatchObject({
    changed: 1,
    leftAlone: [expect.stringMatching(/^Left 1/)],
  });

  await poison('A1 mended');
  for (const request of [named, all]) expect(await finish('discard', request)).toMatchObject({ changed: 0 });
  expect(await discard({ ids: [id], parked: true, snapshot })).toMatchObject({ changed: 0 });
  expect(await finish('retry', retry)).toMatchObject({ changed: 0, leftAlone: [expect.stringContaining('changed')] });
  await expect(ask('repair', { ...repair, payload: '{}' })).rejects.toMatchObject({ code: 'ROW_CHANGED' });
  expect(await count(`relay_parked_at is not null and payload->>'name' = 'A1 mended'`)).toBe(1);
});

test('events that were picked from a page while pending are left alone once parked or repaired, and that ends the change', async () => {
  const { sql, ask, discard, poison, idOf, command } = await createOperatorScene();
  for (const [aggregate, n] of ['A1', 'B1', 'B2']) await put(sql, aggregate, n);
  const { events, snapshot } = await ask('list');
  await poison('A1', 'B1');
  await ask('repair', { id: await idOf('A1'), payload: '{}' });
  const { changed, skipped } = await discard({ ids: events.map(({ id }) => id), snapshot });
  expect([changed, skipped.map(({ state }) => state).sort()]).toEqual([1, ['parked', 'pending']]);

  const { request } = await ask('previewDiscard', { type: 'test' });
  await sql`delete from outbox where aggregate_id = 'A'`;
  await ask('discard', request);
  const [entry] = (await ask('history')).entries;
  expect([entry.count, entry.state.rows, restOf(entry)]).toEqual([1, 2, 0]);
  expect(await command('discard', '--continue', entry.change)).toMatchObject({
    stdout: expect.stringContaining('Discarded 1'),
  });
});

test('a discard leaves events that commit after the count, takes restored ones, and keeps to its outbox', async () => {
  // Elsewhere, another test's open transaction could draw the xid that is to lie in the future.
  const server = await startPostgres();
  onTestFinished(server.stop);
  const [sql, pool] = [client(server.url), relayPool(server.url)];
  await migrate(pool, { table: 'outbox' });
  const { ask, finish } = operatorOf(pool);
  await put(sql, 'A', '-restored');
  await sql`update outbox set relay_xid = txid_current() + 5`;
  const { request, rows } = await sql.begin(async (writer) => {
    await put(writer, 'A', '-open');
    await writer.savepoint((nested) => put(nested, 'A', '-nested'));
    await put(sql, 'A', '-committed');
    return ask('previewDiscard', { aggregate: 'A' });
  });
  for (let n = 0; n < 5; n++) await sql`select txid_current()`;
  await migrate(pool, { table: 'other' });
  await expect(operatorOf(pool, 'other').finish('discard', request)).rejects.toThrow('another outbox');
  const elsewhere = { ...request.shown, snapshot: '99999999999:99999999999:' };
  expect(await finish('discard', { ...request, shown: elsewhere })).toMatchObject({ changed: 0 });

  expect([rows, (await finish('discard', request)).changed]).toEqual([2, 2]);
  const kept = await sql`select payload->>'name' from outbox where relay_discarded_at is null order by 1`.values();
  expect(kept.flat()).toEqual(['A-nested', 'A-open']);
});

test('a discard by cause leaves events that fail in that way after the count', async () => {
  const { sql, ask, finish } = await createOperatorScene();
  for (const aggregate of ['A', 'B']) await put(sql, aggregate, 1);
  const fail = (aggregate) => sql`update outbox set relay_error = 'Bad' where aggregate_id = ${aggregate}`;
  await fail('A');
  const { request } = await ask('previewDiscard', { cause: 'Bad' });
  await fail('B');
  expect(await finish('discard', request)).toMatchObject({ changed: 1, leftAlone: [] });
});

test('resume lifts only the pause that it showed, and neither it nor pause acts twice', async () => {
  const { ask, finish } = await createOperatorScene();
  const pause = { ...(await ask('previewPause')).request, reason: 'deploying' };
  await finish('pause', pause);
  const { request: resume, consequence } = await ask('previewResume');
  expect(consequence).toContain('deploying');
  for (let round = 0; round < 2; round++) {
    expect(await finish('resume', resume)).toMatchObject({
      changed: 1,
      waiting: 'Events will not go out yet. No relay has run on this outbox.',
    });
  }
  expect(await finish('pause', pause)).toMatchObject({ changed: 1 });
  expect((await ask('status')).paused).toBe(false);

  await ask('pause', { reason: 'an audit' });
  expect(await finish('resume', { ...resume, change: crypto.randomUUID() })).toMatchObject({
    changed: 0,
    leftAlone: ['Skipped public.outbox. It was paused again meanwhile: an audit.'],
  });
  expect((await ask('status')).paused).toBe(true);
});
