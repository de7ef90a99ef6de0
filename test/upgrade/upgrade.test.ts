import { describe, expect, test } from 'vitest';
import { inspectSchema } from '../../lib/install/diagnose.ts';
import { migrate } from '../../lib/install/migrate.ts';
import { outboxSchema } from '../../lib/install/new-outbox.ts';
import { lockOutbox } from '../../lib/postgres/advisory-locks.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { recordingServer } from '../destinations/fixtures.ts';
import { relayPool } from '../support/outbox.ts';
import { createMigratedScene, createScene, DRAIN, expectEveryState, RUN, storeEveryState } from './scene.ts';

describe.each(['0.1.0', '0.2.0'])('from %s', (version) => {
  test('rows in every state are delivered in order, and the table is not rewritten', async () => {
    const scene = await createMigratedScene(version);
    const { sql, url, old, startOld, command } = scene;
    await storeEveryState(scene, old, startOld);
    const storage = () => sql`select pg_relation_filenode('outbox'), ctid, relay_sequence from outbox
      where relay_discarded_at is null order by id`;
    const before = await storage();

    expect(await command('migrate')).toContain('updated');
    expect(await storage()).toEqual(before);
    expect(await inspectSchema(await openOutbox(relayPool(url), 'outbox'))).toEqual([]);
    expect(await sql`select from pg_description join pg_index on indexrelid = objoid`).toHaveLength(0);
    await expectEveryState(scene, command);
    // The discarded row keeps its delay.
    expect(await sql`select from outbox where event_type = 'postponed1' and relay_deliver_at > now()`).toHaveLength(1);
  });

  test('a paused outbox stays paused', async () => {
    const { old, command, cross, sent, sql } = await createMigratedScene(version);
    await cross('a1', 'a2');
    await old('pause --reason audit');
    await command('migrate');
    expect(await sql`select pause_reason, pause_cause from outbox_relay.outboxes where paused_at is not null`).toEqual([
      { pause_reason: 'audit', pause_cause: 'operator' },
    ]);
    await command('resume --yes');
    await command(DRAIN);
    expect(sent('a')).toEqual([1, 2]);
  });

  test('under load its relay stops, and the new one goes on in order', async () => {
    const { startOld, command, cross, put, sent, endLeases } = await createMigratedScene(version);
    const relay = startOld(RUN);
    await put('a0');
    await expect.poll(() => sent('a')).toEqual([0]);

    let [last, upgraded] = [0, false];
    const upgrade = command('migrate').finally(() => {
      upgraded = true;
    });
    // One writer, because a second that waited behind the migration's lock would hold up the first.
    while (!upgraded) await put(`a${++last}`);
    await upgrade;
    await cross('later1', 'later2');
    await expect.poll(() => relay.printed, { timeout: 20_000 }).toMatch(/migrate|does not exist/);
    await relay.kill();
    expect(sent('later')).toEqual([]);

    await endLeases();
    await command(DRAIN);
    expect([...new Set(sent('a'))]).toEqual(Array.from({ length: last + 1 }, (_, n) => n));
    expect(sent('later')).toEqual([1, 2]);
  });

  test('its outbox goes on beside an upgraded one and one that the printed schema made', async () => {
    const { sql, old, command, cross, sent } = await createScene(version);
    for (const table of ['earlier', 'upgraded']) await old(`migrate --table ${table}`);
    await sql.begin((tx) => tx.unsafe(outboxSchema({ table: 'printed' })).simple());
    expect(await command('migrate --table printed')).toContain('unchanged');
    await command('migrate --table upgraded');
    expect(await old('migrate --table earlier')).toContain('unchanged');
    for (const [table, run] of Object.entries({ earlier: old, upgraded: command, printed: command })) {
      await cross(`${table}1`, `${table}2`, table);
      await run(`${DRAIN.replace('shop', table)} --table ${table}`);
      expect(sent(table)).toEqual([1, 2]);
    }
  });
});

