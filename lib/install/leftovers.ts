import type { Queryable, Sql } from '../postgres/connect.ts';
import { sqlFile } from '../postgres/sql-file.ts';
import { hasRegistry } from '../store/registry.ts';
import { type MigrationTarget, runAll, withMigrationLock } from './apply/locks.ts';
import { INDEXED_NUMBERS } from './plan/identity.ts';
import { type Installed, readInstalled } from './plan/installed.ts';

const droppedOutboxes = sqlFile<'indexedNumbers'>(import.meta.url, 'dropped.sql');

/** Outboxes to a transaction. Each dropped object takes a place in the lock table. */
const BATCH = 100;

/** Removes what an outbox has in the relay's schema. CASCADE reaches only triggers and defaults that use these. */
export function forgetOutbox(number: number, { routines, relations }: Installed): string[] {
  return [
    ...routines.map(({ signature }) => `drop function ${signature} cascade`),
    ...relations.map(({ name, kind }) => `drop ${kind} ${name} cascade`),
    `delete from outbox_relay.outboxes where number = ${number}`,
    // A registry of an earlier version has no log.
    `do $$ begin delete from outbox_relay.commits where outbox = ${number};
exception when undefined_table or insufficient_privilege then null; end $$`,
  ];
}

/** Removes what is left of outboxes whose tables were dropped, and counts them. It reads a row for every outbox. */
export async function forgetDropped(tx: Queryable, limit?: number): Promise<number> {
  if (!(await hasRegistry(tx))) return 0;
  const dropped = await tx.unsafe<{ number: number }[]>(droppedOutboxes({ indexedNumbers: INDEXED_NUMBERS }));
  for (const { number } of dropped.slice(0, limit))
    await runAll(tx, forgetOutbox(number, await readInstalled(tx, 0, number)));
  return dropped.length;
}

export async function removeLeftovers(sql: Sql, options: MigrationTarget): Promise<void> {
  if ((await withMigrationLock(sql, options, (tx) => forgetDropped(tx, BATCH))) > BATCH)
    await removeLeftovers(sql, options);
}
