import { expect, test } from 'vitest';
import { migrate } from '../../lib/index.ts';
import { runBackfill } from '../../lib/operations/backfill/backfill.ts';
import { planBackfill } from '../../lib/operations/backfill/plan.ts';
import { startCommand } from '../support/command.ts';
import { client } from '../support/database.ts';
import { createOperatorScene } from './scene.ts';

const ORDERS = ['backfill', '--from', 'orders', '--type', 'order.state'];

async function createOrders(count) {
  const scene = await createOperatorScene();
  await scene.sql`create table orders (id bigint primary key, version int not null default 0, card text default 'secret')`;
  await scene.sql`insert into orders select generate_series(1, ${count}::int)`;
  const events = () => scene.aws.accepted.map(({ body }) => JSON.parse(body));
  return {
    ...scene,
    events,
    plan: (choice) => planBackfill(scene.outbox, { from: 'orders', type: 'state', ...choice }),
  };
}

test('no state follows a newer event, although writers insert their events before they lock', async () => {
  const { sql, url, plan, drain, events } = await createOrders(40);
  // The version is in another table, and a writer only locks its order.
  await sql`create table versions as select id, 0 as version from orders`;
  let writing = true;
  async function write(writer, n) {
    for (; writing; n += 7) {
      await writer.begin(async (tx) => {
        const id = (n % 40) + 1;
        const [event] = await tx`insert into outbox (aggregate_type, aggregate_id, event_type, payload)
          values ('Order', ${id}, 'changed', '{}') returning id`;
        await tx`select from orders where id = ${id} for no key update`;
        await tx`with v as (update versions set version = version + 1 where id = ${id} returning version)
          update outbox set payload = (select to_jsonb(v) from v) where id = ${event.id}`;
      });
    }
  }
  const writers = [0, 1, 2].map((n) => write(client(url), n));
  await expect.poll(() => sql`select from outbox limit 1`).toHaveLength(1);
  const columns = '(select version from versions, pg_sleep(0.0002) where versions.id = orders.id) as version';
  for (let run = 0; run < 8; run++) await runBackfill(await plan({ columns }));
  writing = false;
  await Promise.all(writers);
  await drain();

  const latest = new Map();
  for (const { subject, type, data, aggregatetype } of events()) {
    const expected = (latest.get(subject) ?? 0) + (type === 'changed' ? 1 : 0);
    if (data.version !== expected || aggregatetype !== 'Order')
      expect.fail(`${subject}: ${type} ${data.version}, not ${expected}`);
    latest.set(subject, data.version);
  }
  expect(events().filter(({ type }) => type === 'state')).toHaveLength(8 * 40);
});

