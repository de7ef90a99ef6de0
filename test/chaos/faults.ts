import { BUS } from './destinations.ts';
import { idOf, intercepting, linger, NEVER } from './injection.ts';
import { dumpAndRestore, setReadOnly, switchOver, switchRelease } from './moves.ts';
import { publishedRow } from './queries.ts';
import { blackHole, freeze, kill, replace, reshare, restart, usurp } from './relay-faults.ts';
import { addTenant, dropTenant } from './tenants.ts';

const publishes = (call) => call.entries.length > 0;
const polled = ({ table }) => !table.flags?.includes('--capture');

/** A fault of the destination. It lasts until it has met events, so that none is injected into thin air. */
function onCalls(faultFor) {
  const inject = (world) => {
    let met = false;
    const interceptor = (call) => {
      // Failing checks first would stop the relays from sending anything for the fault to meet.
      const fault = met || publishes(call) ? faultFor(call, world.dice) : undefined;
      met ||= fault !== undefined;
      return fault;
    };
    return intercepting(world, interceptor, async () => {
      await world.clock.until('a call meets the fault', () => met);
      await linger(world);
    });
  };
  return { track: 'destination', inject };
}

/**
 * The bus comes back only once the leases of the events that it swallowed have run out. Any sooner, an aggregate's
 * next event could be delivered before the check that finds the loss: a limit that docs/guarantees.md states.
 */
async function remakeBus(world) {
  const { aws, clock, checker, query, table, leaseMs } = world;
  let swallowedAt;
  let undelivered;
  const watch = ({ entries }) => {
    if (entries.length === 0) return;
    // Deleted under a call: if every relay's check came first, there would be nothing to swallow.
    aws.deleteBus(BUS);
    swallowedAt = Date.now();
    undelivered ??= entries.find((entry) => !checker.hasEvent(JSON.parse(entry.body).data?.n));
  };
  // A relay that marks what the bus swallowed will never stop, and has already lost an event.
  const lost = async () => undelivered && (await query(publishedRow(table.rows, idOf(undelivered)))).length > 0;
  // The query comes first, so that a call which arrived while this process stalled has been read by then.
  const isOver = async () => (await lost()) || swallowedAt < Date.now() - leaseMs;
  await intercepting(world, watch, () => clock.until('the relays stop sending to the missing bus', isOver));
  aws.createBus(BUS);
}

async function turnReadOnly(world) {
  await setReadOnly(world, 'on');
  await linger(world);
  await setReadOnly(world, 'off');
}

async function dropSlot(world) {
  const { clock, query, command } = world;
  await clock.until('the slot is dropped', async () => {
    const dropped = await query(`select pg_terminate_backend(active_pid, 1000), pg_drop_replication_slot(slot_name)
      from pg_replication_slots`);
    return dropped.length > 0;
  });
  await linger(world);
  await command('recover');
}

/** Faults of one track come one after another, and the tracks overlap. */
export const FAULTS = {
  kill: { track: 'relay', inject: kill },
  freeze: { track: 'relay', inject: freeze },
  'black-hole': { track: 'relay', inject: blackHole },
  // What deployments do, and a false alarm. A harmless fault must cost no repeat.
  restart: { track: 'relay', harmless: true, inject: restart },
  replace: { track: 'relay', harmless: true, inject: replace },
  reshare: { track: 'relay', harmless: true, inject: reshare },
  usurp: { track: 'relay', harmless: true, inject: usurp },
  /** The run starts on 0.2.0, and each such fault is an upgrade or a rollback in turn. Only when asked for by name. */
  upgrade: { track: 'relay', startsOnLastRelease: true, inject: switchRelease },
  // On this track so that it never overlaps a freeze, which would put off the relay's check.
  'remade-bus': { track: 'relay', suits: ({ destination }) => destination.acknowledgesBlindly, inject: remakeBus },

  'terminated-backends': {
    track: 'database',
    inject: ({ clock, query }) =>
      clock.until('backends are terminated', async () => {
        const terminated = await query(`select pg_terminate_backend(pid) from pg_stat_activity
          where usename like 'relay%' or application_name = 'writer'`);
        return terminated.length > 0;
      }),
  },
  crash: {
    track: 'database',
    async inject({ postgres }) {
      await postgres.crash();
      await postgres.start();
    },
  },
  'read-only': { track: 'database', inject: turnReadOnly },
  'dropped-slot': { track: 'database', suits: ({ table }) => table.survivesDroppedSlot, inject: dropSlot },
  'switch-over': { track: 'database', suits: polled, inject: switchOver },
  restore: { track: 'database', suits: polled, inject: dumpAndRestore },
  // On this track because logical replication carries no DDL, and a stopped database takes none.
  'new-tenant': { track: 'database', harmless: true, suits: ({ table }) => table.tenants, inject: addTenant },
  'dropped-tenant': { track: 'database', harmless: true, suits: ({ table }) => table.tenants, inject: dropTenant },

  bulk: { track: 'writers', harmless: true, inject: ({ writers }) => writers.writeBulk() },

  '5xx': onCalls((_, dice) => (dice.chance(0.8) ? { error: 'outage' } : undefined)),
  throttling: onCalls((_, dice) => (dice.chance(0.7) ? { error: 'throttle' } : undefined)),
  'access-denied': onCalls(() => ({ error: 'deny' })),
  'failed-entries': onCalls((_, dice) => ({
    failEntry: () =>
      dice.chance(0.3) ? dice.pick(['InternalFailure', 'ThrottlingException', 'unanswered']) : undefined,
  })),
  'lost-replies': onCalls((_, dice) => (dice.chance(0.5) ? { dropReply: true } : undefined)),
  'no-replies': onCalls((call, dice) => (publishes(call) && dice.chance(0.5) ? { holdReply: NEVER } : undefined)),
};
