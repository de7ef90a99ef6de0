import { expect, test } from 'vitest';
import { fill, put } from '../support/outbox.ts';
import { createOperatorScene, fillHistory, lockRows } from './scene.ts';

const bodiesOf = (entries, subject) =>
  entries.map(({ body }) => body).filter((body) => JSON.parse(body).subject === subject);

test('a replay under a running relay sends each event once more, unchanged and in its order', async () => {
  const { sql, aws, start, allPublished, replay } = await createOperatorScene();
  await fill(sql, 160, `'k' || g % 20`);
  start();
  await allPublished();
  const first = aws.accepted.splice(0);
  // Neither the publish times nor the rows' places may decide the order.
  await sql`update outbox set published_at = now() - random() * interval '1 h'`;
  expect(await replay()).toMatchObject({ changed: 160 });
  await allPublished();
  expect(aws.accepted).toHaveLength(160);
  for (let key = 0; key < 20; key++) expect(bodiesOf(aws.accepted, `k${key}`)).toEqual(bodiesOf(first, `k${key}`));
});

test('a replay takes a range, a type or an aggregate, and nothing published after it was counted', async () => {
  const { sql, ask, finish, drain, names } = await createOperatorScene();
  await fillHistory(sql, 14, '1 day');
  await sql`update outbox set published_at = '2026-01-01T00:00:00Z'::timestamptz + (relay_sequence % 100) * interval '1 h'`;
  const rows = async (request) => (await ask('previewReplay', request)).rows;
  expect(await rows({ since: '2026-01-01T03:00:00Z', until: '2026-01-01T07:00:00+02:00' })).toBe(2);
  expect(await rows({ type: 'new' })).toBe(0);
  expect(await rows({ type: 'old' })).toBe(14);

  await put(sql, 'h1', '-late');
  const { request } = await ask('previewReplay', { aggregate: 'h1' });
  await drain();
  await finish('replay', request);
  expect(await ask('status')).toMatchObject({ pending: 2, stale: 0 });
  await drain();
  expect(await finish('replay', request)).toMatchObject({ changed: 2, leftAlone: [] });
  await drain();
  expect(names()).toEqual(['h1-late', 'h1/1', 'h1/8']);
});

test.each([
  ['under a running relay', true],
  ['made while no relay ran', false],
])('a live event overtakes a large replay %s', async (_, running) => {
  const { sql, ask, replay, start, names } = await createOperatorScene();
  await fillHistory(sql, 10_000, '1 day');
  await sql`update outbox set aggregate_id = 'h' || relay_sequence % 5000`;
  if (running) start({ maxRate: 200 });
  await expect.poll(async () => (await ask('status')).relays).toHaveLength(Number(running));
  expect(await replay()).toMatchObject({ changed: 10_000 });
  if (!running) start({ maxRate: 200 });
  await expect.poll(() => names().length).toBeGreaterThan(0);

  await put(sql, 'live', 1);
  const before = names().length;
  await expect.poll(names).toContain('live1');
  expect(names().indexOf('live1') - before).toBeLessThan(500);
});

test.each(['1 day', '30 s'])(
  'after the clock has jumped %s ahead and back, replays reach a FIFO queue',
  async (jump) => {
    const { sql, outbox, aws, drain, replay, names } = await createOperatorScene();
    const to = `sqs:${aws.createQueue('shop.fifo')}`;
    const ahead = sql`now() + ${jump}::text::interval`;
    await sql`select setval(${outbox.layout.counter}::text, (date_part('epoch', ${ahead}) * 1e6)::bigint)`;
    for (const n of [1, 2]) await put(sql, 'A', n);
    await drain({ to });
    await sql`update outbox set created_at = ${ahead}, published_at = ${ahead}`;
    for (let round = 0; round < 2; round++) {
      expect(await replay()).toMatchObject({ changed: 2 });
      await drain({ to });
    }
    expect(names()).toEqual(['A1', 'A2', 'A1', 'A2', 'A1', 'A2']);
  },
);

test('a replay takes the rows as they were shown, wherever they have moved, and counts the others', async () => {
  const { sql, ask, finish, drain, names } = await createOperatorScene();
  await fillHistory(sql, 28, '1 day');
  await put(sql, 'h1', '-in-flight');
  await sql`update outbox set relay_sequence = 1500000000000100 where published_at is null`;
  const { request } = await ask('previewReplay', { aggregate: 'h1' });
  await sql`update outbox set published_at = now() - interval '1 min' where published_at is null`;
  await sql`update outbox set event_type = 'corrected' where payload->>'name' = 'h1/8'`;
  await sql`vacuum full outbox`;
  expect(await finish('replay', request)).toMatchObject({
    changed: 3,
    leftAlone: ['Left 1 event alone that had changed or gone since the count.'],
  });
  await drain();
  expect(names()).toEqual(['h1/1', 'h1/15', 'h1/22']);
});

test('a replay does not wait for rows behind a parked one', async () => {
  const { sql, ask, poison, start, replay } = await createOperatorScene();
  await fillHistory(sql, 200, '1 day');
  await put(sql, 'h1', '-bad');
  await poison('h1-bad');
  start();
  await expect.poll(async () => (await ask('status')).relays).toHaveLength(1);
  expect(await replay()).toMatchObject({
    changed: 200,
    waiting: '29 events will wait behind a parked event of the same aggregate.',
  });
});

