import type { PostgresError, TransactionSql } from 'postgres';
import { codeOf, OutboxError } from '../errors.ts';
import { findTable, type Table } from '../postgres/catalogue.ts';
import type { Queryable, Sql } from '../postgres/connect.ts';
import { explainDatabaseError } from '../postgres/explain.ts';
import { identifier } from '../postgres/quote.ts';
import { outboxMissing, type Registration } from '../store/registry.ts';
import { Layout } from '../table/layout.ts';
import { markersOf, OWN_MARKER } from '../table/mapping.ts';
import { OPTIONAL_COLUMNS, relayColumns } from '../table/relay-columns.ts';
import { lockBriefly, type MigrationTarget, runAll, withMigrationLock } from './apply/locks.ts';
import { forgetDropped, forgetOutbox } from './leftovers.ts';
import { dropStatements } from './plan/change.ts';
import { identify } from './plan/identity.ts';
import { dropIndex } from './plan/index-changes.ts';
import { readInstalled } from './plan/installed.ts';
import { SHARED_OBJECTS } from './schema/shared.ts';
import { resetIdentity } from './triggers/changes.ts';
import { dropTrigger } from './triggers/triggers.ts';
import { DROP_RETIRED } from './versions/upgrade.ts';

const DEPENDED_ON = '2BP01';
const NOT_PERMITTED = '42501';

export interface UninstallOptions extends MigrationTarget {
  /** Go ahead although rows are pending, where the table's own marker will still say so. @default false */
  readonly keepPending?: boolean;
}

export interface UninstallResult {
  readonly outcome: 'uninstalled' | 'not installed';
}

/** Removes what `migrate` added, in one short transaction. The table and its rows stay, whoever made it. */
export async function uninstall(sql: Sql, options: UninstallOptions): Promise<UninstallResult> {
  try {
    const removed = await withMigrationLock(sql, options, (tx) => removeOutbox(tx, options));
    return { outcome: removed ? 'uninstalled' : 'not installed' };
  } catch (error) {
    if (codeOf(error) !== DEPENDED_ON) throw explainDatabaseError(error);
    const problem = `The relay's columns are in use: ${(error as PostgresError).detail?.replaceAll('\n', '; ')}.`;
    throw new OutboxError('UNSAFE_TABLE', problem, 'Drop that, or make it again without them. Nothing was changed.');
  }
}

/** As `uninstall`, in the caller's turn. False if there was nothing to remove. */
export async function removeOutbox(tx: TransactionSql, options: UninstallOptions): Promise<boolean> {
  const dropped = await forgetDropped(tx);
  const table = await findTable(tx, options.table);
  if (!table && dropped === 0) throw await outboxMissing(tx, options.table);
  const { registration } = await identify(tx, table?.oid);
  if (table && registration) await strip(tx, table, registration, options);
  else if (dropped === 0) return false;
  await dropEmptyRegistry(tx);
  return true;
}

async function strip(
  tx: TransactionSql,
  table: Table & { oid: number },
  { number, mapping, version, keptColumns }: Registration,
  options: UninstallOptions,
): Promise<void> {
  const layout = new Layout(number, table, mapping);
  const installed = await readInstalled(tx, table.oid, number);
  const { triggers } = installed;
  const ours = [...Object.keys(relayColumns(layout)), ...OPTIONAL_COLUMNS];
  const columns = table.columns.filter(({ name }) => ours.includes(name) && !keptColumns.includes(name));
  // One statement visits each partition once.
  const drops = columns.map(({ name }) => `drop column ${name}`);

  await runAll(tx, ['set local row_security = off']);
  // Once so as to refuse without disturbing writers, and again when no more rows can come.
  if (version > 0) await assertNothingLost(tx, layout, options);
  await runAll(tx, [...lockBriefly(layout.relation), "set local statement_timeout = '400ms'"]);
  if (version > 0) await assertNothingLost(tx, layout, options);
  await runAll(tx, [
    'set local statement_timeout to default',
    ...resetIdentity(layout.relation, triggers),
    ...triggers.map(({ name }) => dropTrigger(layout.relation, identifier(name))),
    ...installed.indexes.filter(({ attached }) => !attached).map(dropIndex),
    ...(drops.length > 0 ? [`alter table ${layout.relation} ${drops.join(', ')}`] : []),
    ...forgetOutbox(number, installed),
  ]);
}

async function assertNothingLost(tx: Queryable, layout: Layout, { keepPending }: UninstallOptions): Promise<void> {
  const t = layout.row('t');
  const [{ waiting, delayed }] = await tx.unsafe<[{ waiting: boolean; delayed: boolean }]>(`select
    exists (select from ${layout.relation} t where ${t.queued}) as waiting,
    exists (select from ${layout.relation} t where ${t.delayed}) as delayed`);
  // Only the relay's columns know that such a row is pending, or when it is due.
  const forgotten = markersOf(layout.mapping)[0]?.column === OWN_MARKER || (delayed && !layout.mapping.deliverAt);
  if (!(waiting || delayed) || (keepPending && !forgotten)) return;
  throw new OutboxError(
    'UNPUBLISHED_EVENTS',
    `${layout.relation} holds unpublished events. Nothing was changed.`,
    `See them with "outbox-relay list". Let the relay publish them, or discard them.${forgotten ? '' : ' If another relay takes over, add --keep-pending.'}`,
  );
}

/** The schema goes with the last outbox, unless something else lives in it. */
async function dropEmptyRegistry(tx: TransactionSql): Promise<void> {
  if ((await tx`select from outbox_relay.outboxes limit 1`).count > 0) return;
  const drops = [DROP_RETIRED, ...dropStatements(SHARED_OBJECTS)];
  await tx
    .savepoint((attempt) => runAll(attempt, [...drops, 'drop schema outbox_relay']))
    .catch((error) => {
      if (![DEPENDED_ON, NOT_PERMITTED].includes(codeOf(error) ?? '')) throw error;
    });
}
