import { expect, test, vi } from 'vitest';
import { dryRun } from '../../lib/operations/dry-run.ts';
import { readOrdered } from '../../lib/operations/list/ordered.ts';
import { searchPublished } from '../../lib/operations/list/published.ts';
import { findRows, readQueue } from '../../lib/operations/rows/find.ts';
import { Outbox } from '../../lib/store/outbox.ts';
import { nameOf } from '../relay/scene.ts';
import { blocksRead, within } from '../store/blocks.ts';
import { fill, put, relayPool } from '../support/outbox.ts';
import { allPages, createOperatorScene, fillHistory, idsOf, operatorOf, SHOP } from './scene.ts';

test('pages hold every row once and in one order, forwards and backwards, however many share a time', async () => {
  const { sql, ask, command } = await createOperatorScene();
  await fillHistory(sql, 40, '1 day');
  await sql`update outbox set published_at = date_trunc('day', now()) - (relay_sequence % 3) * interval '1 day'`;
  await sql`update outbox set relay_order = null where relay_sequence % 5 = 0`;
  await sql`update outbox set published_at = '-infinity' where relay_sequence % 100 = 7`;
  await fill(sql, 12, 'g');
  await sql`update outbox set relay_order = nullif(aggregate_id::int % 3, 0), relay_xid = null
    where published_at is null and aggregate_id < '7'`;
  await sql`update outbox set relay_discarded_at = now() where aggregate_id in ('1', '3')`;
  await sql`insert into outbox (event_type, payload, relay_deliver_at)
    select 't', '{}', now() + (g % 2 - 0.5) * interval '1 day' from generate_series(1, 6) g`;

  const lists = Object.entries({ published: 40, pending: 13, delayed: 3, discarded: 2, any: 58 });
  for (const [request, expected] of [
    ...lists.map(([state, expected]) => [{ state }, expected]),
    [{ state: 'published', aggregate: 'h1' }, 6],
    [{ state: 'any', aggregate: 'h1' }, 6],
  ]) {
    const whole = idsOf((await ask('list', { ...request, limit: 100 })).events);
    expect(new Set(whole).size, request.state).toBe(expected);
    let page;
    const limit = Math.ceil(expected / 12);
    expect(idsOf(await allPages(ask, { ...request, limit }, (last) => (page = last)))).toEqual(whole);
    const backwards = page.events;
    while (page.previous) {
      page = await ask('list', { ...request, limit: 4, before: page.previous });
      backwards.unshift(...page.events);
    }
    expect(idsOf(backwards)).toEqual(whole);
    expect(idsOf((await ask('list', { ...request, after: page.next })).events)[0]).toBe(whole[page.events.length]);
  }
  const { next } = await ask('list', { limit: 12 });
  expect((await command('list', '--any')).stderr).toContain('For the next page');
  for (const wrong of [
    { after: next },
    { after: 'a9_1' },
    { after: 'a9_1', aggregate: 'h1' },
    { after: next, before: next },
  ]) {
    await expect(ask('list', { state: 'published', ...wrong })).rejects.toMatchObject({ code: 'BAD_SETTING' });
  }
});

test('no event is repeated or skipped while others are published, replayed, set aside or cleaned up', async () => {
  const { sql, ask, drain, replay, poison } = await createOperatorScene();
  await fill(sql, 120, 'g % 9');
  await drain();
  await sql`update outbox set published_at = date_trunc('second', now()) - interval '1 min'`;
  const history = idsOf(await sql`select id from outbox order by relay_sequence desc`);
  const published = await allPages(ask, { state: 'published', limit: 40 }, async ({ events }) => {
    await replay({ ids: [events[0].id] });
    await sql`delete from outbox where id = ${events.at(-1).id}`;
    await fill(sql, 10, 'g');
    await drain();
  });
  expect(idsOf(published)).toEqual(history);

  for (const [aggregate, filter] of [
    ['A', {}],
    ['B', { aggregate: 'B' }],
  ]) {
    await sql`delete from outbox`;
    await fill(sql, 9, `'${aggregate}'`);
    const backlog = idsOf(await sql`select id from outbox order by relay_order`);
    // The relay publishes the first page, and sets the rest aside behind a parked event.
    const pending = await allPages(ask, { ...filter, limit: 3 }, () => poison(`${aggregate}/4`));
    expect(idsOf(pending)).toEqual(backlog);
  }
});

