import { OutboxError } from '../../errors.ts';
import { lockOutbox } from '../../postgres/advisory-locks.ts';
import type { Sql } from '../../postgres/connect.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { SCHEMA_VERSION } from '../../store/registry.ts';
import { keepCommitOrder } from '../../table/commit-order.ts';
import { BELOW_CLOCK, CLOCK, LOG_TRIGGER, NEXT_ORDER } from '../../table/relay-columns.ts';
import { lockBriefly, runAll, withMigrationLock } from '../apply/locks.ts';
import { LongRunning } from '../apply/long-running.ts';
import type { MigrateOptions, MigrateResult } from '../migrate.ts';
import { updateRegistration } from '../plan/changes.ts';
import { readSchemaState, type SchemaState } from '../plan/state.ts';
import { triggerChanges } from '../triggers/changes.ts';
import { defineTrigger, NEW_EVENT_TRIGGER } from '../triggers/triggers.ts';
import { EARLIER_COUNTER, ORDER_TRIGGER } from './upgrade.ts';

const orderAtCommit = sqlFile<string>(import.meta.url, 'order-at-commit.sql');
const writeOrder = sqlFile<string>(import.meta.url, 'write-order.sql');
const worklists = sqlFile(import.meta.url, 'worklists.sql');

/** Returns an outbox to format version 2 in one transaction, so that the migrate and the relay of 0.2.0 can follow. */
export function migrateDown(sql: Sql, options: MigrateOptions): Promise<MigrateResult> {
  return new LongRunning(sql, options).run(({ untimed }) =>
    withMigrationLock(untimed, options, async (tx) => {
      const state = await readSchemaState(tx, { table: options.table });
      if (!state.registration?.version) {
        const problem = `The table "${options.table}" has not been set up for the relay, so there is nothing to roll back.`;
        throw new OutboxError('NOT_MIGRATED', problem, 'Check --table.');
      }
      if (state.registration.version < SCHEMA_VERSION) return { outcome: 'unchanged' };
      await runAll(tx, statementsOf(state));
      return { outcome: 'updated' };
    }),
  );
}

/** The new columns stay, because the service's ORM may name them. */
function statementsOf(state: SchemaState): string[] {
  const { layout, commitOrder } = state;
  const { relation, number } = layout;
  const t = layout.row('t');
  const order = {
    table: relation,
    queued: t.queued,
    sendOrder: layout.sendOrder,
    keepCommitOrder: keepCommitOrder(layout),
    belowClock: BELOW_CLOCK,
    clock: CLOCK,
  };
  const create = `create constraint trigger ${ORDER_TRIGGER} after insert on ${relation} deferrable initially deferred for each row`;
  const bridge = defineTrigger(layout, ORDER_TRIGGER, orderAtCommit, { nextOrder: NEXT_ORDER }, create);
  const triggers = [
    ...triggerChanges(state, LOG_TRIGGER),
    ...triggerChanges(state, NEW_EVENT_TRIGGER),
    ...triggerChanges(state, ORDER_TRIGGER, commitOrder && layout.mapping.aggregateId ? bridge : undefined),
  ];
  return [
    worklists(),
    `select ${lockOutbox(number)}`,
    'set local row_security = off',
    // A row that another transaction updated would be missed, and lose its place.
    `select count(*) from (select from ${relation} t where ${t.queued} for no key update) locked`,
    // The backlog is written while writers go on, and only what they add meanwhile under the lock.
    writeOrder({ ...order, only: 'true' }),
    ...lockBriefly(relation),
    writeOrder({ ...order, only: 't.relay_xid is not null' }),
    `update ${relation} t set relay_xid = null where ${t.delayed}`,
    `update ${relation} t set relay_held_until = t.relay_deliver_at, relay_deliver_at = null
    where ${t.pending} and t.relay_discarded_at is not null and t.relay_deliver_at is not null`,
    'set constraints all immediate',
    ...triggers.flatMap(({ statements }) => statements),
    `alter table ${relation} alter column relay_xid drop default`,
    `drop sequence if exists ${layout.object(EARLIER_COUNTER)}`,
    `alter sequence ${layout.counter} rename to ${EARLIER_COUNTER}_${number}`,
    `delete from outbox_relay.commits where outbox = ${number}`,
    updateRegistration(state, "version = 2, owners = '{}'"),
    `select outbox_relay.announce_change(${number})`,
  ];
}
