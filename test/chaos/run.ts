import { setMaxListeners } from 'node:events';
import { Checker } from './checker.ts';
import { createClock, PATIENCE_MS } from './clock.ts';
import { DESTINATIONS } from './destinations.ts';
import { FAULTS } from './faults.ts';
import { Fleet } from './fleet.ts';
import { MUTATIONS } from './mutations.ts';
import { committedEvents, unpublishedCount } from './queries.ts';
import { seeded } from './random.ts';
import { createStage, SCENES } from './scenes.ts';
import { TABLES } from './tables.ts';
import { createWorld, migrate, startService } from './world.ts';

/** Short, so that rows change hands often. A run with no harmful fault has the default lease. */
const SHORT_LEASE_MS = 2000;
const DEFAULT_LEASE_MS = 30_000;

function choose(what, choices, name) {
  if (Object.hasOwn(choices, name)) return choices[name];
  throw new Error(`There is no ${what} "${name}". Use one of: ${Object.keys(choices).join(', ')}.`);
}

/** Deals out every kind before any comes again. The default is each kind once. */
function planFaults({ kinds, faults, seed }, setting) {
  const suitable = Object.fromEntries(Object.entries(FAULTS).filter(([, { suits }]) => !suits || suits(setting)));
  const usual = Object.keys(suitable).filter((kind) => !suitable[kind].startsOnLastRelease);
  const deck = (kinds ?? usual).map((kind) => ({ kind, ...choose('suitable fault', suitable, kind) }));
  const random = seeded(seed, 'plan');
  const count = faults ?? deck.length;
  return Array.from({ length: Math.ceil(count / deck.length) }, () => random.shuffle(deck))
    .flat()
    .slice(0, count);
}

/** Spreads the faults over the events. */
async function injectFaults(world, plan, { seed, events, report }) {
  const { clock, writers } = world;
  const tracks = [...new Set(plan.map(({ track }) => track))].map(async (track) => {
    const own = { ...world, random: seeded(seed, track), dice: seeded(seed, `${track} calls`) };
    for (const [index, fault] of plan.entries()) {
      if (fault.track !== track) continue;
      await writtenAtLeast(world, (events * index) / plan.length);
      report?.(`fault ${index + 1} of ${plan.length}, after ${writers.committed} events: ${fault.kind}`);
      await fault.inject(own);
      await clock.sleep(own.random.between(100, 400));
    }
  });
  await Promise.all(tracks.map((track) => track.catch((error) => world.abort(error))));
}

async function writtenAtLeast({ clock, writers }, events) {
  while (writers.committed < events) {
    const before = writers.committed;
    await clock.until('the writers commit', () => writers.committed > before);
  }
}

/** Waits while the relays make progress. Whatever they leave is for the checker to find. */
async function drain({ clock, query, table }, patienceMs = PATIENCE_MS) {
  let [least, progressAt] = [Number.POSITIVE_INFINITY, Date.now()];
  while (Date.now() - progressAt < patienceMs) {
    const askedAt = Date.now();
    const [{ left }] = await query(unpublishedCount(table.rows));
    if (left <= 0) return;
    if (left < least) [least, progressAt] = [left, Date.now()];
    await clock.sleep(100 + (Date.now() - askedAt) * 5);
  }
}

/** Lets the relays drain and stop, and returns the committed events. */
async function finish(world, { patienceMs }) {
  const { fleet, checker, query, table } = world;
  await drain(world, patienceMs);
  await Promise.all(fleet.relays.map((relay) => relay.retire('SIGTERM')));
  for (const { what } of await query('select what from trespasses')) checker.violation('trespassed', what);
  return query(committedEvents(table.rows));
}