test('crossed commits keep their order across pages, whenever the relay, a discard or a replay gets to them', async () => {
  const { sql, ask, idOf, poison, drain, discard, replay } = await createOperatorScene();
  const names = ['A1', 'B1', 'A2', 'A3', 'A4', 'B2', 'A5', 'A6'];
  async function write() {
    await sql`delete from outbox`;
    await sql.begin(async (late) => {
      await put(late, 'A', 2);
      await put(sql, 'A', 1);
      await put(sql, 'B', 1);
      for (const n of [3, 4]) await put(late, 'A', n);
    });
    await sql.begin(async (late) => {
      await put(late, 'A', 5);
      await put(sql, 'B', 2);
      await put(late, 'A', 6);
    });
    return Promise.all(names.map(idOf));
  }
  /** Turns the pages of one row, and runs `work` after that of the event `name`. */
  const paged = async (request, ids, name, work) =>
    idsOf(
      await allPages(
        ask,
        { ...request, limit: 1 },
        ({ events }) => events[0].id === ids[names.indexOf(name)] && work(),
      ),
    );

  // The cursor's row is published, and the rows before and after it are set aside.
  let ids = await write();
  expect(await paged({}, ids, 'B2', () => poison('A1'))).toEqual(ids);
  for (const name of ['A5', 'A3']) {
    ids = await write();
    const changeAll = async () => {
      await discard({ ids: [ids[3]] });
      await drain();
      await replay({ ids: [ids[0], ids[7]] });
    };
    expect(await paged({ state: 'any' }, ids, name, changeAll)).toEqual(ids.toReversed());
  }
});

test('a page goes on from its place after its last event, a crossed commit, is discarded, replayed or deleted', async () => {
  const { sql, ask, idOf, poison, drain, discard, replay } = await createOperatorScene();
  for (const [state, work] of [
    ['pending', (id) => discard({ ids: [id] }).then(() => poison('A1'))],
    ['pending', (id) => sql`delete from outbox where id = ${id}`.then(() => poison('A1'))],
    ['any', (id) => drain().then(() => replay({ ids: [id] }))],
  ]) {
    await sql`delete from outbox`;
    await sql.begin(async (late) => {
      await put(late, 'A', 3);
      for (const n of [1, 2]) await put(sql, 'A', n);
    });
    for (const n of [4, 5]) await put(sql, 'A', n);
    const ids = await Promise.all(['A1', 'A2', 'A3', 'A4', 'A5'].map(idOf));
    const { next } = await ask('list', { state, limit: 3 });
    await work(ids[2]);
    const rest = await ask('list', { state, after: next });
    expect(idsOf(rest.events)).toEqual(state === 'any' ? [ids[1], ids[0]] : ids.slice(3));
  }
});

test('a page of a long log of commits is full and in order, also where most of them do not match', async () => {
  const { sql, ask, idOf } = await createOperatorScene();
  await sql.begin(async (late) => {
    await put(late, 'A', 'last');
    for (let n = 0; n < 12; n++) await put(sql, n % 6 ? 'B' : 'A', n);
  });
  await sql`update outbox set event_type = aggregate_id`;
  const ids = await Promise.all(['A0', 'A6', 'Alast'].map(idOf));
  expect(idsOf(await allPages(ask, { type: 'A', limit: 1 }))).toEqual(ids);
  const all = idsOf(await allPages(ask, { limit: 2 }));
  expect([all.length, all[0], all[6], all[12]]).toEqual([13, ...ids]);
});

test('an event that was discarded unread keeps its place among those of its transaction, once they are published', async () => {
  const { sql, ask, drain, discard } = await createOperatorScene();
  await fill(sql, 30, "'A'");
  const order = idsOf(await sql`select id from outbox order by relay_order`);
  await discard({ ids: [0, 7, 8, 20, 29].map((n) => order[n]) });
  await drain();
  expect(idsOf((await ask('aggregate', { aggregate: 'A' })).events)).toEqual(order);
  expect(idsOf(await allPages(ask, { state: 'any', limit: 7 }))).toEqual(order.toReversed());
});

test('a page of pending or published events reads as much beside a long history as beside a short one, whatever the statistics say', async () => {
  const { sql, pool, outbox } = await createOperatorScene();
  await sql`alter table outbox set (autovacuum_enabled = off)`;
  await sql`analyze outbox`;
  const costs = [];
  for (const [rows, age] of [
    [100, '1 day'],
    [10_000, '1 hour'],
  ]) {
    await fillHistory(sql, rows, age);
    if (rows === 100) await fill(sql, rows, 'g');
    for (const [state, search] of Object.entries({ pending: readOrdered, published: searchPublished })) {
      const { next } = await search(outbox, { state, limit: 50 });
      for (const from of [{}, { after: next }, { before: next }]) {
        const read = (tx) => search(within(tx, outbox), { state, limit: 20, ...from });
        costs.push(await pool.begin((tx) => blocksRead(tx, () => read(tx))));
      }
    }
  }
  const [short, long] = [costs.slice(0, 6), costs.slice(6)];
  expect(Math.min(...short)).toBeGreaterThan(0);
  for (const [index, blocks] of long.entries()) expect(blocks).toBeLessThan(short[index] + 10);
});

