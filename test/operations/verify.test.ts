import { expect, test } from 'vitest';
import { migrateInbox } from '../../lib/consumer/inbox/migrate.ts';
import { pruneInbox } from '../../lib/consumer/inbox/prune.ts';
import { readPublished } from '../../lib/operations/published.ts';
import { LOCATOR } from '../../lib/operations/rows/query.ts';
import { runInProcess } from '../cli/in-process.ts';
import { createDatabase } from '../support/database.ts';
import { fill, put, relayPool } from '../support/outbox.ts';
import { createOperatorScene, fillHistory } from './scene.ts';

const record = (sql, { source, id, type, subject, time, sequence }) =>
  sql`select inbox_record('ledger', ${source}, ${id}, ${type}, ${subject ?? null}, ${time}, ${sequence})`;

/** A consumer "ledger" with a database of its own. */
async function createLedger() {
  const scene = await createOperatorScene();
  const inbox = await createDatabase();
  await migrateInbox(relayPool(inbox.url));
  const env = { ...scene.aws.env, DATABASE_URL: scene.url, INBOX_DATABASE_URL: inbox.url };
  const run = (words, more = {}) => runInProcess(['verify', '--consumer', 'ledger', ...words], { ...env, ...more });
  return {
    ...scene,
    inbox,
    run,
    async verify(...words) {
      const { code, stdout } = await run([...(words[0] === '--until' ? [] : ['--until', '0s']), '--json', ...words]);
      return { code, ...JSON.parse(stdout) };
    },
    /** Drains, and records what `alter` makes of each event. */
    async consume(alter = (event) => event) {
      await scene.drain();
      for (const { body } of scene.aws.accepted.splice(0)) {
        const event = alter(JSON.parse(body));
        if (event) await record(inbox.sql, event);
      }
    },
  };
}

test('verify lists what the inbox lacks or knows as another event, and replays only that', async () => {
  const { sql, inbox, run, verify, consume, idOf, drain, names, count } = await createLedger();
  for (const name of 'ABCDEF') await put(sql, name, 1);
  await put(sql, 'A', 2);
  const altered = {
    A1: () => undefined,
    A2: () => undefined,
    B1: (event) => ({ ...event, type: 'another' }),
    C1: (event) => ({ ...event, time: '2001-01-01T00:00:00Z', sequence: '1' }),
    // These three still identify the event.
    D1: (event) => ({ ...event, time: new Date(event.time).toJSON(), sequence: null }),
    E1: (event) => ({ ...event, type: null, subject: null, time: 'noon' }),
    F1: (event) => ({ ...event, time: '2001-01-01T00:00:00Z' }),
  };
  await consume((event) => altered[event.data.name](event));
  await put(sql, 'G', 1);

  const found = await verify();
  expect(found).toMatchObject({ code: 2, ok: false, compared: 7, missingCount: 4, unknown: 0, unpublished: 1 });
  expect(found.missing.map(({ id }) => id).sort()).toEqual(
    (await Promise.all(['A1', 'A2', 'B1', 'C1'].map(idOf))).sort(),
  );
  expect(await verify('--aggregate', 'D')).toMatchObject({ code: 0, ok: true, compared: 1, missing: [] });
  expect(await verify('--type', 'other')).toMatchObject({ code: 0, compared: 0 });
  // By default the last five minutes are left out.
  expect(await run([])).toMatchObject({ code: 0, stdout: expect.stringContaining('Compared 0 events') });
  expect((await run(['--until', '0s'])).stdout).toMatch(
    new RegExp(`^ID .*${await idOf('B1')} .* test +B\\n.*Missing: 4`, 's'),
  );

  expect(await run(['--until', '0s', '--replay'])).toMatchObject({ code: 3 });
  expect(await count('published_at is null')).toBe(1);
  expect(await verify('--aggregate', 'A', '--replay', '--yes', '--reason', 'no rule')).toMatchObject({ replayed: 2 });
  await drain();
  expect(names().filter((name) => name !== 'G1')).toEqual(['A1', 'A2']);
  expect(await sql`select operation, reason from outbox_relay.history`).toEqual([
    { operation: 'replay', reason: 'no rule' },
  ]);

  // None of these changes anything.
  const replay = ['--until', '0s', '--replay', '--yes'];
  const mistakes = [
    [['--source', 'other'], {}, /latest are for "ledger" from "shop".*WRONG_INBOX/],
    [['--inbox-table', 'nowhere'], {}, /TABLE_MISSING/],
    [
      ['--since', '0s', '--type', 'x'],
      { INBOX_DATABASE_URL: `${inbox.url}_not` },
      /INBOX_DATABASE_URL.*DATABASE_MISSING/,
    ],
    [['--inbox-table', 'outbox'], { INBOX_DATABASE_URL: '' }, /lacks the default columns of an inbox/],
    [['--since', '2999-01-01T00:00:00Z'], {}, /is not before --until/],
  ];
  for (const [words, env, error] of mistakes) {
    expect(await run([...replay, ...words], env)).toMatchObject({ code: 1, stderr: expect.stringMatching(error) });
  }
  await inbox.sql`truncate inbox`;
  expect(await run(replay)).toMatchObject({ code: 1, stderr: expect.stringContaining('The inbox is empty') });
  expect(await count('published_at is null')).toBe(0);
});

