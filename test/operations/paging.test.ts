import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fill, put } from '../support/outbox.ts';
import { allPages, createOperatorScene, fillHistory, idsOf, lockRows } from './scene.ts';

const writer = fc.integer({ min: 0, max: 2 });
/** Three writers take turns. A step inserts for an aggregate, or with null commits. */
const writes = fc.array(fc.tuple(writer, fc.constantFrom('A', 'B', 'C', 'A', 'B', null)), { minLength: 16 });
const changes = fc.array(fc.tuple(fc.constantFrom('1/2', '2/2', 'discard', 'replay', 'delete'), fc.nat(15)), {
  minLength: 8,
});

/** Returns the ids in commit order. */
async function write(sql, steps) {
  const writers = await Promise.all([0, 1, 2].map(async () => ({ tx: await sql.reserve(), ids: [] })));
  const committed = [];
  for (const [index, aggregate] of [...steps, [0, null], [1, null], [2, null]]) {
    const { tx, ids } = writers[index];
    if (ids.length === 0) await tx`begin`;
    if (aggregate) {
      const [{ id }] = await tx`insert into outbox (aggregate_id, event_type, payload)
        values (${aggregate}, 'test', '{}') returning id`;
      ids.push(id);
    } else {
      await tx`commit`;
      committed.push(...ids.splice(0));
    }
  }
  for (const { tx } of writers) tx.release();
  return committed;
}

test('pages keep to commit order while shares drain in turn, and events are discarded, replayed and deleted', async () => {
  const { sql, ask, drain, discard, replay } = await createOperatorScene();
  const lists = fc.constantFrom({}, { aggregate: 'A' });
  const property = fc.asyncProperty(writes, changes, lists, async (steps, planned, filter) => {
    await sql`delete from outbox`;
    const all = await write(sql, steps);
    const matching = idsOf(await sql`select id from outbox where aggregate_id like ${filter.aggregate ?? '%'}`);
    const expected = (filter.aggregate ? all : all.toReversed()).filter((id) => matching.includes(id));
    const pending = [...planned];
    const listed = await allPages(ask, { state: 'any', limit: 2, ...filter }, async ({ events }) => {
      const [change, index] = pending.shift() ?? [];
      const ids = [all[index % all.length]];
      if (change === 'discard') await discard({ ids });
      // In its aggregate's list, a discarded event that is restored moves to where it is first sent.
      else if (change === 'replay') await replay(filter.aggregate ? filter : { ids });
      else if (change === 'delete') await sql`delete from outbox where id = ${events.at(-1).id}`;
      else if (change) await drain({ share: change });
    });
    expect(idsOf(listed)).toEqual(expected);
  });
  await fc.assert(property, { seed: 20270104, numRuns: 6, endOnFailure: true });
});

test('a locked row, and those behind it, keep their places while the relay numbers the others', async () => {
  const { sql, ask, start, count } = await createOperatorScene();
  await fill(sql, 8, 'g % 2');
  const order = idsOf(await sql`select id from outbox order by relay_order desc`);
  const { events, next } = await ask('list', { state: 'any', limit: 4 });
  const unlock = await lockRows(sql, "payload->>'name' = '1/1'");
  start();
  await expect.poll(() => count('published_at is not null')).toBe(4);
  const rest = await ask('list', { state: 'any', after: next }).finally(unlock);
  expect(idsOf([...events, ...rest.events])).toEqual(order);
});

test.each([
  ['an adopted backlog', (sql) => sql`update outbox set relay_order = relay_order - 2305843009213693952`],
  ['an outbox without commit order', (_, command) => command('migrate', '--no-commit-order')],
  ['delayed events', (sql) => sql`update outbox set relay_deliver_at = now()`],
])('the pages of %s go on from their place when a relay starts', async (_, prepare) => {
  const { sql, ask, drain, command, count } = await createOperatorScene();
  await fill(sql, 6, 'g');
  const order = idsOf(await sql`select id from outbox order by relay_order desc`);
  await prepare(sql, command);
  await sql`delete from outbox_relay.commits`;
  expect(idsOf(await allPages(ask, { state: 'any', limit: 2 }, () => drain()))).toEqual(order);
  expect(await count('published_at is null')).toBe(0);
});

