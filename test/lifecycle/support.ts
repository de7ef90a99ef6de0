import { expect } from 'vitest';
import { migrate, runRelay } from '../../lib/index.ts';
import { inspectSchema } from '../../lib/install/diagnose.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { standIn } from '../destinations/fixtures.ts';
import { client } from '../support/database.ts';
import { preparing, put, relayPool } from '../support/outbox.ts';

export const asRole = (url, role) => url.replace('postgres@', `${role}@`);

/** Commits aggregate A's events `first` and `first + 1`, the second of which is inserted first. */
export function commitCrossed(sql, first, mode = '') {
  return sql.begin(mode, async (tx) => {
    await put(tx, 'A', first + 1);
    await put(sql, 'A', first);
  });
}

export const eventsUpTo = (last, first = 1) =>
  Array.from({ length: last - first + 1 }, (_, index) => `A${first + index}`);

export const migrated = (url, options) => migrate(preparing(relayPool(url)), { table: 'outbox', ...options });

/** The errors that `doctor` finds in the schema. */
export async function problemsOf(url) {
  const findings = await inspectSchema(await openOutbox(relayPool(url), 'outbox'));
  return findings.filter(({ severity }) => severity === 'error').map(({ problem }) => problem);
}

/** A queue, and ways to relay any database's outbox to it. */
export async function createQueue() {
  const aws = await standIn();
  const logged = [];
  const write = (message, fields) => logged.push(JSON.stringify({ message, ...fields }));
  const settings = {
    to: `sqs:${aws.createQueue('events')}`,
    source: 'shop',
    log: { info() {}, warn: write, error: write },
  };
  const names = () => aws.accepted.map(({ body }) => JSON.parse(body).data.name);
  const relay = (database, options) => runRelay({ ...settings, database, ...options });
  return { names, logged, relay, drain: (url, options) => relay(url, { drain: true, ...options }).then(names) };
}

/** Nothing is left for `migrate` to do, and the trigger keeps commit order from event `next` on. */
export async function expectWhole(url, queue, next) {
  expect(await problemsOf(url)).toEqual([]);
  await commitCrossed(client(url), next);
  expect((await queue.drain(url)).slice(-2)).toEqual(eventsUpTo(next + 1, next));
}
