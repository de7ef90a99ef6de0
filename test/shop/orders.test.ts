import { fork } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { books, openOrders, openShop, randomOrder } from '../../examples/shop/local/books.ts';
import { UnrulyQueue } from '../../examples/shop/local/queue.ts';
import { services, servicesFor } from '../../examples/shop/services/index.ts';
import { placeOrder } from '../../examples/shop/services/order.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { createDatabase } from '../support/database.ts';
import { STANDALONE } from '../support/standalone.ts';

const ORDERS = Number(process.env.ORDERS ?? 400);
const SEED = Number(process.env.SEED ?? 1);
const INVOCATIONS_AT_ONCE = 3;
/** Each service is killed with these of its batches in hand. */
const FATAL_BATCHES = [0.025, 0.07].map((share) => Math.round(share * ORDERS));

function seeded(seed) {
  let state = seed * 7919;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

/** A bundle starts several times faster than the sources would. */
async function bundleService() {
  const folder = mkdtempSync(join(tmpdir(), 'outbox-shop-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await build({
    entryPoints: { service: join(import.meta.dirname, 'service-process.ts') },
    ...STANDALONE,
    splitting: true,
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    // Ignores the paths in tsconfig.json, so that the built package is bundled.
    tsconfigRaw: {},
  });
  return join(folder, 'service.mjs');
}

/** Runs a service, and starts it again whenever it has been killed. */
function supervise(program, args, env) {
  const pending = new Map();
  let child;
  let calls = 0;
  const service = { kills: 0, invoke };
  function start() {
    child = fork(program, args, {
      env: { ...process.env, ...env },
      // These live too briefly to repay the optimizing compiler.
      execArgv: ['--no-opt', '--min-semi-space-size=16'],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    child.on('message', ({ call, reply }) => {
      pending.get(call)?.resolve(reply);
      pending.delete(call);
    });
    child.on('error', () => {}).on('exit', restart);
  }
  function restart(code, signal) {
    if (signal !== 'SIGKILL') throw new Error(`The ${args[0]} service ended by itself, with code ${code}`);
    for (const { reject } of pending.values()) reject(new Error('The process died'));
    pending.clear();
    service.kills += 1;
    start();
  }
  function invoke(input) {
    const call = ++calls;
    const answer = new Promise((resolve, reject) => pending.set(call, { resolve, reject }));
    child.send({ call, input });
    // The answer to one batch finds the others in the middle of their transactions.
    return FATAL_BATCHES.includes(call) ? answer.finally(() => child.kill('SIGKILL')) : answer;
  }
  start();
  onTestFinished(() => void child.off('exit', restart).kill('SIGKILL'));
  return service;
}

test(`${ORDERS} orders end completed or compensated, and money and stock add up (seed ${SEED})`, async () => {
  const names = Object.keys(services);
  const [program, ...created] = await Promise.all([bundleService(), ...names.map(() => createDatabase())]);
  const databases = Object.fromEntries(names.map((name, n) => [name, created[n].sql]));
  const { order, payment, shipping } = databases;
  await openShop(databases, ORDERS);
  const before = await books(databases);

  const queues = Object.fromEntries(names.map((name, n) => [name, new UnrulyQueue(seeded(SEED + n))]));
  const route = (entry) => servicesFor(entry.type).map(({ name }) => queues[name].add(entry));
  // Each step's reply is held back for some orders, until their timeouts have fired.
  const HELD = ['stock.reserved', 'payment.charged', 'shipment.booked'];
  const isHeld = (type, id) => HELD[Number(id) % 40] === type;
  const held = new Map();
  const aws = await startStandIn({
    buses: ['shop'],
    onAccepted(entry) {
      const { subject } = JSON.parse(entry.body);
      if (isHeld(entry.type, subject)) held.set(subject, entry);
      else route(entry);
    },
  });
  onTestFinished(aws.close);
  const luck = seeded(SEED);
  aws.intercept(({ action }) => ({
    dropReply: action === 'PutEvents' && luck() < 0.005,
    failEntry: () => (luck() < 0.01 ? 'InternalFailure' : undefined),
  }));

  const closing = new AbortController();
  onTestFinished(() => closing.abort());
  const running = names.map((name, n) => supervise(program, [name, created[n].url], aws.env));
  for (const [n, name] of names.entries()) {
    for (let worker = 0; worker < INVOCATIONS_AT_ONCE; worker++)
      void queues[name].feed(running[n].invoke, closing.signal);
  }

  const random = seeded(SEED);
  await Promise.all(Array.from({ length: ORDERS }, (_, n) => placeOrder(order, String(n), randomOrder(random))));

  const timedOut = new Set();
  async function work() {
    const overdue = [...held.keys()].filter((id) => !timedOut.has(id));
    for (const id of overdue) timedOut.add(id);
    if (overdue.length > 0) {
      await order`update outbox set relay_deliver_at = now() where relay_deliver_at > now() and payload->>'id' in ${order(overdue)}`;
    }
    // Half of the late replies race their timeout. The others come once the saga has turned back.
    const turned = (await order`select id from orders where reason like '%timed out'`).map(({ id }) => id);
    for (const [id, entry] of held) {
      if (!timedOut.has(id) || (Number(id) % 80 < 40 && !turned.includes(id) && (await isOpen(id)))) continue;
      held.delete(id);
      route(entry);
    }
    const unsent = await Promise.all(
      created.map(
        ({ sql }) =>
          sql`select from outbox where published_at is null and coalesce(relay_deliver_at <= now(), true) limit 1`,
      ),
    );
    const busy =
      held.size > 0 || unsent.some(({ count }) => count > 0) || Object.values(queues).some(({ isEmpty }) => !isEmpty);
    return { busy, open: await openOrders(databases) };
  }
  const isOpen = async (id) => (await order`select from orders where id = ${id} and status = 'running'`).count > 0;
  await expect.poll(work, { interval: 250, timeout: 200_000 }).toEqual({ busy: false, open: 0 });

  expect(await books(databases)).toEqual(before);
  const ids = async (rows) => (await rows.values()).flat();
  const completed = await ids(order`select id from orders where status = 'completed' order by 1`);
  expect(await ids(shipping`select order_id from reservations order by 1`)).toEqual(completed);
  expect(await ids(payment`select order_id from charges order by 1`)).toEqual(completed);
  expect(await ids(shipping`select order_id from shipments order by 1`)).toEqual(completed);

  expect(await ids(order`select count(*)::int from orders`)).toEqual([ORDERS]);
  expect(completed.length).toBeGreaterThan(ORDERS / 2);
  expect(await ids(order`select distinct reason from orders where status = 'compensated' order by 1`)).toEqual(
    ['payment', 'shipment', 'stock'].flatMap((step) => [`${step} failed`, `${step} timed out`]),
  );
  expect(running.map(({ kills }) => kills)).toEqual([2, 2, 2]);
  expect(queues.order.repeats).toBeGreaterThan(100);
}, 240_000);
