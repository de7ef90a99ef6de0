import { execFileSync } from 'node:child_process';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CLAIM_BYTES } from '../../lib/relay/capacity.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { createDatabase } from '../support/database.ts';
import { createOutbox, fill, put, relayPool } from '../support/outbox.ts';
import { postgresProgram } from '../support/postgres-server.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { within } from './blocks.ts';
import { lease, takeOver } from './leases.ts';

test('a claim leases exactly its limit, whatever the statistics say', async () => {
  const { sql, outbox, count } = await createOutbox();
  await fill(sql, 50, `'k' || g`);
  await sql`delete from outbox where aggregate_id <> 'k1'`;
  await sql`vacuum analyze outbox`;
  await fill(sql, 49, `'j' || g`);
  expect((await lease(outbox, { maxRows: 10 })).rows).toHaveLength(10);
  expect(await count('relay_claimed_at is not null and relay_claimed_by is not null')).toBe(10);
});

test("a new owner leaves an earlier one's aggregates alone until their leases end, and keeps their sequences", async () => {
  const { sql, outbox } = await createOutbox();
  await fill(sql, 4, `'A'`);
  await put(sql, 'B', 1);
  const first = await lease(outbox, { maxRows: 2 });
  expect((await lease(outbox)).names).toEqual(['B1']);

  await sql`update outbox set relay_held_until = now() where aggregate_id = 'A' and relay_held_until is not null`;
  const taken = await lease(outbox);
  expect(taken.names).toEqual(['A/1', 'A/2', 'A/3', 'A/4']);
  expect(taken.rows[0].event.sequence).toBe(first.rows[0].event.sequence);
});

test('a takeover fences off the claims of the owner before it', async () => {
  const { sql, outbox, count } = await createOutbox();
  await put(sql, 'A', 1);
  const former = await takeOver(outbox);
  await takeOver(outbox);
  expect(await former.claim()).toMatchObject({ names: [], state: 'standby' });
  expect(await count('relay_sequence is null')).toBe(1);
});

test('a relay that has lost its lease can neither mark, release nor park', async () => {
  const { sql, outbox, count } = await createOutbox();
  await put(sql, 'A', 1);
  const stale = await lease(outbox, { leaseMs: 0 });
  const current = await lease(outbox);
  for (const attempt of [stale.mark(), stale.release(), stale.release({ reason: 'bad' })]) {
    expect(await attempt).toMatchObject({ settled: 0, lost: [0] });
  }
  expect(
    await count(`published_at is null and relay_parked_at is null and relay_claimed_by = '${current.rows[0].token}'`),
  ).toBe(1);
  expect(await current.mark()).toMatchObject({ settled: 1 });
});

test('settling passes over a locked row and says which', async () => {
  const { sql, outbox } = await createOutbox();
  await put(sql, 'A', 1);
  await put(sql, 'B', 1);
  const leased = await lease(outbox);
  await sql.begin(async (tx) => {
    await tx`select from outbox where aggregate_id = 'B' for update`;
    expect(await leased.mark()).toMatchObject({ settled: 1, locked: [leased.names.indexOf('B1')] });
  });
  expect(await leased.mark()).toMatchObject({ settled: 1, locked: [] });
});

test('a locked row ends its run, so that nothing jumps it', async () => {
  const { sql, outbox } = await createOutbox();
  await fill(sql, 3, `'A'`);
  await sql.begin(async (tx) => {
    await tx`select from outbox where payload->>'name' = 'A/2' for update`;
    expect(await lease(outbox)).toMatchObject({ names: ['A/1'], blockedBy: expect.stringContaining('lock') });
  });
});

test('a row that may have been sent goes before one that commits late with a lower position', async () => {
  const { sql, outbox } = await createOutbox();
  await sql.begin(async (tx) => {
    await put(tx, 'A', 1);
    await tx`set constraints all immediate`;
    await put(sql, 'A', 2);
    await (await lease(outbox)).release();
  });
  const { names, rows } = await lease(outbox);
  expect(names).toEqual(['A2', 'A1']);
  expect(rows[0].event.sequence < rows[1].event.sequence).toBe(true);
});

test('a leased row is still marked after a takeover, the service or VACUUM FULL has moved it', async () => {
  const { sql, outbox, count } = await createOutbox();
  await fill(sql, 2, `'k' || g`);
  const first = await lease(outbox);
  await takeOver(outbox);
  await sql`update outbox set created_at = now()`;
  await sql`vacuum full outbox`;
  expect(await first.mark()).toMatchObject({ settled: 2 });
  expect(await count('published_at is not null and coalesce(relay_xid, relay_queue_position) is null')).toBe(2);
});

test.each([250, 420, 600])('leasing a backlog with payloads of %i bytes writes to no index', async (bytes) => {
  const { sql, outbox } = await createOutbox();
  await sql`
    insert into outbox (aggregate_type, aggregate_id, event_type, payload)
    select 'order', g, 'Placed', json_build_object('name', repeat('x', ${bytes})) from generate_series(1, 200) g`;
  await sql.begin(async (tx) => {
    await lease(within(tx, outbox));
    expect(await tx`select pg_stat_get_xact_tuples_hot_updated('outbox'::regclass)::int as n`).toEqual([{ n: 200 }]);
  });
});