test('it holds no row while it waits for one, and a run that is killed or repeated writes each row once', async () => {
  const { sql, url, count, command, ask, plan } = await createOrders(3000);
  const holder = await sql.reserve();
  await holder.unsafe('begin; update orders set version = 1 where id = 1500; delete from orders where id = 1501');
  const { child, done } = startCommand([...ORDERS, '--yes', '--reason', 'new ledger'], { DATABASE_URL: url });
  const waiting = () =>
    sql`select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
  await expect.poll(async () => [await count(), (await waiting()).length]).toEqual([1499, 1]);
  expect(await sql`select from orders where id not in (1500, 1501) for update nowait`).toHaveLength(2998);
  child.kill('SIGKILL');
  await done;
  await holder`commit`;
  holder.release();

  // The server may still commit the statement that was waiting.
  expect(await command(...ORDERS)).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/continues a backfill that has written 1,(499|500) /),
  });
  expect((await plan({ type: 'order.state', restart: true })).progress.events).toBe(0);
  const twins = [await plan({ type: 'order.state' }), await plan({ type: 'order.state' })];
  expect(await Promise.all(twins.map((twin) => runBackfill(twin)))).toMatchObject([{ done: true }, { done: true }]);
  const [written] = await sql`select count(*)::int as rows, count(distinct aggregate_id)::int as ids,
    sum((payload->>'version')::int)::int as versions from outbox`;
  expect(written).toEqual({ rows: 2999, ids: 2999, versions: 1 });
  expect((await ask('history')).entries).toMatchObject([
    { operation: 'backfill', count: 2999, reason: 'new ledger', selection: { from: 'public.orders' } },
  ]);
  expect((await plan({ type: 'order.state' })).progress.events).toBe(0);
});

test('a batch that meets slow rows is given up, so that only a row that is taken alone is held for long', async () => {
  const { sql, plan } = await createOrders(30);
  await runBackfill(await plan({ columns: 'id, pg_sleep(case when id in (20, 21) then 0.06 else 0 end)::text' }));
  const batches = await sql`select array_agg(aggregate_id::int) as ids from outbox group by relay_xid`;
  expect(batches.flatMap(({ ids }) => ids)).toHaveLength(30);
  expect(
    batches
      .map(({ ids }) => ids)
      .filter((ids) => ids.includes(20) || ids.includes(21))
      .sort(),
  ).toEqual([[20], [21]]);
});

test.each([[undefined], ['log']])(
  'chosen rows and columns reach an adopted table, with capture %s',
  async (capture) => {
    const { sql, pool, command, drain, aws } = await createOperatorScene();
    await sql.unsafe(`create table "Order Lines" (shop text, "No" bigint, price numeric, card text, primary key (shop, "No"));
    insert into "Order Lines" select 'it''s', 9007199254740992 + g, 1.10, 'secret' from generate_series(1, 12) g;
    create table messages (id uuid primary key, kind varchar(20) not null, key varchar(40), body text not null,
      at timestamp not null, state int not null)`);
    const published = { column: 'state', pending: [3], value: 4 };
    const mapping = { id: 'id', type: 'kind', aggregateId: 'key', payload: 'body', createdAt: 'at', published };
    await migrate(pool, { table: 'messages', mapping, capture });
    const args = ['backfill', '--table', 'messages', '--from', 'Order Lines', '--type', "line's", '-y', '--json'];
    expect((await command(...args)).stderr).toMatch(/several columns.*--aggregate-id/);
    const sqlFlags = [
      '--aggregate-id',
      `shop || '/' || "No"`,
      '--columns',
      '"No", price -- no card',
      '--where',
      '"No" % 2 = 1',
    ];
    expect(JSON.parse((await command(...args, ...sqlFlags, '--max-rate', '1000')).stdout)).toMatchObject({
      backfilled: 6,
    });
    await drain({ table: 'messages' });
    expect(aws.accepted).toHaveLength(6);
    const first = aws.accepted.find(({ body }) => body.includes('"subject":"it\'s/9007199254740993"'));
    expect(first.body).toContain('"data":{"No":9007199254740993,"price":1.10}');
    if (capture) await command('uninstall', '--table', 'messages', '--yes');
  },
);

test('a mistake gets its cause, and writes nothing', async () => {
  const { sql, name, url, command, count } = await createOrders(3);
  await sql.unsafe(`create table heap (id int); create role ${name} login;
    insert into outbox (aggregate_type, event_type, payload) values ('purchase', 't', '{}')`);
  const typed = [...ORDERS, '--aggregate-type', 'purchase'];
  const mistakes = [
    [ORDERS, /aggregate types purchase.*--aggregate-type/],
    [['backfill', '--from', 'Orders', '--type', 't'], /no table "Orders".*--from/],
    [['backfill', '--from', 'heap', '--type', 't'], /no primary key/],
    [['backfill', '--from', 'outbox', '--type', 't'], /the outbox itself/],
    [['backfill', '--from', 'orders'], /--type is missing/],
    [[...typed, '--where', ''], /--where is ""/],
    [[...typed, '--where', 'stat = 1'], /"stat" does not exist.*--where/],
    [[...typed, '--where', 'id = 1) or (id = 2'], /syntax error.*--where/],
    [[...typed, '--columns', 'id,'], /syntax error.*--columns/],
    [[...typed, '--stack', 'Shop'], /only on DATABASE_URL/],
  ];
  for (const [args, message] of mistakes) expect((await command(...args, '--yes')).stderr).toMatch(message);
  await command('migrate', '--grant-to', name);
  const { done } = startCommand([...typed, '--yes'], { DATABASE_URL: url.replace('postgres@', `${name}@`) });
  expect((await done).stderr).toMatch(/^.*permission denied for table orders.*DATABASE_PRIVILEGE\]\n$/);
  expect((await command(...typed, '--where', 'id < 0')).stdout).toBe('Wrote 0 events.\n');
  expect([await count(), (await sql`select from outbox_relay.journal`).count]).toEqual([1, 0]);
  expect((await command(...ORDERS, '--no-aggregate-type', '--yes')).stdout).toMatch(/^Wrote 3 events.\n.*relay/);
});

test('with no event left to tell the aggregate type by, it must be given', async () => {
  const { sql, command, count } = await createOrders(3);
  await sql`insert into outbox (aggregate_type, event_type, payload, published_at) values ('order', 't', '{}', '2020-01-01')`;
  await command('cleanup');
  expect((await command(...ORDERS, '--yes')).stderr).toMatch(/are gone.*--aggregate-type/);
  expect(await count()).toBe(0);

  // Untyped events, as from an earlier backfill, do not hide those of the service.
  await sql`insert into outbox (aggregate_type, event_type, payload)
    select case when g > 10000 then 'order' end, 't', '{}' from generate_series(1, 10001) g`;
  expect((await command(...ORDERS)).stderr).toContain('the aggregate type "order"');
});
