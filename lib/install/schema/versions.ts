import { signatureOf } from '../../postgres/catalogue.ts';
import { functionExists, relationExists, type SchemaObject } from '../../postgres/schema-objects.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { ORDER_TRIGGER } from '../../table/indexes.ts';
import type { Layout } from '../../table/layout.ts';
import { OWN_MARKER } from '../../table/mapping.ts';

/**
 * What one version of the schema adds. It may take nothing away, because a stack that rolls back runs the release
 * before on it. Indexes, functions and triggers hold no data, so they have no history: `migrate` makes them match.
 */
export interface Migration {
  /** What it adds to the relay's own schema, once for each database. */
  readonly registry: SchemaObject;
  /** Added to each outbox table, by name and type. Each is nullable, so adding it rewrites nothing. */
  readonly columns: (layout: Layout) => Record<string, string>;
}

/** Columns that a service's own relay may have made before, and that this one shares. */
export const LEASE_COLUMNS = ['relay_claimed_at', 'relay_claimed_by'];

/** In the relay's own schema, for all outboxes. */
export const SHARED_FUNCTIONS = ['set_local', 'signature_of', 'keeps_commit_order'];

const schema = 'outbox_relay';
const secondRegistry = sqlFile<'signature' | 'trigger'>(import.meta.url, 'version-2.sql');

const FIRST: Migration = {
  registry: {
    purpose: "create the relay's own schema",
    exists: relationExists({ schema, name: 'outboxes' }),
    create: sqlFile(import.meta.url, 'version-1.sql')(),
    drop: 'drop table if exists outbox_relay.worklists, outbox_relay.heartbeats, outbox_relay.outboxes, outbox_relay.migrations',
  },
  columns: (layout) => ({
    relay_order: 'bigint',
    relay_sequence: 'bigint',
    relay_claimed_at: 'timestamptz',
    relay_claimed_by: 'text',
    // The end of a lease, or of the wait before a retry.
    relay_held_until: 'timestamptz',
    relay_attempts: 'integer',
    relay_error: 'text',
    relay_parked_at: 'timestamptz',
    relay_discarded_at: 'timestamptz',
    // Set by a writer to delay the event; moved to relay_due_at once that time has come.
    relay_deliver_at: 'timestamptz',
    relay_due_at: 'timestamptz',
    ...(layout.createdColumn === 'relay_created_at' && { relay_created_at: 'timestamptz' }),
    ...(layout.publishedColumn === OWN_MARKER && { [OWN_MARKER]: 'timestamptz' }),
  }),
};

const SECOND: Migration = {
  registry: {
    purpose: "bring the relay's own schema to version 2",
    exists: [
      relationExists({ schema, name: 'order_faults' }),
      relationExists({ schema, name: 'repairs' }),
      relationExists({ schema, name: 'outboxes' }, 'unsubscribed_at'),
      relationExists({ schema, name: 'heartbeats' }, 'revision'),
      ...SHARED_FUNCTIONS.map((name) => functionExists({ schema, name })),
    ].join('\nand '),
    create: secondRegistry({ signature: signatureOf('relation'), trigger: ORDER_TRIGGER }),
    drop: `drop table if exists outbox_relay.order_faults, outbox_relay.repairs;
drop function if exists ${SHARED_FUNCTIONS.map((name) => `${schema}.${name}`).join(', ')}`,
  },
  columns: () => ({}),
};

/** Forward only: add to the end, and never edit one that has been released. */
export const MIGRATIONS: readonly Migration[] = [FIRST, SECOND];

export function relayColumns(layout: Layout, migrations = MIGRATIONS): Record<string, string> {
  return Object.assign({}, ...migrations.map(({ columns }) => columns(layout)));
}