async function play(world, plan, options, defer) {
  const { seed, rate, events } = options;
  const { checker } = world;
  world.writers = await startService(world, { rate, random: seeded(seed, 'writers') }, defer);
  world.fleet = await Fleet.start(world, { size: options.relays, shares: options.shares ?? 1 }, defer);
  await world.fleet.owner(seeded(seed, 'start'));
  await injectFaults(world, plan, options);
  await writtenAtLeast(world, events);
  await world.fleet.proveEach();
  await world.writers.stop();
  const committed = await finish(world, options);
  if (committed.length < world.writers.committed) throw new Error('The ledger lacks commits that were acknowledged.');
  const faults = {};
  for (const { kind } of plan) faults[kind] = (faults[kind] ?? 0) + 1;
  return {
    committed: committed.length,
    rolledBack: world.writers.workload.made - committed.length,
    interruptedTransactions: world.writers.interrupted,
    faults,
    repeats: checker.repeats,
    largestBatch: checker.largestBatch,
    violations: checker.judge(committed),
  };
}

/** Makes a world for `work`, and takes it down afterwards. `setting` is what the world depends on. */
async function inWorld(options, setting, work) {
  const failure = new AbortController();
  const abort = (error) => failure.abort(error);
  options.signal?.addEventListener('abort', () => abort(options.signal.reason));
  setMaxListeners(0, failure.signal);
  const { order, format, without } = options;
  const basics = {
    ...setting,
    mutation: without && choose('safeguard', MUTATIONS, without),
    abort,
    clock: createClock(failure.signal),
    relayFlags: [...(order ? ['--order', order] : []), ...(format ? ['--format', format] : [])],
    onLog: options.logs && options.report,
    missedAtOnce: options.missedAtOnce,
  };
  const undo = [];
  const defer = (step) => undo.unshift(step);
  try {
    return await work(await createWorld(basics, defer), defer);
  } catch (error) {
    abort(error);
    const seen = JSON.stringify(basics.checker.violations);
    throw new Error(`The run broke off, with violations ${seen}`, {
      cause: failure.signal.reason,
    });
  } finally {
    for (const step of undo) await step();
  }
}

/**
 * One run, from an empty cluster to the checker's verdict. The writers go on until `events` are committed and the last
 * fault has healed. The seed fixes the transactions and the faults, but not how the processes interleave.
 * `missedAtOnce` spares the seconds in which a dead owner is missed.
 */
export async function runChaos(given) {
  const options = { seed: 1, events: 2000, rate: 400, relays: 3, table: 'default', to: 'eventbridge', ...given };
  const table = choose('table', TABLES, options.table);
  const destination = choose('destination', DESTINATIONS, options.to);
  const plan = planFaults(options, { table, destination });
  const healthy = plan.every(({ harmless }) => harmless);
  // A batch that is sent again may hold more events, and is then a new message.
  const dropsRepeats = destination.dropsRepeats && options.format !== 'cloudevents-batch';
  const setting = {
    table,
    destination,
    checker: new Checker({ repeatsAllowed: !healthy && !dropsRepeats, relaxed: options.order === 'relaxed' }),
    startsOnLastRelease: plan.some((fault) => fault.startsOnLastRelease),
    leaseMs: healthy ? DEFAULT_LEASE_MS : SHORT_LEASE_MS,
  };
  return inWorld(options, setting, (world, defer) => play(world, plan, options, defer));
}

/** Plays the named scenes in turn, and returns the violations. `patienceMs` is the wait for stranded events. */
export function runScenes(names, options) {
  const checker = new Checker({ repeatsAllowed: true });
  const setting = { table: TABLES.default, destination: DESTINATIONS.eventbridge, checker, leaseMs: DEFAULT_LEASE_MS };
  return inWorld(options, setting, async (world, defer) => {
    await migrate(world);
    world.fleet = await Fleet.start(world, { size: 1, shares: 1 }, defer);
    const stage = createStage(world);
    for (const name of names) {
      // From here on the relay has taken over, and reads from the log.
      await stage.delivered(await stage.write());
      await SCENES[name](stage);
    }
    return checker.judge(await finish(world, options));
  });
}
