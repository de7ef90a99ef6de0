import { setTimeout as sleep } from 'node:timers/promises';
import type { TransactionSql } from 'postgres';
import { codeOf, OutboxError } from '../../errors.ts';
import { LOCK_SPACE } from '../../postgres/advisory-locks.ts';
import { findTable } from '../../postgres/catalogue.ts';
import type { Queryable, Sql } from '../../postgres/connect.ts';
import { identifier, script } from '../../postgres/quote.ts';

const PATIENCE_MS = 5000;
const MIN_ATTEMPTS = 4;
const RETRY_MS = 150;
/** A lock that did not come in time, a cancelled statement, a deadlock. */
export const BUSY = ['55P03', '57014', '40P01'];

/** One round trip, so that a distant client keeps a lock no longer than a near one. */
export async function runAll(tx: Queryable, statements: readonly string[]): Promise<void> {
  if (statements.length > 0) await tx.unsafe(script(statements)).simple();
}

/** Migrations take turns, a transaction at a time: a session lock would not survive a pooler. */
export const TAKE_MIGRATION_LOCK = `do $$ begin perform pg_advisory_xact_lock(${LOCK_SPACE}, 0); end $$`;

export interface MigrationTarget {
  readonly table: string;
  /** A role to act as, which then owns what is created. @default the role that logged in */
  readonly role?: string;
}

/** The first statements of every migration's transaction. */
export function lockMigrations(role?: string): string[] {
  return [
    ...(role === undefined ? [] : [`set local role ${identifier(role)}`]),
    "set local lock_timeout = '5s'",
    // In a large catalogue, compiling a query would take far longer than running it.
    'set local jit = off',
    // A plan that was prepared while the catalogue was small must not scan it once it has grown.
    'set local enable_seqscan = off',
    'set local plan_cache_mode = force_generic_plan',
    TAKE_MIGRATION_LOCK,
  ];
}

/** Every writer queues behind a statement that waits for the table, so it gives up early and is tried again. */
export function lockBriefly(relation: string): string[] {
  return [
    `-- This lock blocks no writer, and a wait of over a second for it makes autovacuum give way.
set local lock_timeout = '2s'`,
    `lock table ${relation} in share update exclusive mode`,
    `-- Writers queue behind this one. lock_timeout would count each partition's wait afresh.
set local statement_timeout = '50ms'`,
    `lock table ${relation} in access exclusive mode`,
    'set local statement_timeout to default',
    "set local lock_timeout = '20ms'",
  ];
}

/** Repeats `attempt` for some seconds while it meets a lock, letting writers catch up in between. */
export async function retryWhileBusy<T>(
  attempt: () => Promise<T>,
  giveUp: (cause: unknown) => Promise<OutboxError>,
  { sqlStateOf = codeOf, patienceMs = PATIENCE_MS } = {},
): Promise<T> {
  const deadline = performance.now() + patienceMs;
  for (let attempts = 1; ; attempts += 1) {
    try {
      return await attempt();
    } catch (error) {
      if (!BUSY.includes(sqlStateOf(error) ?? '')) throw error;
      if (attempts >= MIN_ATTEMPTS && performance.now() > deadline) throw await giveUp(error);
      await sleep(RETRY_MS);
    }
  }
}

/** Runs `first` and then `work` in a transaction, which is tried again while the table is busy. */
export function inTransaction<T>(
  sql: Sql,
  table: string,
  first: readonly string[],
  work: (tx: TransactionSql) => Promise<T>,
): Promise<T> {
  return retryWhileBusy(
    // At a stricter level, the snapshot would be from before the wait and miss the previous turn's work.
    () => sql.begin('isolation level read committed', (tx) => runAll(tx, first).then(() => work(tx))) as Promise<T>,
    async (cause) => tableBusy(table, await oldestUser(sql, table), cause),
  );
}

/** Runs a transaction while no other migration does. */
export function withMigrationLock<T>(
  sql: Sql,
  { table, role }: MigrationTarget,
  work: (tx: TransactionSql) => Promise<T>,
): Promise<T> {
  return inTransaction(sql, table, lockMigrations(role), work);
}

export function tableBusy(table: string, pid: number | undefined, cause?: unknown): OutboxError {
  return new OutboxError(
    'TABLE_BUSY',
    `Gave up waiting to change "${table}": ${pid ? `the transaction of backend ${pid}` : 'another transaction'} is in the way.`,
    'Run the command again once it has ended; the work carries on from here.',
    { cause },
  );
}

async function oldestUser(sql: Sql, table: string): Promise<number | undefined> {
  const [user] = await sql<{ pid: number }[]>`
    select pid from pg_locks join pg_stat_activity using (pid)
    where relation = ${(await findTable(sql, table))?.oid ?? 0} and datname = current_database() and granted
    order by xact_start limit 1`;
  return user?.pid;
}
