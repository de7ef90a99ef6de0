import { expect, test } from 'vitest';
import { migrate } from '../../lib/install/migrate.ts';
import { readHealth } from '../../lib/operations/status/health.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { Outbox } from '../../lib/store/outbox.ts';
import { ownCluster } from '../capture/support.ts';
import { createScene } from '../relay/scene.ts';
import { createDatabase } from '../support/database.ts';
import { fill, put, relayPool } from '../support/outbox.ts';
import { blocksRead, within } from './blocks.ts';
import { lease, takeOver } from './leases.ts';

// A transaction in any database of the cluster keeps dead index entries alive, and they would be counted.
const server = ownCluster();

/** An owner trims the log by the clock. Left to that, a measured round could pay for the entries of earlier ones. */
const trim = (owner) => owner.logReader.trim(owner.ownership);

/** One connection, on a table whose statistics date from when it was empty. */
async function hostileOutbox() {
  const { sql, url } = await createDatabase(server.url);
  const pool = relayPool(url);
  await migrate(pool, { table: 'outbox' });
  const opened = await openOutbox(pool, 'outbox');
  const session = await sql.reserve();
  await session.unsafe(`alter table outbox set (autovacuum_enabled = off); alter table outbox set unlogged;
    alter table outbox_relay.commits set (autovacuum_enabled = off); analyze outbox, outbox_relay.commits`);
  const outbox = new Outbox(session, opened.layout, true);
  async function measure(work) {
    let result;
    await session`begin`;
    const blocks = await blocksRead(session, async () => {
      result = await work();
    });
    await session`commit`;
    return { blocks, ...result };
  }
  /** One round of an owner, with its marks and its trim. The first entry is given to it as the watch would. */
  async function publish({ owner, claim }, since, rows = 1000) {
    const [{ position }] = await sql`select min(position) as position from outbox_relay.commits where xid >= ${since}`;
    if (position) owner.logReader.rewind(position);
    return measure(async () => {
      const leased = await claim(rows);
      await leased.mark();
      await trim(owner);
      return leased;
    });
  }
  const nextXid = async () => (await sql`select txid_current() as xid`)[0].xid;
  return { sql, outbox, measure, publish, nextXid };
}

/** Lets an owner work until it has nothing that could be claimed now. */
async function catchUp({ owner, claim }) {
  while (owner.hasWork || owner.mayList) await (await claim(2000)).mark();
  await trim(owner);
}

test.each([
  ['40,000 rows behind a parked one', 40_000, `'HOT'`, `payload->>'name' = 'HOT/1'`],
  ['20,000 parked aggregates', 20_000, `'p' || g`, 'true'],
])('%s cost a claim almost nothing', async (_, rows, aggregate, parked) => {
  const { sql, outbox, publish, nextXid } = await hostileOutbox();
  await fill(sql, rows, aggregate);
  await sql.unsafe(`update outbox set relay_parked_at = now() where ${parked}`);
  const relay = await takeOver(outbox);
  await catchUp(relay);
  const since = await nextXid();
  for (const aggregate of ['HOT', 'p1', 'B']) await put(sql, aggregate, 1);
  const { names, blocks } = await publish(relay, since);
  expect(names).toEqual([rows === 40_000 ? 'p11' : 'HOT1', 'B1']);
  expect(blocks).toBeLessThan(400);
});

test.each([
  ['one row for each aggregate', `'k' || g`],
  ['a few long aggregates', `'k' || g % 10`],
  ['no aggregate', 'null'],
])('the cost of a batch does not follow the backlog, with %s', async (_, aggregate) => {
  const { sql, outbox, publish, nextXid } = await hostileOutbox();
  await fill(sql, 400, aggregate);
  const relay = await takeOver(outbox);
  const small = await publish(relay, await nextXid(), 100);
  await fill(sql, 30_000, aggregate);
  const large = await publish(relay, await nextXid(), 100);
  expect(large.rows).toHaveLength(100);
  expect(large.blocks).toBeLessThan(small.blocks * 2);
});

test('200,000 published rows cost a takeover, a claim and a health check nothing', async () => {
  const { sql, outbox, measure } = await hostileOutbox();
  await sql`insert into outbox (id, event_type, payload, published_at)
    select lpad(to_hex(g), 32, '0')::uuid, 't', '0', now() from generate_series(1, 200000) g`;
  await fill(sql, 10, `'k' || g`);
  const health = await measure(() => readHealth(within(outbox.sql, outbox)));
  expect(health.pending).toBe(10);
  expect(health.blocks).toBeLessThan(30);
  const { rows, blocks } = await measure(() => lease(outbox));
  expect(rows).toHaveLength(10);
  expect(blocks).toBeLessThan(500);
});

test('cost stays flat under an old snapshot whose writer is open, with parked aggregates and long histories', async () => {
  const { sql, outbox, publish, nextXid } = await hostileOutbox();
  await fill(sql, 500, `'p' || g`);
  await sql`update outbox set relay_parked_at = now()`;
  const relay = await takeOver(outbox);
  const round = async (n) => {
    await catchUp(relay);
    const since = await nextXid();
    for (const aggregate of ['p1', 'k0', 'k1']) await put(sql, aggregate, n);
    const { names, blocks } = await publish(relay, since);
    expect(names).toEqual([`k0${n}`, `k1${n}`]);
    return blocks;
  };
  const before = await round('a');

  const open = await sql.reserve();
  await open`begin isolation level repeatable read`;
  await put(open, 'k0', 'late');
  const since = await nextXid();
  // So many for two aggregates go by way of their queues, and leave dead entries in both indexes.
  await fill(sql, 3000, `'k' || g % 2`);
  await sql.unsafe(`do $$ begin for n in 1..5000 loop
    insert into outbox (aggregate_id, event_type, payload) values ('h' || n, 't', '{}'); commit; end loop; end $$`);
  await publish(relay, since, 2000);
  expect(await round('b')).toBeLessThan(before * 2);

  await open`commit`;
  relay.owner.logReader.rewind((await sql`select max(position) from outbox_relay.commits`)[0].max);
  expect((await publish(relay, await nextXid())).names).toEqual(['k0late']);
});

test('a hot aggregate and many cold ones do not starve each other', async () => {
  const { sql, start, names } = await createScene();
  await fill(sql, 3000, `'HOT'`);
  await fill(sql, 3000, `'k' || g`);
  start();
  const isHot = (name) => name.startsWith('HOT');
  await expect.poll(() => new Set(names().filter((name) => !isHot(name))).size).toBe(3000);
  expect(names().filter(isHot).length).toBeLessThan(1500);
  await expect.poll(() => names().filter(isHot).length).toBeGreaterThan(100);
});

test('a payload of 100 MB is parked without being loaded', async () => {
  const { sql, proxied, drain, names } = await createScene();
  await sql`insert into outbox (aggregate_id, event_type, payload) values ('A', 't', to_jsonb(repeat('x', 100000000)))`;
  await put(sql, 'B', 1);
  const proxy = await proxied();
  let transferred = 0;
  proxy.onData = (chunk) => {
    transferred += chunk.length;
  };
  expect(await drain({ database: proxy.url })).toMatchObject({ published: 1, parked: 1 });
  expect(names()).toEqual(['B1']);
  expect(transferred).toBeLessThan(1_000_000);
  const [{ relay_error }] = await sql`select relay_error from outbox where aggregate_id = 'A'`;
  expect(relay_error).toMatch(/100000002 bytes.*33554432 bytes/);
});
