import { chmodSync, mkdtempSync, renameSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runCommand } from '../support/command.ts';
import { client, createDatabase } from '../support/database.ts';
import { requirePackage } from '../support/install.ts';
import { put } from '../support/outbox.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { dumpInto } from '../support/postgres-tools.ts';
import { commitCrossed, createQueue, eventsUpTo, expectWhole, migrated } from './support.ts';

/**
 * A second server, whose clock is `offset` from the true time, such as "-1h". Each test has its own, because a server
 * goes by its clock to start a subscription, and waits 5 s after the last.
 */
async function startGreen(offset = '+0') {
  const folder = mkdtempSync(join(tmpdir(), 'outbox-clock-'));
  chmodSync(folder, 0o755);
  function setClock(next) {
    writeFileSync(join(folder, 'next'), next);
    renameSync(join(folder, 'next'), join(folder, 'offset'));
  }
  setClock(offset);
  const { url, stop } = await startPostgres({}, undefined, {
    LD_PRELOAD: requirePackage('libfaketime'),
    FAKETIME_TIMESTAMP_FILE: join(folder, 'offset'),
    FAKETIME_NO_CACHE: '1',
    FAKETIME_DONT_FAKE_MONOTONIC: '1',
  });
  onTestFinished(stop);
  return { url, sql: client(url), setClock };
}

/** Subscribes a second server to `blue`. `switchOver` waits for the rows, and ends that. */
async function replicate(blue, offset) {
  const copy = await startGreen(offset);
  await dumpInto(blue.url, copy.url, ['-s']);
  await blue.sql`create publication move for all tables`;
  await copy.sql.unsafe(`create subscription ${blue.name} connection '${blue.url}' publication move`);
  await expect.poll(() => copy.sql`select from pg_subscription_rel where srsubstate not in ('r', 's')`).toHaveLength(0);
  const rows = async ({ sql }) => (await sql`select array_agg(o::text order by id) as rows from outbox o`)[0].rows;
  async function switchOver() {
    await expect.poll(() => rows(copy)).toEqual(await rows(blue));
    await copy.sql.unsafe(`drop subscription ${blue.name}`);
  }
  return { ...copy, switchOver };
}

test.each([
  ['with its sequences', true, '+0'],
  ['without its sequences', false, '+0'],
  ['to a server whose clock is behind', true, '-10m'],
])('after a move by logical replication %s, the outbox goes on in order', async (_, copiesSequences, offset) => {
  const [blue, queue] = [await createDatabase(), await createQueue()];
  await migrated(blue.url);
  await queue.drain(blue.url);
  await commitCrossed(blue.sql, 1);
  const copy = await replicate(blue, offset);
  for (const events of [[3], [4, 5], [6], [7, 8]]) {
    await blue.sql.begin((tx) => Promise.all(events.map((n) => put(tx, 'A', n))));
  }
  await commitCrossed(blue.sql, 9);
  await copy.switchOver();
  // Nothing would trim an entry that the subscriber had made itself.
  const entries = ({ sql }) => sql`select * from outbox_relay.commits order by position`.values();
  expect([...(await entries(copy))]).toEqual([...(await entries(blue))]);
  const sequences = await blue.sql`select schemaname || '.' || sequencename as name, last_value from pg_sequences`;
  for (const { name, last_value } of copiesSequences ? sequences : []) {
    await copy.sql`select setval(${name}::text, ${last_value})`;
  }

  await copy.sql.begin('isolation level serializable', (tx) => put(tx, 'A', 11));
  await put(copy.sql, 'A', 12);
  expect(await queue.drain(copy.url)).toEqual(eventsUpTo(12));
  await expectWhole(copy.url, queue, 13);
});

test('after a restore into another cluster, xids that repeat or lie in the future change no order', async () => {
  const [blue, copy, queue] = [await createDatabase(), await startGreen(), await createQueue()];
  await migrated(blue.url);
  for (const first of [1, 3]) await commitCrossed(blue.sql, first);
  // The first two events get xids that the other cluster is about to use, and the others get some that it never reaches.
  const [{ next }] = await copy.sql`select txid_current() + 500 as next`;
  const xids = await blue.sql`select xid from outbox_relay.commits order by position`;
  for (const [n, { xid }] of xids.entries()) {
    const moved = Number(next) + [1, 0, 2e9, 1e9][n];
    await blue.sql`update outbox set relay_xid = -${moved}::bigint where relay_xid = ${xid}`;
    await blue.sql`update outbox_relay.commits set xid = -${moved}::bigint where xid = ${xid}`;
  }
  await blue.sql.unsafe('update outbox set relay_xid = -relay_xid; update outbox_relay.commits set xid = -xid');
  await dumpInto(blue.url, copy.url);
  await copy.sql.unsafe(`do $$ begin while txid_current() < ${next} - 1 loop commit; end loop; end $$`);
  await commitCrossed(copy.sql, 5);
  await put(copy.sql, 'A', 7);

  expect(await copy.sql`select from outbox group by relay_xid having count(*) > 1`).not.toHaveLength(0);
  expect(await queue.drain(copy.url)).toEqual(eventsUpTo(7));
  await expectWhole(copy.url, queue, 8);
});

test('after such a move, cleanup still keeps the rows that were published before adoption', async () => {
  const blue = await createDatabase();
  await blue.sql.unsafe(`create table outbox (id serial primary key, aggregate_id text, event_type text, payload jsonb,
      published_at timestamptz);
    insert into outbox (aggregate_id, event_type, payload, published_at)
    select 'A', 'old', '{}', '2020-01-01' from generate_series(1, 5)`);
  await migrated(blue.url);
  const copy = await replicate(blue);
  await copy.switchOver();
  expect(await runCommand(['cleanup', '--yes'], { DATABASE_URL: copy.url })).toMatchObject({ code: 0 });
  expect(await copy.sql`select from outbox where relay_order is null`).toHaveLength(5);
});

test.each(['read committed', 'repeatable read', 'serializable'])(
  'order holds under %s when the clock steps back',
  async (level) => {
    const [{ sql, url, setClock }, queue] = [await startGreen(), await createQueue()];
    const mode = `isolation level ${level}`;
    await migrated(url);
    await put(sql, 'A', 1);
    await sql.begin(mode, async (tx) => {
      await put(tx, 'A', 2);
      setClock('-1h');
      await put(tx, 'A', 3);
    });
    const [{ behindMs }] = await sql`select ${Date.now()}::float8 - 1000 * date_part('epoch', now()) as "behindMs"`;
    expect(behindMs).toBeGreaterThan(3_000_000);
    await sql.begin(mode, (tx) => put(tx, 'A', 4));
    await commitCrossed(sql, 5, mode);
    await put(sql, 'A', 7);
    expect(await queue.drain(url)).toEqual(eventsUpTo(7));
  },
);