test("an aggregate's events are listed as they were sent, where that differs from the order of their commits", async () => {
  const { sql, ask, drain, names, idOf } = await createOperatorScene();
  await sql.begin(async (overlapping) => {
    await put(overlapping, 'A', 2);
    await overlapping`set constraints all immediate`;
    await put(sql, 'A', 1);
    await drain();
  });
  await drain();
  expect(names()).toEqual(['A1', 'A2']);
  expect(idsOf(await allPages(ask, { state: 'any', aggregate: 'A', limit: 1 }))).toEqual(
    await Promise.all(names().map(idOf)),
  );
});

test('a replayed event from before adoption heads the pending list, however long the log is', async () => {
  const { sql, ask, replay } = await createOperatorScene();
  await fillHistory(sql, 1, '1 day');
  await sql`update outbox set relay_order = null, relay_sequence = null`;
  for (let n = 0; n < 6; n++) await put(sql, 'A', n);
  const order = idsOf(await sql`select id from outbox order by relay_order nulls first`);
  await replay({ ids: [order[0]] });
  expect(idsOf(await allPages(ask, { limit: 1 }))).toEqual(order);
});

test('publishing changes no position, even with no id, or a delay that ended before the commit', async () => {
  const { sql, ask, drain } = await createOperatorScene();
  await sql`alter table outbox drop constraint outbox_pkey, alter id drop not null`;
  await sql`insert into outbox (id, event_type, payload) values (null, 'no id', '{}')`;
  await sql.begin(async (tx) => {
    await put(tx, 'A', 1);
    await tx`update outbox set relay_deliver_at = clock_timestamp() where aggregate_id = 'A'`;
  });
  await put(sql, 'B', 1);
  const positions = async () => {
    const cursors = [];
    await allPages(ask, { state: 'any', limit: 1 }, ({ previous }) => cursors.push(previous));
    return cursors;
  };
  const before = await positions();
  // The relay may trim the log before it sees that the event is due.
  await sql`delete from outbox_relay.commits where xid in (select relay_xid from outbox where aggregate_id = 'A')`;
  await drain();
  expect(await positions()).toEqual(before);
});

test('a discarded event keeps its place after one whose order a replay by 0.2.0 rewrote', async () => {
  const { sql, ask } = await createOperatorScene();
  await sql`insert into outbox (aggregate_id, event_type, payload, relay_xid, relay_order, relay_sequence, published_at, relay_discarded_at)
    values ('A', '1', '{}', null, 1.5e15 + 9, 1.5e15 + 1, now(), null), ('A', '2', '{}', null, 1.5e15 + 2, null, null, now()),
      ('A', '3', '{}', null, 1.5e15 + 3, 1.5e15 + 4, now(), null)`;
  const events = await allPages(ask, { state: 'any', aggregate: 'A', limit: 1 });
  expect(events.map(({ type }) => type)).toEqual(['1', '2', '3']);
});

test.each(['pending', 'any'])(
  "an aggregate's %s pages reach a restored event, though the one before it is published or cleaned up",
  async (state) => {
    const { sql, ask, idOf, poison, discard, replay } = await createOperatorScene();
    for (const n of [0, 1, 2]) await put(sql, 'A', n);
    const [a0, a1, a2] = await Promise.all(['A0', 'A1', 'A2'].map(idOf));
    await discard({ ids: [a0, a1] });
    await replay({ ids: [a1] });
    await put(sql, 'A', 3);
    if (state === 'any') await poison('A1');
    const first = await ask('list', { state, aggregate: 'A', limit: state === 'any' ? 2 : 1 });
    expect(idsOf(first.events)).toEqual(state === 'any' ? [a0, a2] : [a2]);
    await (state === 'any' ? sql`delete from outbox where id = ${a2}` : poison('A1'));
    const rest = await ask('list', { state, aggregate: 'A', after: first.next });
    expect(idsOf(rest.events)).toEqual([a1, await idOf('A3')]);
  },
);
