import { expect, test } from 'vitest';
import { migrate } from '../../lib/index.ts';
import { uninstall } from '../../lib/install/uninstall.ts';
import { operatorOf } from '../operations/scene.ts';
import { createScene } from './scene.ts';

const PATTERN = { table: 'tenant_*.outbox', source: 'saas/{schema}' };

async function createTenants(count) {
  const scene = await createScene();
  const { sql, pool, aws } = scene;
  async function add(n, options = {}) {
    await sql.unsafe(`create schema tenant_${n}`);
    await migrate(pool, { table: `tenant_${n}.outbox`, ...options });
  }
  for (let n = 1; n <= count; n++) await add(n);
  const write = (n, rows = 1, to = sql) =>
    to.unsafe(`insert into tenant_${n}.outbox (aggregate_id, event_type, payload)
      select 'A', 't', jsonb_build_object('name', g) from generate_series(1, ${rows}) g`);
  return { ...scene, add, write, sources: () => aws.accepted.map(({ body }) => JSON.parse(body).source) };
}

test('one relay drains every table that matches, under its own source, and fills calls across them', async () => {
  const { sql, drain, write, sources, sends, logged, onSend } = await createTenants(4);
  await sql.unsafe('create schema tenant_backup; create table tenant_backup.outbox (id int)');
  for (const n of [1, 2, 3, 4]) await write(n, 20);
  onSend(() => ({ holdReply: new Promise((resolve) => setTimeout(resolve, 20)) }));
  expect(await drain({ ...PATTERN, maxRate: 100 })).toMatchObject({ ended: 'drained', published: 80 });
  expect([...new Set(sources())].sort()).toEqual([1, 2, 3, 4].map((n) => `saas/tenant_${n}`));
  expect(sends().some(({ entries }) => new Set(entries.map(({ source }) => source)).size > 1)).toBe(true);
  expect(logged).toContainEqual(expect.objectContaining({ table: 'tenant_backup.outbox', code: 'NOT_MIGRATED' }));
});

test('a broken, locked, paused or dropped tenant holds back no other, and a new one is served', async () => {
  const { sql, start, write, add, sources, logged } = await createTenants(5);
  start(PATTERN);
  await write(1);
  await expect.poll(sources).toEqual(['saas/tenant_1']);
  await add(6, { commitOrder: false });
  await sql`update outbox_relay.outboxes set paused_at = now() where relation = 'tenant_2.outbox'::regclass`;
  await write(2);
  await sql.begin(async (tx) => {
    await write(3, 1, tx);
    await tx.unsafe('set constraints all immediate; alter table tenant_3.outbox rename payload to body');
  });
  await sql`drop schema tenant_4 cascade`;
  await sql.begin(async (tx) => {
    await write(5, 1, tx);
    await tx.unsafe('set constraints all immediate; lock table tenant_5.outbox');
    await write(1);
    await expect.poll(sources).toEqual(['saas/tenant_1', 'saas/tenant_1']);
  });
  await expect.poll(sources).toContain('saas/tenant_5');
  await sql`update outbox_relay.outboxes set paused_at = null`;
  await expect.poll(sources).toContain('saas/tenant_2');
  await write(6);
  await expect.poll(sources).toContain('saas/tenant_6');
  expect(logged.filter(({ table }) => table === 'tenant_4.outbox')).toEqual([]);
  const troubled = () => sql`select relation::text, trouble_code from outbox_relay.outboxes o
    where trouble is not null and exists (select from pg_class where oid = o.relation)`;
  await expect
    .poll(async () => [...(await troubled())])
    .toEqual([{ relation: 'tenant_3.outbox', trouble_code: 'MAPPING_MISMATCH' }]);
});

test('a tenant that is broken at the start costs no other its heartbeat, and is served once it is mended', async () => {
  const { sql, start, drain, write, sources } = await createTenants(2);
  await drain(PATTERN);
  await write(2);
  await sql.unsafe('delete from outbox_relay.heartbeats; alter table tenant_2.outbox rename payload to body');
  start(PATTERN);
  await expect.poll(async () => (await sql`select from outbox_relay.heartbeats`).length).toBe(2);
  await sql`alter table tenant_2.outbox rename body to payload`;
  await expect.poll(sources).toEqual(['saas/tenant_2']);
});

test('a tenant whose marks fail is not claimed from again until they succeed', async () => {
  const { sql, start, write, sources, logged } = await createTenants(2);
  await sql.unsafe(`create function deny() returns trigger language plpgsql as 'begin raise insufficient_privilege; end';
    create trigger deny before update of published_at on tenant_1.outbox for each row execute function deny()`);
  start(PATTERN);
  await write(1);
  await expect.poll(() => logged.some(({ table }) => table === 'tenant_1.outbox')).toBe(true);
  await write(1);
  await write(2);
  await expect.poll(async () => (await sql`select from tenant_2.outbox where published_at is not null`).length).toBe(1);
  expect(sources()).toEqual(['saas/tenant_1', 'saas/tenant_2']);
  await sql`drop trigger deny on tenant_1.outbox`;
  await expect.poll(async () => (await sql`select from tenant_1.outbox where published_at is null`).length).toBe(0);
});