test('a replay never passes a locked row, and the command continues it with no repeats', async () => {
  const { sql, command, drain, names, count } = await createOperatorScene();
  await fillHistory(sql, 28, '1 day');
  const unlock = await lockRows(sql, `payload->>'name' = 'h1/15'`);
  const { code, stdout } = await command('replay', '--aggregate', 'h1', '--since', '2d', '--yes');
  expect({ code, stdout }).toEqual({ code: 2, stdout: expect.stringMatching(/^Queued 2 .*\n2 events could not/) });
  expect(await count('published_at is null')).toBe(2);
  await unlock();
  await drain();
  expect((await command('history')).stdout).toMatch(/replay +2 of 4 /);

  const rest = stdout.match(/For the rest: outbox-relay (.*)/)[1].split(' ');
  expect((await command('replay')).stderr).toContain(
    `2 events left. To send only those, run "outbox-relay ${rest.join(' ')}`,
  );
  expect(await command(...rest)).toMatchObject({ code: 3, stderr: expect.stringContaining('up to 2 events left') });
  for (let round = 0; round < 2; round++) {
    expect(await command(...rest, '--yes')).toMatchObject({ code: 0, stdout: expect.stringContaining('Queued 4 ') });
    await drain();
  }
  expect((await command('replay')).stderr).not.toContain('earlier replay');
  expect(names()).toEqual(['h1/1', 'h1/8', 'h1/15', 'h1/22']);
});

test("rows from before adoption go first, by creation time, with sequences below the relay's", async () => {
  const { sql, drain, replay, aws, names, expectInOrder } = await createOperatorScene();
  await put(sql, 'A', '/3');
  await drain();
  await sql`insert into outbox (aggregate_id, event_type, payload, created_at, published_at) values
    ('A', 'old', '{"name": "A/2"}', '2020-01-02', '2020-01-03'), ('A', 'old', '{"name": "A/1"}', '2020-01-01', '2020-01-04')`;
  await sql`update outbox set relay_order = null where event_type = 'old'`;
  aws.accepted.length = 0;
  await replay();
  await drain();
  expect(names()).toEqual(['A/1', 'A/2', 'A/3']);
  expectInOrder();
});

test('rows that another relay took in between are replayed in their places', async () => {
  const { sql, drain, replay, aws, names } = await createOperatorScene();
  for (const n of [1, 2, 3, 4, 5]) await put(sql, 'A', n);
  await sql`update outbox set published_at = now() where payload->>'name' in ('A2', 'A3', 'A5')`;
  await drain();
  aws.accepted.length = 0;
  await replay();
  await drain();
  expect(names()).toEqual(['A1', 'A2', 'A3', 'A4', 'A5']);
});

test('an event that was discarded unread, and is brought back, joins the end of its queue', async () => {
  const { sql, idOf, discard, replay, finish, start, names, allPublished, expectInOrder } = await createOperatorScene();
  start();
  await put(sql, 'A', '/1');
  await allPublished();
  await finish('pause');
  for (const n of [2, 3, 4, 5]) await put(sql, 'A', `/${n}`);
  const ids = await Promise.all(['A/5', 'A/4'].map(idOf));
  await discard({ ids });
  expect(await replay({ ids })).toMatchObject({ changed: 2 });
  await put(sql, 'A', '/6');
  await finish('resume');
  await allPublished();
  expect(names()).toEqual(['A/1', 'A/2', 'A/3', 'A/4', 'A/5', 'A/6']);
  expectInOrder();
});

test('a delayed event that is discarded and brought back still waits for its time', async () => {
  const { sql, ask, discard, replay, drain, names, count } = await createOperatorScene();
  const [{ id }] = await sql`insert into outbox (event_type, payload, relay_deliver_at)
    values ('reminder', '{}', '2999-01-01Z') returning id`;
  await discard({ ids: [id] });
  expect((await ask('list', { state: 'discarded' })).events).toMatchObject([{ id }]);
  expect(await replay({ ids: [id] })).toMatchObject({ changed: 1, waiting: expect.stringContaining('for the time') });
  await drain();
  expect(names()).toEqual([]);
  expect(await count(`relay_deliver_at = '2999-01-01Z' and relay_discarded_at is null`)).toBe(1);
});

test("a replay goes behind its aggregate's parked event, even one ahead of a clock that stepped back", async () => {
  const { sql, outbox, poison, replay, discard, finish, drain, names } = await createOperatorScene();
  await fillHistory(sql, 14, '1 day');
  await sql`select setval(${outbox.layout.counter}::text, (date_part('epoch', now()) * 1e6 + 3600e6)::bigint)`;
  for (const aggregate of ['h1', 'h2']) await put(sql, aggregate, '-pending');
  await poison('h1-pending', 'h2-pending');
  await sql`update outbox set relay_order = relay_order + 3600e6, relay_parked_at = now() + interval '1 h'
    where published_at is null`;
  expect(await replay({ aggregate: 'h1' })).toMatchObject({ changed: 2 });
  expect(await discard({ aggregate: 'h2' })).toMatchObject({ changed: 1 });
  expect(await finish('retry', {})).toMatchObject({ changed: 1 });
  await drain();
  expect(names()).toEqual(['h1-pending', 'h1/1', 'h1/8']);
});
