import { expect, test, vi } from 'vitest';
import { fill, put, relayPool } from '../support/outbox.ts';
import { createScene, gate } from './scene.ts';

const terminateRelays = (sql) => sql`select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and application_name = 'outbox-relay'`;

test('a connection that dies during a send is reopened, and the row is marked', async () => {
  const { sql, drain, names, onSend } = await createScene();
  await put(sql, 'A', 1);
  const { open, opened } = gate();
  onSend(() => ({ holdReply: opened }));
  const done = drain();
  await expect.poll(names).toEqual(['A1']);
  await terminateRelays(sql);
  open();
  expect(await done).toMatchObject({ ended: 'drained', published: 1 });
  expect(names()).toEqual(['A1']);
});

test('rows whose claim was never answered are taken again without waiting for the lease', async () => {
  const { sql, proxied, drain, names, count, expectInOrder } = await createScene();
  await fill(sql, 60, `'k' || g % 2`);
  const proxy = await proxied();
  let cuts = 0;
  proxy.onData = (chunk, { toServer, link }) => {
    if (cuts > 0 || toServer || !chunk.includes('setAside')) return;
    cuts += 1;
    // Only once the claim has committed, so that its leases really stand.
    void vi.waitUntil(() => count('relay_claimed_by is not null'), 30_000).then(link.cut);
    return false;
  };
  await drain({ database: proxy.url, lease: '1h' });
  expect(cuts).toBe(1);
  expect(names()).toHaveLength(60);
  expectInOrder();
});

test('a black-holed connection is given up on', async () => {
  const { sql, proxied, start, names, allPublished } = await createScene();
  const proxy = await proxied();
  await put(sql, 'A', 1);
  const database = relayPool(proxy.url, { connections: 1 });
  start({ database });
  await allPublished();
  // Only now, because a relay that times out as it starts gives up.
  Object.assign(database.options, { query_timeout: 1, queue_timeout: 1 });
  proxy.blackHole();
  proxy.heal();
  await put(sql, 'A', 2);
  await allPublished();
  expect(names()).toEqual(['A1', 'A2']);
});

test('stopping does not wait for a database that has gone silent', async () => {
  const { sql, proxied, start, allPublished } = await createScene();
  const proxy = await proxied();
  await put(sql, 'A', 1);
  const relay = start({ database: relayPool(proxy.url, { timeoutSeconds: 0 }) });
  await allPublished();
  proxy.blackHole();
  expect(await relay.stop()).toMatchObject({ ended: 'stopped' });
});

test('the relay recovers from connections that turned read-only', async () => {
  const { sql, name, start, logged, allPublished } = await createScene();
  await put(sql, 'A', 1);
  start();
  await allPublished();
  const service = await sql.reserve();
  await service`alter database ${sql(name)} set default_transaction_read_only = on`;
  await terminateRelays(service);
  await put(service, 'A', 2);
  const readOnlySessions = () =>
    service`select from pg_stat_activity where datname = ${name} and application_name = 'outbox-relay'`;
  await expect
    .poll(async () => logged.some(({ reason }) => reason) && (await readOnlySessions()).length > 0)
    .toBe(true);
  await service`alter database ${sql(name)} reset default_transaction_read_only`;
  await allPublished();
});

test('relays keep order on a database whose default level is serializable', async () => {
  const { sql, name, drain, names, expectInOrder } = await createScene();
  await sql`alter database ${sql(name)} set default_transaction_isolation = serializable`;
  await fill(sql, 1500, `'k' || g % 100`);
  const summaries = await Promise.all([drain(), drain()]);
  expect(summaries.map(({ errors }) => errors)).toEqual([0, 0]);
  expect(names()).toHaveLength(1500);
  expectInOrder();
});

test('row-level security fails loudly instead of hiding the backlog', async () => {
  const { sql, url, name, start } = await createScene();
  await put(sql, 'A', 1);
  await sql.unsafe(`create role ${name} login; alter table outbox enable row level security;
    grant usage on schema outbox_relay to ${name};
    grant all on all tables in schema public, outbox_relay to ${name}`);
  const draining = start({ drain: true, database: url.replace('postgres@', `${name}@`) });
  await expect
    .poll(async () => (await sql`select trouble from outbox_relay.outboxes`)[0].trouble)
    .toMatch(/row-level security/);
  expect(await draining.stop()).toMatchObject({ ended: 'stopped', published: 0 });
});