test('published events come newest first, by time, type or id, and a search says how far it looked', async () => {
  const { sql, outbox, ask, idOf, command } = await createOperatorScene();
  await fillHistory(sql, 300, '1 hour');
  await sql`update outbox set event_type = 'rare' where payload->>'name' = 'h1/1'`;
  const [oldest, newest] = await Promise.all(['h1/1', 'h6/300'].map(idOf));
  const found = (request) => ask('list', { state: 'published', ...request });
  expect((await found({ limit: 1 })).events).toMatchObject([{ id: newest, state: 'published' }]);
  expect(await found({ type: 'rare' })).toMatchObject({ events: [{ id: oldest }], searched: { rows: 300 } });
  expect(await found({ id: ` ${oldest}\n` })).toMatchObject({ events: [{ id: oldest }], total: 1 });
  const [{ publishedAt: until }, , { publishedAt: since }] = (await found({})).events;
  expect(await found({ since, until })).toMatchObject({ events: [{}, {}], searched: { rows: 2 } });
  expect((await command('list', '--published', '--since', '2h', '--type', 'rare')).stdout).toMatch(
    new RegExp(`PUBLISHED.*\n${oldest} +published .* \\d{4}-[\\d-]+T[\\d:.]+Z +rare`),
  );

  const hurried = await searchPublished(outbox, { state: 'published', type: 'rare', limit: 2 }, 0);
  expect(hurried).toMatchObject({ events: [], searched: { rows: 3, timedOut: true, reached: since } });
  expect(await found({ type: 'rare', after: hurried.next })).toMatchObject({ events: [{}], searched: { rows: 297 } });
});

test('parked events behind a backlog are on the first page, and a search by aggregate has a time limit', async () => {
  const { sql, outbox } = await createOperatorScene();
  await fill(sql, 5000, 'g');
  for (const n of [1, 2]) await put(sql, 'A', n);
  await sql`update outbox set relay_parked_at = now() where aggregate_id = 'A'`;
  expect(await readOrdered(outbox, { state: 'parked', limit: 10 })).toMatchObject({
    events: [{ state: 'parked' }, { state: 'parked' }],
    next: null,
  });
  const hurried = () => readOrdered(outbox, { state: 'any', aggregate: 'A', limit: 10 }, { named: true, maxMs: 1 });
  await sql.begin(async (locking) => {
    await locking`lock table outbox`;
    await expect(hurried()).rejects.toMatchObject({ code: 'SEARCH_TOO_SLOW' });
  });
});

