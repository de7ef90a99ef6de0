import { expect, test } from 'vitest';
import { gate } from '../relay/scene.ts';
import { fill, put } from '../support/outbox.ts';
import { createOperatorScene, lockRows, withShortSteps } from './scene.ts';

const park = (sql, where = 'true') =>
  sql.unsafe(`update outbox set relay_parked_at = now(), relay_error = 'Bad' where ${where}`);

test('list filters, and pages through every row once in queue order', async () => {
  const { sql, ask } = await createOperatorScene();
  await fill(sql, 25, `'k' || g % 5`);
  await sql`insert into outbox (aggregate_type, aggregate_id, event_type, payload, relay_deliver_at) values
    ('cart', 'k1', 'other', '{}', null), (null, null, 'later', '{}', now() + interval '1 h')`;
  await park(sql, `aggregate_id = 'k2'`);
  const ids = [];
  for (let page = { next: undefined }; page.next !== null; ids.push(...page.events.map(({ id }) => id))) {
    page = await ask('list', { limit: 13, after: page.next });
  }
  expect(ids).toEqual(
    (await sql`select id from outbox where event_type <> 'later' order by relay_order`).map(({ id }) => id),
  );

  const found = async (request) => (await ask('list', request)).events;
  expect(await found({ state: 'parked' })).toMatchObject(
    Array(5).fill({ state: 'parked', aggregateId: 'k2', error: 'Bad' }),
  );
  expect(await found({ aggregate: 'k1' })).toHaveLength(6);
  expect(await found({ aggregate: 'k1', aggregateType: 'cart' })).toMatchObject([{ type: 'other' }]);
  expect(await found({ type: "x' or 'x' = 'x" })).toEqual([]);
  expect(await found({ state: 'delayed' })).toMatchObject([{ type: 'later', state: 'delayed' }]);
});

test('show gives the error, the queue, and the very bytes that are later sent', async () => {
  const { sql, ask, poison, idOf, finish, drain, aws } = await createOperatorScene();
  await sql`insert into outbox (aggregate_id, event_type, payload, headers)
    values ('A', 'paid', '{"name": "A1", "n": 9007199254740993}', '{"tenant": "t"}')`;
  await put(sql, 'A', 2);
  await put(sql, 'A', 3);
  await poison('A1');
  const [first, second, third] = await Promise.all(['A1', 'A2', 'A3'].map(idOf));
  const shown = await ask('show', { id: first.toUpperCase() });
  expect(shown).toMatchObject({ state: 'parked', attempts: 1, error: expect.stringContaining('MalformedDetail') });
  expect(shown).toMatchObject({ waitsFor: null, behind: { count: 2, first: [{ id: second }, { id: third }] } });
  expect(await ask('show', { id: third })).toMatchObject({ waitsFor: { id: first }, behind: { count: 0 } });
  await expect(ask('show', { id: 'not-a-uuid' })).rejects.toMatchObject({ code: 'EVENT_MISSING' });

  await finish('retry', { ids: [first] });
  await drain();
  expect(aws.accepted[0].body).toBe(shown.event.body);
  expect(await ask('show', { id: first })).toMatchObject({ state: 'published' });

  const [{ id }] =
    await sql`insert into outbox (event_type, payload) values ('huge', to_jsonb(repeat('x', 1100000))) returning id`;
  expect((await ask('show', { id })).event).toEqual({ unavailable: 'It is too large to show (1,100,002 bytes).' });
});