test('verify does not report success for what cleanup or pruning has taken', async () => {
  const { sql, inbox, verify, consume, command } = await createLedger();
  await fillHistory(sql, 3, '9 days');
  await put(sql, 'A', 1);
  await consume();
  await command('cleanup');
  expect(await verify('--since', '8d')).toMatchObject({
    code: 2,
    missing: [],
    notes: expect.arrayContaining([expect.stringContaining('cuts into')]),
  });
  const kept = await verify();
  expect(kept).toMatchObject({
    code: 0,
    compared: 1,
    notes: expect.arrayContaining([expect.stringContaining('Not compared')]),
  });
  expect(await verify('--since', kept.cleanedBefore)).toMatchObject({ code: 0 });

  await pruneInbox(inbox.sql, { retention: '0s' });
  await fill(sql, 2, "'B'");
  await consume((event) => event.data.name === 'B/1' && event);
  expect(await verify('--replay', '--yes')).toMatchObject({ code: 2, unknown: 1, missingCount: 1, replayed: 1 });
  expect(await verify()).toMatchObject({ code: 2, ok: false, unknown: 1, missing: [] });
});

test('pages meet every published row once, when times tie and rows move', async () => {
  const { sql, outbox } = await createOperatorScene();
  await sql`insert into outbox (event_type, payload, published_at, relay_order)
    select 'old', '{}', now() - g % 3 * interval '1 h', case when g % 2 = 0 then g % 10 + 1 end from generate_series(1, 100) g`;
  const ids = [];
  for (let after = [0]; after; ) {
    const { rows, next } = await readPublished(outbox, {}, `t.id, ${LOCATOR}`, 7, after);
    ids.push(...rows.map(({ id }) => id));
    after = next;
    await sql`update outbox set headers = '{}'`;
  }
  expect([ids.length, new Set(ids).size]).toEqual([100, 100]);
});

test('verify says what a replay has moved out of the period, and what was erased', async () => {
  const { sql, verify, consume, command, drain } = await createLedger();
  for (const name of 'AB') await put(sql, name, 1);
  await consume((event) => event.subject === 'A' && event);
  const { until } = await verify('--replay', '--yes');
  expect(await verify()).toMatchObject({ code: 2, moved: 1 });
  await drain();
  expect(await verify('--until', until)).toMatchObject({ code: 2, compared: 1, moved: 1 });
  expect(await verify('--until', until, '--aggregate', 'A')).toMatchObject({ code: 0 });
  expect(await verify()).toMatchObject({ code: 2, missingCount: 1, moved: 0 });

  await command('erase', '--aggregate', 'B', '--yes');
  expect(await verify()).toMatchObject({ erased: 1, notes: expect.arrayContaining([expect.stringMatching(/erased/)]) });
  expect(await verify('--aggregate', 'A')).toMatchObject({ erased: 0 });
});
