import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { migrate } from '../../lib/index.ts';
import { bind } from '../../lib/store/binding.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { RelayStore } from '../../lib/store/relay-store.ts';
import { BINDING } from '../store/leases.ts';
import { createOutbox, put } from '../support/outbox.ts';
import { createScene } from './scene.ts';

/** A relay that has sent one event, so that it has its picture of the table and its plans. */
async function running(before = '') {
  const scene = await createScene();
  if (before) await scene.sql.unsafe(before).then(() => migrate(scene.pool, { table: 'outbox' }));
  await put(scene.sql, 'A', 1);
  scene.start();
  await scene.allPublished();
  const trouble = async () => (await scene.sql`select trouble_code as code, trouble from outbox_relay.outboxes`)[0];
  return { ...scene, trouble, sent: () => scene.aws.accepted.map(({ body }) => JSON.parse(body)) };
}

test('a payload column that becomes text is followed with no restart, and plain text is sent as text', async () => {
  const { sql, sent } = await running();
  await sql`alter table outbox alter payload type text`;
  await sql`insert into outbox (aggregate_id, event_type, payload) values ('A', 't', 'plain text')`;
  await expect.poll(() => sent().map(({ data }) => data)).toEqual([{ name: 'A1' }, 'plain text']);
});

test.each([
  ['a wider type', 'alter table outbox alter event_type type varchar(50)', 'alter event_type type text'],
  ['a wider aggregate id', 'alter table outbox alter aggregate_id type varchar(50)', 'alter aggregate_id type text'],
  ['ids as text', '', 'alter id type text'],
  ['headers as text', '', 'alter headers type text'],
  ['a new column', '', 'add column note text'],
])('%s is absorbed with no restart and no migrate', async (_, before, change) => {
  const { sql, names, logged } = await running(before);
  await sql.unsafe(`alter table outbox ${change}`);
  await put(sql, 'A', 2);
  await expect.poll(names).toEqual(['A1', 'A2']);
  expect(logged.filter(({ code }) => code)).toEqual([]);
});

test('a payload column that becomes bytea is followed too', async () => {
  const { sql, sent } = await running();
  await sql`alter table outbox alter payload type bytea using convert_to(payload::text, 'UTF8')`;
  await sql`insert into outbox (aggregate_id, event_type, payload) values ('A', 't', '\\x00ff')`;
  await expect.poll(() => sent()[1]?.data_base64).toBe('AP8=');
});

test('a renamed column stops the outbox until it is mapped, and a new mapping is followed', async () => {
  const { sql, pool, sent, trouble } = await running();
  await sql.unsafe(`alter table outbox rename event_type to kind;
    insert into outbox (aggregate_id, kind, payload) values ('A', 'renamed', '{}')`);
  await expect.poll(trouble).toMatchObject({ code: 'MAPPING_MISMATCH' });
  const [{ mapping }] = await sql`select mapping from outbox_relay.outboxes`;
  await migrate(pool, { table: 'outbox', mapping: { ...mapping, type: 'kind' } });
  await expect.poll(() => sent()[1]?.type).toBe('renamed');

  await migrate(pool, { table: 'outbox', mapping: { ...mapping, type: { value: 'constant' } } });
  await sql`insert into outbox (aggregate_id, kind, payload) values ('A', 'unused', '{}')`;
  await expect.poll(() => sent()[2]?.type).toBe('constant');
});

test.each([
  'function outbox_relay.log_trigger_of',
  'function outbox_relay.draw_sequences',
  'sequence outbox_relay.sequence_1',
  'table outbox_relay.commits',
])('without the %s the outbox stops until migrate', async (object) => {
  const { sql, pool, names, trouble } = await running();
  await sql.unsafe(`drop ${object}`);
  await put(sql, 'A', 2);
  await expect
    .poll(trouble)
    .toEqual({ code: 'SCHEMA_DRIFT', trouble: expect.stringContaining('outbox-relay migrate') });
  await migrate(pool, { table: 'outbox' });
  await expect.poll(names).toEqual(['A1', 'A2']);
});

test('a table that is dropped and made again is not served under its old number, whose entries would go unseen', async () => {
  const { sql, pool } = await createOutbox();
  const store = await RelayStore.open(pool, { ...BINDING, table: 'outbox', share: { index: 1, count: 1 } });
  const [served] = await store.outboxes();
  expect(await served.takeOver('relay', 'relay-1')).toEqual({ state: 'standby' });
  await sql`drop table outbox`;
  await migrate(pool, { table: 'outbox' });
  const again = await openOutbox(pool, 'outbox');
  expect(again.layout.number).not.toBe(served.outbox.layout.number);
  await bind(again, BINDING);
  expect(await served.takeOver('relay', 'relay-2')).toEqual({ state: 'rebound' });
});

test('claims that keep failing are reported, whatever the error', async () => {
  const { sql, names, trouble } = await running();
  await sql.unsafe(`create function full_disk() returns trigger language plpgsql as 'begin raise disk_full; end';
    create trigger full_disk before update of relay_sequence on outbox for each row execute function full_disk()`);
  await put(sql, 'A', 2);
  await expect.poll(trouble).toEqual({ code: 'DATABASE_FAILING', trouble: expect.stringContaining('disk_full') });
  await sql`drop trigger full_disk on outbox`;
  await expect.poll(names).toEqual(['A1', 'A2']);
  await expect.poll(trouble).toEqual({ code: null, trouble: null });
});

test('a disabled commit-order trigger stops the outbox until migrate', async () => {
  const { sql, pool, names, trouble } = await running();
  await sql`alter table outbox disable trigger all`;
  await put(sql, 'A', 2);
  await expect.poll(trouble).toMatchObject({ code: 'ORDER_NOT_KEPT' });
  expect(names()).toEqual(['A1']);
  await migrate(pool, { table: 'outbox' });
  await expect.poll(names).toEqual(['A1', 'A2']);
});

test('events written while the trigger was off for a moment go before later ones', async () => {
  const { sql, names } = await running();
  await sql.unsafe(`alter table outbox disable trigger outbox_relay_log_commit;
    insert into outbox (aggregate_id, event_type, payload) values ('A', 't', '{"name": "A2"}');
    alter table outbox enable always trigger outbox_relay_log_commit`);
  await put(sql, 'A', 3);
  await expect.poll(names).toEqual(['A1', 'A2', 'A3']);
});

test("a table's columns may have the names that the relay's statements use", async () => {
  const words = readdirSync('lib/store/sql').flatMap((file) =>
    readFileSync(`lib/store/sql/${file}`, 'utf8')
      .replace(/--.*/g, '')
      .match(/\b[a-z_]+\b/g),
  );
  const taken = /^(tableoid|ctid|xmin|xmax|relay_.*)$/;
  const columns = [...new Set(words)]
    .filter((word) => !taken.test(word))
    .map((word) => `add if not exists "${word}" int`);
  const { sql, names, onSend } = await running(`alter table outbox ${columns}`);
  const faults = [{ failEntry: () => 'InternalFailure' }];
  onSend(() => faults.shift());
  await put(sql, 'A', 2);
  await sql`insert into outbox (aggregate_id, event_type, payload, relay_deliver_at)
    values ('A', 't', jsonb_build_object('name', 'A3', 's', repeat('x', 100000)), clock_timestamp() + '0.3 s')`;
  await expect.poll(names).toEqual(['A1', 'A2', 'A3']);
});