test("a quiet tenant's event goes out although the reply to its claim was lost", async () => {
  const { start, write, sources, proxied } = await createTenants(2);
  const proxy = await proxied();
  start({ ...PATTERN, database: proxy.url, lease: '1h' });
  await write(2);
  await expect.poll(sources).toEqual(['saas/tenant_2']);
  proxy.onData = (chunk, { toServer, link }) => {
    if (toServer || !chunk.includes('setAside')) return true;
    proxy.onData = undefined;
    link.cut();
    return false;
  };
  await write(1);
  await expect.poll(sources).toEqual(['saas/tenant_2', 'saas/tenant_1']);
  expect(proxy.onData).toBeUndefined();
});

test("a tenant's late commit and its delayed event are found", async () => {
  const { sql, start, write, sources } = await createTenants(2);
  start(PATTERN);
  await write(2);
  await expect.poll(sources).toEqual(['saas/tenant_2']);
  await sql`insert into tenant_1.outbox (aggregate_id, event_type, payload, relay_order)
    values ('A', 't', '{}', (date_part('epoch', now() - interval '10 s') * 1e6)::bigint)`;
  await sql`insert into tenant_2.outbox (event_type, payload, relay_deliver_at) values ('t', '{}', now() + '1.5 s')`;
  await expect.poll(() => sources().sort()).toEqual(['saas/tenant_1', 'saas/tenant_2', 'saas/tenant_2']);
});

test('a retry, a replay and a cleared marker in a quiet tenant are noticed without a commit of its writers', async () => {
  const { sql, pool, start, write, sources } = await createTenants(2);
  await write(1);
  await sql`update tenant_1.outbox set relay_parked_at = now()`;
  start(PATTERN);
  await write(2);
  await expect.poll(async () => (await sql`select from tenant_2.outbox where published_at is not null`).length).toBe(1);
  await operatorOf(pool, 'tenant_1.outbox').finish('retry', {});
  await expect.poll(sources).toEqual(['saas/tenant_2', 'saas/tenant_1']);
  await operatorOf(pool, 'tenant_2.outbox').replay();
  await expect.poll(sources).toEqual(['saas/tenant_2', 'saas/tenant_1', 'saas/tenant_2']);
  const clearMarker = () => sql`update tenant_1.outbox set published_at = null where published_at is not null`;
  await expect.poll(async () => (await clearMarker()).count).toBe(1);
  await expect.poll(() => sources().slice(3)).toEqual(['saas/tenant_1']);
});

test('a tenant goes on when its trigger is removed, and when it is uninstalled and migrated', async () => {
  const { pool, start, write, sources } = await createTenants(2);
  start(PATTERN);
  await write(2);
  await expect.poll(sources).toHaveLength(1);
  await migrate(pool, { table: 'tenant_2.outbox', commitOrder: false });
  await write(2);
  await expect.poll(async () => (await pool`select from tenant_2.outbox where published_at is not null`).count).toBe(2);

  await uninstall(pool, { table: 'tenant_2.outbox' });
  await migrate(pool, { table: 'tenant_2.outbox' });
  await write(2);
  await expect.poll(sources).toEqual(Array(3).fill('saas/tenant_2'));
});

test("tenants' FIFO groups never collide, and an outbox that was already bound keeps its own", async () => {
  const { aws, drain, write } = await createTenants(3);
  const to = `sqs:${aws.createQueue('orders.fifo')}`;
  await write(1);
  await drain({ to, table: 'tenant_1.outbox', source: 'saas/tenant_1' });
  for (const n of [1, 2, 3]) await write(n);
  await drain({ to, ...PATTERN });
  const groups = (n) => aws.accepted.filter(({ body }) => body.includes(`tenant_${n}"`)).map(({ group }) => group);
  expect(groups(1)).toEqual(['A', 'A']);
  expect(new Set([1, 2, 3].flatMap(groups)).size).toBe(3);
});

test('a new binding is refused if its source is no URI reference, or its integer ids would collide', async () => {
  const { sql, pool, drain } = await createScene();
  for (const table of ['one', 'two']) {
    await sql.unsafe(`create table ${table} (id serial primary key, type text, payload jsonb, sent_at timestamptz)`);
    await migrate(pool, { table });
  }
  await drain({ table: 'one' });
  await expect(drain({ table: 'two' })).rejects.toMatchObject({ code: 'SOURCE_IN_USE' });
  await expect(drain({ table: 'two', source: 'bestellungen-köln' })).rejects.toThrow(/not a URI reference/);
  expect(await drain()).toMatchObject({ ended: 'drained' });

  await sql`update outbox_relay.outboxes set source = 'bestellungen-köln' where relation = 'one'::regclass`;
  expect(await drain({ table: 'one', source: 'bestellungen-köln' })).toMatchObject({ ended: 'drained' });
});
