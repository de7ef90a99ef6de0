import * as z from 'zod';
import { printSwitchOn, type SwitchOnOptions, switchOn } from '../capture/lifecycle/switch-on.ts';
import { OutboxError } from '../errors.ts';
import { assertNoneFailed, forEachMatch, type TableResult } from '../install/matching.ts';
import { type MigrateResult, migrate } from '../install/migrate.ts';
import { printMigration } from '../install/print.ts';
import { migrateDown } from '../install/versions/downgrade.ts';
import { joinTableName } from '../postgres/catalogue.ts';
import type { Sql } from '../postgres/connect.ts';
import { explainDatabaseError } from '../postgres/explain.ts';
import { migrationChoices, settings } from '../settings.ts';
import { findRegistration } from '../store/registry.ts';
import { findCaptureNumber, findOutboxTable } from '../table/captured.ts';
import { isPattern } from '../table/pattern.ts';

export const migrateSettings = settings.pick({ table: true }).extend({
  ...migrationChoices,
  commitOrder: z.boolean().optional(),
  down: z.boolean().optional(),
  grantTo: z.string().optional(),
  role: z.string().min(1).optional(),
});

export interface MigrateOutboxOptions extends SwitchOnOptions {
  /** Read the table's inserts from the log, and leave the table as it is. @default as it is now, and polled at first */
  readonly capture?: 'log';
  /** Return the outbox to format version 2, for a rollback to release 0.2.0. @default false */
  readonly down?: boolean;
  /** Under a pattern, whether to adopt the tables that are not outboxes yet. One may be a backup. @default true */
  readonly adopt?: boolean;
  /** Under a pattern, the tables to migrate. @default all that match */
  readonly only?: ReadonlySet<string>;
}

type TableOutcome = MigrateResult['outcome'] | 'skipped';

export interface MigrateMatchingResult extends MigrateResult {
  readonly tables: readonly TableResult<TableOutcome>[];
}

/** Migrates every table that matches a pattern. A table that fails is listed, and stops no other. */
export async function migrateMatching(sql: Sql, options: MigrateOutboxOptions): Promise<MigrateMatchingResult> {
  const { capture, adopt = true, signal } = options;
  if (capture) throw cannotCapturePattern(options.table);
  const tables = await forEachMatch(sql, options, async (sql, table, oid): Promise<TableOutcome> => {
    if (options.only?.has(table) === false) return 'skipped';
    if (signal?.aborted) return 'unfinished';
    if ((await findCaptureNumber(sql, table)) !== undefined) throw cannotCapturePattern(options.table);
    const onProgress = (message: string): void => options.onProgress?.(`${table}: ${message}`);
    if ((!adopt || options.down) && !(await findRegistration(sql, oid))) return 'skipped';
    if (options.down) return (await migrateDown(sql, { ...options, table })).outcome;
    return (await migrate(sql, { ...options, table, onProgress, oneOfMany: true })).outcome;
  });
  const outcomes = ['unfinished', 'adopted', 'updated'] as const;
  return { outcome: outcomes.find((one) => tables.some(({ outcome }) => outcome === one)) ?? 'unchanged', tables };
}

function cannotCapturePattern(pattern: string): OutboxError {
  const problem = `Log capture cannot serve the pattern ${pattern}: each table would need a replication slot of its own.`;
  return new OutboxError('BAD_SETTING', problem, 'Poll the tables, or capture each one under its own name.');
}

/** Makes a table ready for the relay, by polling or by log capture. Safe to repeat and to race. */
export async function migrateOutbox(sql: Sql, options: MigrateOutboxOptions): Promise<MigrateResult> {
  if (isPattern(options.table)) {
    const result = await migrateMatching(sql, options);
    assertNoneFailed(result.tables);
    return result;
  }
  try {
    if (options.down) {
      const table = await findOutboxTable(sql, options.table);
      return await migrateDown(sql, { ...options, table: table ? joinTableName(table) : options.table });
    }
    return await ((await usesLog(sql, options)) ? switchOn(sql, options) : migrate(sql, options));
  } catch (error) {
    if (options.signal?.aborted) return { outcome: 'unfinished' };
    throw explainDatabaseError(error);
  }
}

/** The SQL that `migrateOutbox` would run. Finding it out writes nothing. */
export async function printOutboxMigration(sql: Sql, options: MigrateOutboxOptions): Promise<string> {
  if (isPattern(options.table)) {
    const problem = "--print takes one table, because each table's SQL depends on those that were migrated before it.";
    throw new OutboxError('BAD_SETTING', problem, 'Name one with --table.');
  }
  return (await usesLog(sql, options)) ? printSwitchOn(sql, options) : printMigration(sql, options);
}

async function usesLog(sql: Sql, { capture, table }: MigrateOutboxOptions): Promise<boolean> {
  return capture === 'log' || (await findCaptureNumber(sql, table)) !== undefined;
}
