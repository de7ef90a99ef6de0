import { relayWithCapture } from './capture/stream/background.ts';
import { addressOf, openDestination } from './destinations/open.ts';
import { milliseconds } from './duration.ts';
import type { EventFunction } from './event/envelope.ts';
import { type Log, stderrLog } from './log.ts';
import type { Sql } from './postgres/connect.ts';
import { usingPool } from './postgres/pool.ts';
import { Relay, type RelaySummary } from './relay/relay.ts';
import type { Observer } from './relay/relay-log.ts';
import { parseSettings, type RelaySettings, relaySettings } from './settings.ts';
import { RelayStore } from './store/relay-store.ts';
import { captureNumberOf } from './table/captured.ts';
import { isPattern } from './table/pattern.ts';

export interface RelayOptions extends Omit<RelaySettings, 'to'> {
  /** The destination's address, such as `eventbridge:BUS`, or a function that is given each event. */
  readonly to: string | EventFunction;
  /** A `postgres://` URL, or a postgres.js pool that stays the caller's to close. */
  readonly database: string | Sql;
  /** Return once nothing sendable is left. @default false */
  readonly drain?: boolean;
  /** Take over an outbox that is bound to another source or destination. @default false */
  readonly rebind?: boolean;
  /** Stop once a newer relay with the same slot is working. @default a slot of its own */
  readonly slot?: string;
  /** Recorded with the slot, so that the relay function can tell a relay of an earlier deployment. @internal */
  readonly revision?: string;
  /** Finishes what is in flight, releases the rest and returns. */
  readonly signal?: AbortSignal;
  /** @default JSON lines on standard error */
  readonly log?: Log;
  readonly observer?: Observer;
}

/**
 * Relays an outbox, or all that match a pattern, until it is stopped. Rejects at once for a wrong setting, and waits out
 * every later fault.
 */
export async function runRelay(options: RelayOptions): Promise<RelaySummary> {
  const { database, to, drain, rebind, slot, revision, signal, observer, log = stderrLog } = options;
  const schema = typeof to === 'function' ? relaySettings.omit({ to: true }) : relaySettings;
  const { table, source, lease, maxRate, ...target } = parseSettings(schema, options);
  const loop = { leaseMs: milliseconds(lease), maxRate, order: target.order, drain, signal, log, observer };
  // First, so that a malformed address is not taken for another destination.
  const destination = await openDestination({ ...target, to });
  const relay = async (sql: Sql): Promise<RelaySummary> => {
    const store = await RelayStore.open(sql, { table, source, to: addressOf(to), rebind, slot, revision });
    const captureNumber = store.lone && captureNumberOf(store.lone.layout.table);
    if (store.lone && captureNumber !== undefined)
      return relayWithCapture(store.lone, captureNumber, store, destination, loop);
    return new Relay(store, destination, loop).run().finally(() => store.close());
  };
  return usingPool(database, relay, { connections: relayConnections(table) }).finally(() => destination.close());
}

/** The size of a relay's pool. Under a pattern it opens three more connections of its own, for claims and marks. */
export const relayConnections = (table: string): number => (isPattern(table) ? 2 : 3);
