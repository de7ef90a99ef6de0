import { relayWithCapture } from './capture/stream/background.ts';
import { withoutSecrets } from './destinations/address.ts';
import { addressOf, openDestination } from './destinations/open.ts';
import { milliseconds } from './duration.ts';
import type { EventFunction } from './event/envelope.ts';
import { type Log, stderrLog, throttled } from './log.ts';
import type { Sql } from './postgres/connect.ts';
import { usingPool } from './postgres/pool.ts';
import { Relay, type RelaySummary } from './relay/relay.ts';
import { type Observer, troubleOf } from './relay/relay-log.ts';
import { parseSettings, type RelaySettings, relaySettings, runSettings } from './settings.ts';
import type { Rebinding } from './store/binding.ts';
import { RelayStore } from './store/relay-store.ts';
import { cannotDrainReplica, isReplica, waitForPromotion } from './store/replica.ts';
import { captureNumberOf } from './table/captured.ts';

export interface RelayOptions extends Omit<RelaySettings, 'to'>, Rebinding {
  /** The destination's address, such as `eventbridge:BUS`, or a function that is given each event. */
  readonly to: string | EventFunction;
  /** A `postgres://` URL, or a postgres.js pool that stays the caller's to close. */
  readonly database: string | Sql;
  /** Return once nothing sendable is left. @default false */
  readonly drain?: boolean;
  /** `I/N`: relay share I, counted from 1, of N into which the aggregates are divided. @default '1/1' */
  readonly share?: string;
  /** Stop once a newer relay with the same slot is working. @default a slot of its own */
  readonly slot?: string;
  /** Recorded with the slot, so that the relay function can tell a relay of an earlier deployment. @internal */
  readonly revision?: string;
  /** Finishes what is in flight, releases the rest and returns. */
  readonly signal?: AbortSignal;
  /** @default JSON lines on standard error */
  readonly log?: Log;
  readonly observer?: Observer;
  /** `[HOST:]PORT` on which to serve `/healthz` and `/metrics`. The host defaults to 127.0.0.1. @default no server */
  readonly listen?: string | number;
}

/**
 * Relays an outbox, or all that match a pattern, until it is stopped. Rejects at once for a wrong setting, and waits out
 * every later fault. On a read-only replica it begins when that is promoted.
 */
export async function runRelay(options: RelayOptions): Promise<RelaySummary> {
  const { database, to, drain, rebind, slot, revision, signal, log = stderrLog } = options;
  const schema = typeof to === 'function' ? relaySettings.omit({ to: true }) : relaySettings;
  const { table, source, lease, maxRate, ...target } = parseSettings(schema, options);
  const { share, listen, reason } = parseSettings(runSettings, options);
  const [index = 1, count = 1] = share.split('/').map(Number);
  const heartbeat = { slot, revision, format: target.format };
  const served = { table, source, to: addressOf(to), rebind, reason, share: { index, count }, ...heartbeat };
  const about = { table, source, to: withoutSecrets(served.to), share };
  const onStarted = (): void => log.info('The relay has started', about);
  const loop = { leaseMs: milliseconds(lease), maxRate, order: target.order, drain, signal, log, onStarted };
  // First, so that a malformed address is not taken for another destination.
  const destination = await openDestination({ ...target, to });

  /** Resolves to false if the relay is stopped before the replica is promoted. */
  async function standBy(sql: Sql, observer?: Observer): Promise<boolean> {
    if (drain) throw cannotDrainReplica();
    log.info('The database is a read-only replica; waiting until it is promoted', about);
    // Opening writes nothing, and a mistake is better known before the failover.
    await RelayStore.open(sql, served).catch((error: unknown) =>
      log.warn('The relay could not start if the database were promoted now', { ...troubleOf(error) }),
    );
    return waitForPromotion(sql, { signal, log: throttled(log), onAnswer: () => observer?.alive?.() });
  }

  async function relay(sql: Sql, observer?: Observer): Promise<RelaySummary> {
    if ((await isReplica(sql)) && !(await standBy(sql, observer))) return NOTHING_DONE;
    const store = await RelayStore.open(sql, served);
    observer?.alive?.();
    // No pattern matches a captured outbox.
    const outbox = store.anyOutbox;
    const captureNumber = outbox && captureNumberOf(outbox.layout.table);
    if (!outbox || captureNumber === undefined) return new Relay(store, destination, { ...loop, observer }).run();
    return relayWithCapture(outbox, captureNumber, store, destination, { ...loop, observer });
  }

  async function relayAndListen(sql: Sql): Promise<RelaySummary> {
    const { observer } = options;
    if (listen === undefined) return relay(sql, observer);
    const { startMonitor } = await import('./monitoring/server.ts');
    const monitor = await startMonitor(sql, { listen, table, log, observer });
    return relay(sql, monitor.observer).finally(monitor.close);
  }

  return usingPool(database, relayAndListen, RELAY_POOL).finally(() => destination.close());
}

export const NOTHING_DONE: RelaySummary = { ended: 'stopped', published: 0, parked: 0, errors: 0 };

/** One connection each to watch, to claim, to mark and for the rest. */
export const RELAY_POOL = { connections: 4, prepare: true };