test('a wait or a lease from before the clock stepped back does not last for the size of the step', async () => {
  const { sql, outbox } = await createOutbox();
  await put(sql, 'A', 1);
  await (await lease(outbox)).release({ reason: 'outage', retryInMs: 15_000 });
  await put(sql, 'B', 1);
  await lease(outbox);
  expect((await lease(outbox)).names).toEqual([]);
  await sql`update outbox set relay_held_until = relay_held_until + interval '1 h',
    relay_claimed_at = relay_claimed_at + interval '1 h'`;
  expect((await lease(outbox)).names).toEqual(['A1', 'B1']);
});

test('pending rows with no xid are queued by their order, before those in the log', async () => {
  const { sql, outbox } = await createOutbox();
  await fill(sql, 4, `'A'`);
  await sql`update outbox set relay_xid = null, relay_order = case payload->>'name' when 'A/4' then -5 when 'A/3' then 7 end
    where payload->>'name' > 'A/1'`;
  expect((await lease(outbox)).names).toEqual(['A/4', 'A/3', 'A/2', 'A/1']);
});

test('a row that two entries stand for is numbered once', async () => {
  const { sql, outbox } = await createOutbox();
  await fill(sql, 3, `'A'`);
  await sql`insert into outbox_relay.commits select outbox, xid, position + 1, first_order from outbox_relay.commits`;
  expect((await lease(outbox)).names).toEqual(['A/1', 'A/2', 'A/3']);
});

test('an aggregate is its type and its whole id', async () => {
  const { sql, outbox } = await createOutbox();
  await sql`insert into outbox (aggregate_type, aggregate_id, event_type, payload)
    select type, (select string_agg(md5(g::text), '') from generate_series(1, 300) g) || tail, 't', '{}'
    from (values ('order', 'a'), ('order', 'b'), ('user', 'a'), (null, 'a'), ('order', 'a')) v(type, tail)`;
  expect(new Set((await lease(outbox)).rows.map(({ queue }) => queue.key)).size).toBe(4);
});

test('rows past the byte limits are not loaded, however well they compress', async () => {
  const { sql, outbox } = await createOutbox();
  await sql`insert into outbox (aggregate_id, event_type, payload)
    select 'k' || g, 't', jsonb_build_object('s', repeat('x', case when g = 2 then 1100000 else 900000 end))
    from generate_series(1, 16) g`;
  const { rows } = await lease(outbox);
  expect(rows.slice(0, 3).map(({ bytes, event }) => [bytes, event !== undefined])).toEqual([
    [900_009, true],
    [0, false],
    [900_009, true],
  ]);
  expect(rows).toHaveLength(Math.ceil(CLAIM_BYTES / 900_009) + 1);
});

test("times such as 'infinity' in one row stop no claim and no mark", async () => {
  const { sql, outbox } = await createOutbox();
  await sql`insert into outbox (event_type, payload, created_at) values ('t', '{}', 'infinity'), ('t', '{}', '-infinity')`;
  const leased = await lease(outbox);
  expect(leased.rows.map(({ event }) => Number.isNaN(Date.parse(event.time)))).toEqual([false, false]);
  expect(await leased.mark()).toMatchObject({ settled: 2 });
});

test('the one statement that locks rows has a reply too short to get stuck', async () => {
  const { sql, url } = await createOutbox();
  await fill(sql, 2000, `'k' || g`);
  const proxy = await startProxy(url);
  onTestFinished(proxy.close);
  let [claiming, replyBytes] = [false, 0];
  proxy.onData = (chunk, { toServer }) => {
    if (toServer && chunk.includes('set_local')) claiming = false;
    if (toServer) claiming ||= chunk.includes('draw_sequences');
    else if (claiming) replyBytes += chunk.length;
  };
  const { rows } = await lease(await openOutbox(relayPool(proxy.url), 'outbox'), { maxRows: 2000 });
  expect(rows).toHaveLength(2000);
  expect(replyBytes).toBeGreaterThan(0);
  expect(replyBytes).toBeLessThan(24_000);
});

test('a dump restores with its pending rows in order, and sequences keep growing', async () => {
  const { sql, url, outbox } = await createOutbox();
  await fill(sql, 3, `'A'`);
  const dump = execFileSync(postgresProgram('pg_dump'), [url]);
  const afterDump = await lease(outbox);

  const copy = await createDatabase();
  execFileSync(postgresProgram('psql'), ['-q', '-v', 'ON_ERROR_STOP=1', copy.url], { input: dump });
  await put(copy.sql, 'A', 4);
  const restored = await lease(await openOutbox(relayPool(copy.url), 'outbox'));
  expect(restored.names).toEqual(['A/1', 'A/2', 'A/3', 'A4']);
  expect(restored.rows[0].event.sequence > afterDump.rows[2].event.sequence).toBe(true);
});

test('a replay that the owner hears of during a claim is not left behind the rows of that claim', async () => {
  const { sql, outbox } = await createOutbox();
  await put(sql, 'A', 1);
  await (await lease(outbox)).mark();
  await put(sql, 'A', 2);
  const { owner, claim } = await takeOver(outbox);
  const { ownership } = owner;
  vi.spyOn(ownership, 'claim').mockImplementationOnce(async (request) => {
    await sql`update outbox set published_at = null, relay_xid = txid_current(),
      relay_queue_position = outbox_relay.draw_sequences(${outbox.layout.counter}::text::regclass, 1, null) + 1
      where published_at is not null`;
    owner.reread();
    return ownership.claim(request);
  });
  expect((await claim()).names).toEqual(['A2']);
  expect((await claim()).names).toEqual(['A1']);
});
