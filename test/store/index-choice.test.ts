// An outbox is usually empty when it is analyzed. A scan of either whole index of pending rows then looks as cheap as a
// lookup in the right one, and only an ORDER BY with sorting off settles the choice.
import { expect, test } from 'vitest';
import { Backlog } from '../../lib/install/plan/backlog.ts';
import { hasUnclaimed, listHistory, requeue } from '../../lib/operations/replay/queries.ts';
import { readQueue } from '../../lib/operations/rows/find.ts';
import { readWorklist } from '../../lib/operations/rows/worklist.ts';
import { claim } from '../../lib/store/claim.ts';
import { Floor } from '../../lib/store/floor.ts';
import { Scans } from '../../lib/store/scan.ts';
import { indexesOf } from '../../lib/table/indexes.ts';
import { fillHistory } from '../operations/scene.ts';
import { createOutbox, fill } from '../support/outbox.ts';
import { entriesRead, within } from './blocks.ts';
import { BINDING, lease } from './leases.ts';

/** Few enough for one page of an index. */
const BACKLOG = 200;
const CLAIMANT = { relay: 'one', token: 'one:0', lostTokens: [], leaseMs: 30_000 };

test.for(['line', 'order'])('no lookup reads the backlog when the %s index looks the more costly', async (kind) => {
  const { sql, outbox: opened } = await createOutbox();
  await sql`alter table outbox set (autovacuum_enabled = off)`;
  await fillHistory(sql, 1000, '1 day');
  await sql`vacuum analyze outbox`;
  await fill(sql, BACKLOG, 'g');
  // Nearly empty pages make it a level deeper than the other.
  const { name } = indexesOf(opened.layout).find(({ name }) => name.includes(kind));
  await sql.unsafe(`alter index ${name} set (fillfactor = 10); reindex index ${name}`);

  await sql.begin(async (tx) => {
    const outbox = within(tx, opened);
    const [{ key, last }] = await tx.unsafe(`select ${opened.layout.row('t').key} as key, relay_order as last
      from outbox t where published_at is null order by relay_order desc limit 1`);
    const history = await readWorklist(outbox, await listHistory(outbox, { states: ['published'] }), 5);
    const floor = new Floor(BigInt(last), new Map(), { clockUs: Number(last), at: performance.now() });
    const scans = Object.assign(new Scans(false), { hints: { floor }, fullPassAt: Number.POSITIVE_INFINITY });
    let leased;
    const lookups = {
      requeue: async () => expect(await requeue(outbox, history)).toMatchObject({ replayed: 5 }),
      unclaimed: async () => expect(await hasUnclaimed(outbox, { keys: [key], lastOrder: last })).toBe(true),
      queue: async () => expect(await readQueue(outbox, key, null, 1)).toMatchObject({ count: 1 }),
      claim: async () => {
        leased = await lease(outbox, { keys: [key], scans });
        expect(leased.rows).toHaveLength(1);
      },
      'claim of due rows': async () => {
        const request = { ...CLAIMANT, keys: [], skippedKeys: [], recentMs: 0, maxRows: 1, maxRun: 1 };
        await claim(outbox, BINDING, { ...request, maxBytes: 1000, maxRowBytes: 1000 }, { dueSince: '-infinity' });
      },
      scan: async () => expect(await scans.next(outbox, CLAIMANT)).toMatchObject({ rows: 6 }),
      'mark of a row that has moved': async () => {
        await tx`update outbox set event_type = 'moved' where id = ${leased.rows[0].event.id}`;
        expect(await leased.mark()).toMatchObject({ settled: 1 });
      },
    };
    for (const [lookup, work] of Object.entries(lookups)) {
      expect.soft(await entriesRead(tx, work), lookup).toBeLessThan(BACKLOG / 4);
    }
  });
});

test("a batch of an adopted backlog does not read the service's own index of pending rows", async () => {
  const { sql, outbox } = await createOutbox();
  await sql.unsafe(`alter table outbox set (autovacuum_enabled = off), disable trigger outbox_relay_commit_order,
    alter relay_order drop default, alter relay_order drop not null;
    create index on outbox (created_at) where published_at is null`);
  await fillHistory(sql, 1000, '1 day');
  await sql`vacuum analyze outbox`;
  await fill(sql, 3000, 'g');
  const backlog = new Backlog(outbox.layout);
  await sql.begin(async (tx) => {
    await tx.unsafe([...backlog.create, ...backlog.list].join(';'));
    expect(await entriesRead(tx, () => tx.unsafe(backlog.batch.join(';')))).toBeLessThan(1500);
    expect(await tx`select from outbox where relay_order is not null`).toHaveLength(1000);
  });
});