test('parked events are grouped by cause, with what waits behind them, and a cause selects its events', async () => {
  const { sql, ask, command } = await createOperatorScene();
  for (const aggregate of ['A', 'B', 'C', 'D']) for (const n of [1, 2, 3]) await put(sql, aggregate, n);
  await sql`update outbox set relay_parked_at = now(), relay_error = case aggregate_id
    when 'C' then 'Malformed' else format('The event takes %s bytes.', ascii(aggregate_id)) end
    where payload->>'name' in ('A1', 'A2', 'B1', 'C1')`;
  expect((await ask('parked')).causes).toMatchObject([
    { cause: 'The event takes # bytes.', events: 3, behind: 3 },
    { cause: 'Malformed', events: 1, behind: 2, error: 'Malformed' },
  ]);
  expect((await command('parked')).stdout).toMatch(/^PARKED +BEHIND.*\n3 +3 +\S+ +The event takes # bytes\.\n1 +2/);
  expect((await command('retry', '--cause', 'The event takes # bytes.')).stdout).toMatch(/^Retried 3 events/);
  expect((await ask('parked')).causes).toMatchObject([{ cause: 'Malformed' }]);

  await sql`update outbox set relay_error = '' where relay_parked_at is not null`;
  expect((await ask('parked')).causes).toMatchObject([{ cause: 'unknown', error: null }]);
  expect((await command('status')).stdout).toMatch(/behind parked event \S+: No reason was stored\.\n/);
});

test("one aggregate's events come in their order whatever their states, and a list that is cut says so", async () => {
  const { sql, ask, idOf, drain, poison, discard, replay, command } = await createOperatorScene();
  const write = async (from, to) => {
    for (let n = from; n <= to; n++) await put(sql, 'A', n);
  };
  await write(1, 70);
  await put(sql, 'B', 1);
  const order = idsOf(await sql`select id from outbox where aggregate_id = 'A' order by relay_order`);
  await discard({ ids: [order[2]] });
  await poison('A30');
  await discard({ ids: [order[29]] });
  await drain();
  await sql`update outbox set published_at = now() - random() * interval '1 h' where published_at is not null`;
  await replay({ ids: [order[9]] });
  await drain();
  await sql`insert into outbox (aggregate_id, event_type, payload, relay_deliver_at)
    values ('A', 'test', '{"name": "A74"}', now() + interval '1 h')`;
  await write(71, 73);
  order.push(...(await Promise.all(['A71', 'A72', 'A73', 'A74'].map(idOf))));
  await discard({ ids: [order[71]] });

  const latest = JSON.parse((await command('aggregate', ' A ', '--json')).stdout);
  expect({ ...latest, events: idsOf(latest.events) }).toMatchObject({ events: order.slice(20), total: 74, next: null });
  expect(idsOf((await ask('aggregate', { aggregate: 'A', before: latest.previous })).events)).toEqual(
    order.slice(0, 20),
  );
  expect((await command('aggregate', 'A', '--limit', '2')).stdout).toMatch(
    /Shown: 4 of 74 events.*--before=.*--after=/s,
  );
  expect(idsOf(await allPages(ask, { state: 'any', aggregate: 'A', limit: 30 }, drain))).toEqual(order);
  expect(idsOf(await allPages(ask, { state: 'discarded', aggregate: 'A' }))).toEqual([2, 29, 71].map((n) => order[n]));
});

test('huge ids and errors are cut, and every time is valid', async () => {
  const { sql, ask } = await createOperatorScene();
  await sql`alter table outbox drop constraint outbox_pkey, alter id type text`;
  await sql`insert into outbox (id, aggregate_id, event_type, payload, relay_error, created_at) values
    (repeat('i', 2000000), repeat('a', 2000000), repeat('t', 2000000), '{}', repeat('e', 2000000), '12345-01-01Z'),
    ('bc', null, 't', '{}', null, '0044-03-15Z BC'), ('never', null, 't', '{}', null, 'infinity')`;
  const { events } = await ask('list');
  expect(events[0]).toMatchObject({ id: `${'i'.repeat(1000)}…`, error: `${'e'.repeat(1000)}…` });
  expect(JSON.stringify(events).length).toBeLessThan(6000);
  const [last, first] = ['9999-12-31T23:59:59.999999Z', '0001-01-01T00:00:00.000000Z'];
  expect(events.map(({ createdAt, dueAt }) => [createdAt, dueAt])).toEqual([last, first, last].map((t) => [t, t]));
  expect(events[0].publishedAt).toBeNull();
  // With no index on the id, it is searched for like a type, with no total.
  expect(await ask('list', { state: 'any', id: 'bc' })).toMatchObject({ events: [{ id: 'bc' }], total: null });
});

const DRY_RUN = { table: 'outbox', ...SHOP };

test('list, show and a dry run follow crossed commits, also for a role that can only read', async () => {
  const { sql, url, name: role, idOf, poison, finish, drain, names } = await createOperatorScene();
  await put(sql, 'A', 1);
  await poison('A1');
  await finish('retry', {});
  await sql.begin(async (tx) => {
    await put(tx, 'A', 3);
    await put(sql, 'A', 2);
    await put(tx, 'A', 4);
  });
  const inOrder = ['A1', 'A2', 'A3', 'A4'];
  const ids = await Promise.all(inOrder.map(idOf));
  await sql.unsafe(
    `create role ${role} login in role pg_read_all_data; alter role ${role} set default_transaction_read_only = on`,
  );
  const reader = relayPool(Object.assign(new URL(url), { username: role }).href);
  const { ask } = operatorOf(reader);

  expect(idsOf(await allPages(ask, { limit: 1 }))).toEqual(ids);
  expect(idsOf(await allPages(ask, { aggregate: 'A', limit: 1 }))).toEqual(ids);
  expect((await ask('aggregate', { aggregate: 'A' })).events.map(({ id }) => id)).toEqual(ids);
  expect(await ask('show', { id: ids[1] })).toMatchObject({
    waitsFor: { id: ids[0] },
    behind: { count: 2, first: [{ id: ids[2] }, { id: ids[3] }] },
  });
  expect(await ask('status')).toMatchObject({ pending: 4 });
  const shown = [];
  for await (const line of dryRun(reader, DRY_RUN)) shown.push(nameOf(line));
  await drain();
  expect([shown, names()]).toEqual([inOrder, inOrder]);
});

test('a dry run gives one line an event, whatever breaks the payload has', async () => {
  const { sql, pool, aws } = await createOperatorScene();
  await sql`alter table outbox alter payload drop default, alter payload type text`;
  const payloads = ['{\r\n\t"a": "\u2028"\n}', 'two\nlines'];
  for (const payload of payloads)
    await sql`insert into outbox (aggregate_id, event_type, payload) values ('A', 't', ${payload})`;
  const bodies = async (settings) => {
    const all = [];
    for await (const { body } of dryRun(pool, { ...DRY_RUN, ...settings })) all.push(body);
    return all;
  };
  const [json] = await bodies({ to: 'eventbridge:shop' });
  expect([JSON.parse(json).data, /[\r\n\u2028]/.test(json)]).toEqual([{ a: '\u2028' }, false]);
  const raw = await bodies({ to: `sqs:${aws.createQueue('raw')}`, format: 'raw' });
  expect(raw).toEqual(['{   "a": "\\u2028" }', 'two\\u000alines']);
});

test('a dry run says how many events changed under it', async () => {
  const { sql, pool } = await createOperatorScene();
  await fill(sql, 300, 'g');
  const lines = [];
  for await (const line of dryRun(pool, DRY_RUN)) {
    if (lines.push(line) === 1) await sql`update outbox set published_at = now() where aggregate_id::int > 290`;
  }
  expect(lines).toHaveLength(291);
  expect(lines.at(-1)).toEqual({ note: expect.stringContaining('Not shown: 10 events') });
});

test('a dry run, and a search of the backlog, read each row a few times, however long the backlog is', async () => {
  const { sql, pool, outbox } = await createOperatorScene();
  await sql`alter table outbox set (autovacuum_enabled = off)`;
  await sql`analyze`;
  await sql.unsafe(`do $$ begin for g in 1..4000 loop
    set local synchronous_commit = off;
    insert into outbox (aggregate_id, event_type, payload) values (g % 2, 't', '{}');
    commit;
  end loop; end $$`);
  const [{ id }] = await sql`select id from outbox limit 1`;
  const calls = vi.spyOn(Outbox.prototype, 'query');
  let lines = 0;
  for await (const _ of dryRun(pool, DRY_RUN)) lines++;
  expect(lines).toBe(4000);
  const statements = calls.mock.calls.filter(([text]) => text.includes('outbox_relay.commits c'));
  const reads = {
    dryRun: async (on) => {
      for (const statement of statements) await on.query(...statement);
    },
    rare: (on) => readOrdered(on, { state: 'pending', type: 'rare', limit: 1 }),
    queue: async (on) => readQueue(on, (await findRows(on, { ids: [id] }, 1))[0], 5),
  };
  for (const [name, read] of Object.entries(reads)) {
    const blocks = await pool.begin((tx) => blocksRead(tx, () => read(within(tx, outbox))));
    expect(blocks, name).toBeGreaterThan(0);
    expect(blocks / 4000, name).toBeLessThan({ dryRun: 15, rare: 0.5 }[name] ?? 5);
  }
});

test('an adopted backlog, whose orders are negative, is listed in the order of sending', async () => {
  const { sql, outbox, ask } = await createOperatorScene();
  await fill(sql, 4, "'A'");
  const order = idsOf(await sql`select id from outbox order by relay_order`);
  await sql`update outbox set relay_order = relay_order - 2305843009213693952`;
  await sql`update outbox_relay.commits set first_order = first_order - 2305843009213693952 where outbox = ${outbox.layout.number}`;
  expect(idsOf((await ask('list')).events)).toEqual(order);
});

test('a time bound spares a search by aggregate the rest of the history', async () => {
  const { sql, pool, outbox } = await createOperatorScene();
  await fillHistory(sql, 5000, '1 day');
  await fillHistory(sql, 7, '1 min');
  await put(sql, 'h1', 1);
  const since = new Date(Date.now() - 3_600_000).toISOString();
  for (const [state, total] of Object.entries({ published: 1, any: 2, pending: 1 })) {
    const request = { state, aggregate: 'h1', since, limit: 9 };
    expect(await readOrdered(outbox, request, { named: true })).toMatchObject({ total });
    const blocks = await pool.begin((tx) =>
      blocksRead(tx, () => readOrdered(within(tx, outbox), request, { named: true })),
    );
    expect(blocks, state).toBeLessThan(50);
  }
});