test('a discarded row is kept, unpublished, while its aggregate moves on; only its name brings it back', async () => {
  const { sql, ask, poison, idOf, discard, replay, finish, drain, names, count } = await createOperatorScene();
  await put(sql, 'A', 1);
  await put(sql, 'A', 2);
  await put(sql, 'B', 1);
  await poison('A1');
  const [id, published] = await Promise.all(['A1', 'B1'].map(idOf));
  expect(await discard({ ids: [id, published, 'typo'] })).toMatchObject({
    changed: 1,
    skipped: [
      { id: published, state: 'published' },
      { id: 'typo', state: 'missing' },
    ],
  });
  expect(await finish('retry', { ids: [id] })).toMatchObject({ changed: 0, skipped: [{ id, state: 'discarded' }] });
  await drain();
  expect(names()).toEqual(['B1', 'A2']);
  expect(await count('published_at is null and relay_discarded_at is not null')).toBe(1);
  expect(await ask('status')).toMatchObject({ pending: 0, parked: 0 });
  expect((await ask('list', { state: 'discarded' })).events).toMatchObject([{ id, state: 'discarded' }]);

  expect(await ask('previewReplay', { aggregate: 'A' })).toMatchObject({ rows: 1 });
  await replay({ ids: [id] });
  await drain();
  expect(names()).toEqual(['B1', 'A2', 'A1']);
});

test('discard leaves a row that is in flight or locked, and says so', async () => {
  const { sql, ask, idOf, discard, onSend, start, names, count } = await createOperatorScene();
  const { open, opened } = gate();
  onSend(() => ({ holdReply: opened }));
  await put(sql, 'A', 1);
  await put(sql, 'B', 1);
  const unlock = await lockRows(sql, `aggregate_id = 'B'`);
  start({ lease: '1h' });
  await expect.poll(names).toEqual(['A1']);
  const ids = await Promise.all(['A1', 'B1'].map(idOf));
  expect(await ask('previewDiscard', { ids })).toMatchObject({ rows: 2, inFlight: 1, parked: 0 });
  const result = await discard({ ids });
  expect(result).toMatchObject({ changed: 0, busy: 2, skipped: [{ state: 'sending' }, { state: 'pending' }] });
  expect(await count('relay_discarded_at is not null')).toBe(0);
  open();
  await unlock();
});

test('show uses the format of the last relay', async () => {
  const { sql, ask, idOf, command } = await createOperatorScene();
  await put(sql, 'A', 1);
  await command('run', '--drain', '--source', 'shop', '--to', 'stdout', '--format', 'raw');
  expect((await ask('show', { id: await idOf('A1') })).event).toEqual({ body: '{"name": "A1"}' });
});

test('a discard touches only what was counted, and warns of rows that may have gone out', async () => {
  const { sql, ask, finish, count } = await createOperatorScene();
  await fill(sql, 3, `'A'`);
  await park(sql, `payload->>'name' = 'A/1'`);
  await sql`update outbox set relay_sequence = 1, relay_claimed_by = 'dead', relay_held_until = now() where payload->>'name' = 'A/2'`;
  const { request, ...preview } = await ask('previewDiscard', { aggregate: 'A' });
  expect(preview).toMatchObject({ rows: 3, parked: 1, inFlight: 0, maybeDelivered: 1, selection: 'aggregate "A"' });
  await put(sql, 'A', 4);
  await park(sql, `payload->>'name' = 'A/3'`);
  expect(await finish('discard', { ...request, parked: true })).toMatchObject({ changed: 1 });
  expect(await finish('discard', request)).toMatchObject({ changed: 2, leftAlone: [expect.stringMatching(/^Left 1/)] });
  expect(await count(`relay_discarded_at is null and payload->>'name' = 'A4'`)).toBe(1);
});

test('bulk work goes in steps, ends though rows are parked again, and takes a queue from its tail', async () => {
  const { sql, ask, finish, count } = await createOperatorScene();
  const position = `split_part(payload->>'name', '/', 2)::int`;
  await fill(sql, 510, `'A'`);
  await park(sql);
  const { request } = await ask('previewRetry');
  expect(await withShortSteps(() => ask('retry', request))).toMatchObject({ done: false, changed: 500 });
  expect(await count(`relay_parked_at is not null and ${position} <= 10`)).toBe(10);
  await park(sql, `${position} between 11 and 20`);
  expect(await finish('retry', request)).toMatchObject({ changed: 510, busy: 0, leftAlone: [] });
  expect(await count('relay_parked_at is not null')).toBe(10);
});