test.each([
  ['as they were written', ''],
  ['after they have moved', "update outbox set headers = '{}'"],
])('rows that wait in order_faults get their commit order %s', async (_, change) => {
  const { sql, name, command, cross, put, sent } = await createMigratedScene('0.2.0');
  await sql.unsafe(`create role ${name}; alter table outbox owner to ${name}`);
  await cross('a1', 'a2');
  await cross('a3', 'a4');
  await put('a5');
  expect(await sql`select from outbox_relay.order_faults`).not.toHaveLength(0);
  await sql.unsafe(change);
  await command('migrate');
  await command(DRAIN);
  expect(sent('a')).toEqual([1, 2, 3, 4, 5]);
  expect(await sql`select from pg_tables where tablename = 'order_faults'`).toHaveLength(0);
});

test("the order holds when an ORM's migration has added the new columns first", async () => {
  const scene = await createMigratedScene('0.2.0');
  await scene.sql`alter table outbox add relay_xid bigint default txid_current(), add relay_queue_position bigint,
    add relay_insert_order bigint, add relay_commit_position bigint`;
  await storeEveryState(scene, scene.old, scene.startOld);
  await scene.command('migrate');
  await expectEveryState(scene, scene.command);
});

test('a URL that 0.2.0 stored with its secret is masked, and its relay needs no --rebind', async () => {
  const { sql, old, command, put } = await createMigratedScene('0.2.0');
  const { url, requests } = await recordingServer((_, response) => response.end());
  const drain = `run --source shop --to ${url}/events?access_key=s3cret --drain`;
  await old(drain);
  const stored = async () => (await sql`select o::text from outbox_relay.outboxes o`)[0].o;
  expect(await stored()).toContain('s3cret');
  expect((await command('migrate')) + (await stored())).not.toContain('s3cret');
  await put('a1');
  await command(drain);
  expect(requests).toMatchObject([{ url: '/events?access_key=s3cret' }]);
});

test('a claim of 0.1.0 that waits for a lock during the last step numbers no row afterwards', async () => {
  const { sql, url, old, command, put, sent, endLeases } = await createMigratedScene('0.1.0');
  await old(DRAIN);
  await put('a1');
  function onProgress(step) {
    if (step.includes('upgrade the unpublished rows')) throw new Error('not yet');
  }
  await expect(migrate(relayPool(url), { table: 'outbox', onProgress })).rejects.toThrow('not yet');
  await sql`alter function outbox_relay.claim_1 reset lock_timeout`;
  const holder = await sql.reserve();
  await holder.unsafe(`begin; select ${lockOutbox(1)}`).simple();
  const claim = sql`select state from outbox_relay.claim_1('r', 'r-1', '{}', 'shop', 'eventbridge:events', 1000, null, 9, 9, '{}')`;
  const outcome = claim.catch(({ message }) => message);
  const waiting = () =>
    sql`select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`;
  await expect.poll(waiting).toHaveLength(1);

  await command('migrate');
  await put('a2');
  await holder`commit`;
  holder.release();
  expect.soft(await outcome).toMatch(/does not exist/);
  await endLeases();
  await command(DRAIN);
  expect(sent('a')).toEqual([1, 2]);
});

test.each(['0.1.0', '0.2.0'])(
  "%s's counter keeps its owner, and its lead over the clock, up and down",
  async (version) => {
    const { sql, name, command, put, events } = await createMigratedScene(version);
    await sql.unsafe(`create role ${name}; alter sequence outbox_relay.turn_1 owner to ${name}`);
    const [{ ahead }] = await sql`select setval('outbox_relay.turn_1', 4000000000000000) as ahead`;
    const counters = () => sql`select sequencename from pg_sequences where sequenceowner = ${name}`.values();
    await command('migrate');
    await put('a1');
    await command(DRAIN);
    expect([...(await counters())]).toEqual([['sequence_1']]);
    expect(BigInt(events()[0].sequence)).toBeGreaterThan(BigInt(ahead));

    await command('migrate --down');
    expect([...(await counters())]).toEqual([['turn_1']]);
    const [{ next }] = await sql`select nextval('outbox_relay.turn_1') as next`;
    expect(BigInt(next)).toBeGreaterThan(BigInt(events()[0].sequence));
  },
);
