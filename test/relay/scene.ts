import { expect, onTestFinished, vi } from 'vitest';
import { runRelay } from '../../lib/index.ts';
import { Verifier } from '../../lib/relay/verifier.ts';
import { RELAY_POOL } from '../../lib/run.ts';
import { standIn } from '../destinations/fixtures.ts';
import { createOutbox, preparing, relayPool } from '../support/outbox.ts';
import { startProxy } from '../support/tcp-proxy.ts';

export const nameOf = (entry) => JSON.parse(entry.body).data.name;
export const carries = (call, name) => call.entries.some((entry) => nameOf(entry) === name);

const runVerifier = Verifier.prototype.run;

/**
 * Marks wait for a check of the bus. This brings those forward for the relays that start next, or stops doing so. A short
 * lease would too, but on a busy machine its calls time out, and are repeated.
 */
export function checkEvery(ms) {
  const spy = vi.spyOn(Verifier.prototype, 'run').mockImplementation(function (stop, usualMs) {
    return runVerifier.call(this, stop, ms ?? usualMs);
  });
  onTestFinished(() => spy.mockRestore());
}

/** An outbox, a bus, and ways to run relays between them. */
export async function createScene(standInOptions = {}) {
  const database = await createOutbox();
  const aws = await standIn({ buses: ['shop'], ...standInOptions });
  const logged = [];
  const write = (message, fields) => logged.push({ message, ...fields });

  function start({ checkMs, ...options } = {}) {
    const controller = new AbortController();
    const log = { info: write, warn: write, error: write };
    const defaults = { database: database.url, to: 'eventbridge:shop', source: 'shop', log, signal: controller.signal };
    checkEvery(checkMs ?? (options.drain || options.lease ? undefined : 500));
    const done = runRelay({ ...defaults, ...options });
    const stop = () => {
      controller.abort();
      return done;
    };
    const ignored = done.catch(() => {});
    onTestFinished(() => {
      controller.abort();
      return ignored.then(() => {});
    });
    return { done, stop };
  }

  const idlePools = [];
  const names = () => aws.accepted.map(nameOf);
  return {
    ...database,
    aws,
    logged,
    start,
    names,
    /** A way to the database whose traffic the test can watch and cut. */
    async proxied() {
      const proxy = await startProxy(database.url);
      onTestFinished(proxy.close);
      return proxy;
    },
    /** Drains that follow each other use the same connections, which cost more than most drains. */
    drain(options) {
      const pool = idlePools.pop() ?? preparing(relayPool(database.url, { connections: RELAY_POOL.connections }));
      return start({ drain: true, database: pool, ...options }).done.finally(() => idlePools.push(pool));
    },
    sends: () => aws.calls.filter((call) => call.action === 'PutEvents'),
    /** Applies `fault(call)` to sends, and leaves checks alone. */
    onSend: (fault) => aws.intercept((call) => (call.action === 'PutEvents' ? fault(call) : undefined)),
    allPublished: () => expect.poll(() => database.count('published_at is null')).toBe(0),
    /** For events made by `fill`: each aggregate's first acceptances are in order, and their sequences grow. */
    expectInOrder() {
      const last = new Map();
      const seen = new Set();
      for (const { id, subject, sequence, data } of aws.accepted.map((entry) => JSON.parse(entry.body))) {
        if (seen.has(id)) continue;
        seen.add(id);
        const now = { n: Number(data.name.split('/')[1]), sequence };
        const before = last.get(subject) ?? { n: 0, sequence: '' };
        if (now.n <= before.n || sequence <= before.sequence) expect.fail(`${data.name} came after ${before.n}`);
        last.set(subject, now);
      }
    },
  };
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
