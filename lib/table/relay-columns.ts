import type { MappedTable } from './mapped-table.ts';
import { OWN_MARKER } from './mapping.ts';

/** Begins the name of every index and trigger that the relay puts on a table. */
export const PREFIX = 'outbox_relay_';
export const GUARD_TRIGGER = `${PREFIX}needs_these_columns`;
export const LOG_TRIGGER = `${PREFIX}log_commit`;

/** The clock in microseconds. `extract` gives a numeric, which would cost every writer more. */
export const CLOCK = "(date_part('epoch', clock_timestamp()) * 1000000)::bigint";
/** Below every order and position. */
export const LOWEST = '-9223372036854775807';
/** Added to the clock, it gives an order below that of every row that a writer inserts. */
export const BELOW_CLOCK = '(-2305843009213693952)';

/** The order of the transaction's latest row. It keeps its rows ascending when the clock ties or steps back. */
export const LAST_ORDER = "nullif(current_setting('outbox_relay.last_order', true), '')::bigint";
/** "+ 0" is for drizzle-kit, which misreads a default that ends in a cast. */
export const NEXT_ORDER = `set_config('outbox_relay.last_order', greatest(${CLOCK}, ${LAST_ORDER} + 1)::text, true)::bigint + 0`;

/** They depend on no other object, so the table can be dumped or replicated alone. */
export const DEFAULTS: Readonly<Record<string, string>> = { relay_xid: 'txid_current()', relay_order: NEXT_ORDER };

/** Columns that a service's own relay may have made before, and that this one shares. */
export const LEASE_COLUMNS = ['relay_claimed_at', 'relay_claimed_by'];

/** Columns that only some mappings need. One stays when the mapping changes. */
export const OPTIONAL_COLUMNS = ['relay_created_at', OWN_MARKER];

/** What the relay has recorded of a row. All are null in a new event. */
export const STATE_COLUMNS = [
  'relay_sequence',
  'relay_queue_position',
  ...LEASE_COLUMNS,
  'relay_held_until',
  'relay_attempts',
  'relay_error',
  'relay_parked_at',
  'relay_due_at',
  'relay_insert_order',
  'relay_commit_position',
];

/** By name and type. Each is nullable, so adding it rewrites nothing. */
export function relayColumns({ createdColumn, publishedColumn }: MappedTable): Record<string, string> {
  return {
    // Orders the rows that have the same relay_xid. The mark replaces it with the sequence. Null before adoption.
    relay_order: 'bigint',
    // The event's number, given in commit order.
    relay_sequence: 'bigint',
    relay_claimed_at: 'timestamptz',
    relay_claimed_by: 'text',
    // No claim takes the row before this time.
    relay_held_until: 'timestamptz',
    relay_attempts: 'integer',
    relay_error: 'text',
    relay_parked_at: 'timestamptz',
    relay_discarded_at: 'timestamptz',
    // Set by a writer to delay the event.
    relay_deliver_at: 'timestamptz',
    // When the row began to wait, if that was after its creation.
    relay_due_at: 'timestamptz',
    // The transaction that made the row pending.
    relay_xid: 'bigint',
    // Its position in its aggregate's queue, while it is set aside.
    relay_queue_position: 'bigint',
    // Its first relay_order, once that has changed, and its position in commit order, once the log no longer says.
    relay_insert_order: 'bigint',
    relay_commit_position: 'bigint',
    ...(createdColumn === 'relay_created_at' && { relay_created_at: 'timestamptz' }),
    ...(publishedColumn === OWN_MARKER && { [OWN_MARKER]: 'timestamptz' }),
  };
}
