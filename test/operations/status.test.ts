import { expect, test } from 'vitest';
import { countRows } from '../../lib/operations/changes/rows.ts';
import { cleanup } from '../../lib/operations/cleanup/expire.ts';
import { readLongTransactions } from '../../lib/operations/doctor/activity.ts';
import { readOrdered } from '../../lib/operations/list/ordered.ts';
import { searchPublished } from '../../lib/operations/list/published.ts';
import { readAverageLag, readHealth } from '../../lib/operations/status/health.ts';
import { blocksRead, within } from '../store/blocks.ts';
import { fill, put } from '../support/outbox.ts';
import { createOperatorScene, fillHistory } from './scene.ts';

test('pending counts what is due, and stale counts from the due time', async () => {
  const { sql, ask } = await createOperatorScene();
  await fillHistory(sql, 3, '1 day');
  await sql`insert into outbox (event_type, payload, created_at, relay_deliver_at, relay_parked_at, relay_discarded_at) values
    ('fresh', '{}', now(), null, null, null),
    ('stale', '{}', now() - interval '10 min', null, null, null),
    ('parked', '{}', now() - interval '5 min', null, now(), null),
    ('just due', '{}', now() - interval '1 day', now() + interval '1 h', null, null),
    ('not due', '{}', now() - interval '1 day', now() + interval '1 day', null, null),
    ('discarded', '{}', now() - interval '1 day', null, null, now())`;
  await sql`update outbox set relay_deliver_at = now() where event_type = 'just due'`;
  const status = await ask('status');
  expect(status).toMatchObject({ pending: 4, stale: 2, parked: 1, averageLagSeconds: null, relays: [] });
  expect(status.oldestPendingSeconds).toBeGreaterThanOrEqual(600);
  expect(status.oldestPendingSeconds).toBeLessThan(900);
  expect(status.diagnosis).toMatchObject({ level: 'problem', cause: 'no-relay' });
});

test('health, lag, an idle cleanup, a recent replay and the discarded rows read no history, whatever the statistics say', async () => {
  const { sql, pool, outbox } = await createOperatorScene();
  await sql`alter table outbox set (autovacuum_enabled = off)`;
  await sql`analyze outbox`;
  await fill(sql, 10, 'g');
  await fillHistory(sql, 20_000, '1 hour');
  const since = new Date(Date.now() - 600_000).toISOString();
  const recent = (on) => countRows(on, { states: ['published'], since });
  const discarded = (on) => countRows(on, { states: ['discarded'] });
  const pending = (on) => readOrdered(on, { state: 'pending', limit: 2 });
  const latest = (on) => searchPublished(on, { state: 'published', limit: 2 });
  const reads = [readHealth, readAverageLag, cleanup, recent, discarded, pending, latest];
  for (const analyzed of [false, true]) {
    if (analyzed) await sql`analyze outbox`;
    for (const read of reads) {
      const blocks = await pool.begin((tx) => blocksRead(tx, () => read(within(tx, outbox))));
      expect(blocks, read.name).toBeGreaterThan(0);
      expect(blocks, read.name).toBeLessThan(read === pending ? 60 : 30);
    }
  }
});

test('the diagnosis follows a poison row, a revoked permission and a stopped relay', async () => {
  const { sql, ask, aws, poison, idOf, start, onSend, discard } = await createOperatorScene();
  const diagnosis = async () => (await ask('status')).diagnosis;
  for (const n of [1, 2, 3]) await put(sql, 'o-981', n);
  await poison('o-9811');
  const id = await idOf('o-9811');
  expect(await diagnosis()).toMatchObject({
    text: `Aggregate o-981 (2 events) waits behind parked event ${id}: MalformedDetail: Detail is malformed.`,
    next: ['show', id],
  });

  onSend(() => ({ error: 'deny' }));
  const relay = start();
  await discard({ ids: [id] });
  await expect.poll(async () => (await diagnosis()).text).toMatch(/^The destination is failing: AccessDenied/);
  aws.intercept();
  await expect.poll(() => ask('status')).toMatchObject({ pending: 0, diagnosis: { level: 'ok' }, relays: [{}] });
  expect((await ask('status')).averageLagSeconds).toBeGreaterThan(0);

  await relay.stop();
  await sql`update outbox_relay.heartbeats set seen_at = now() - interval '4 min'`;
  expect(await diagnosis()).toMatchObject({ level: 'warning', text: 'No relay seen for 4 min.', next: null });
});

test('a long transaction is named by its connection, and never by its SQL', async () => {
  const { sql, outbox } = await createOperatorScene();
  await sql.begin('isolation level repeatable read', async (tx) => {
    const [{ pid }] = await tx`select pg_backend_pid() as pid, 'a secret'`;
    const held = await readLongTransactions(outbox, 0);
    expect(held).toContainEqual(expect.objectContaining({ kind: 'connection', name: String(pid), user: 'postgres' }));
    expect(JSON.stringify(held)).not.toContain('secret');
    expect((await readLongTransactions(outbox)).map(({ name }) => name)).not.toContain(String(pid));
  });
});
