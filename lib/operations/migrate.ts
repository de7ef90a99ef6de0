import * as z from 'zod';
import { printSwitchOn, type SwitchOnOptions, switchOn } from '../capture/lifecycle/switch-on.ts';
import { migrationChoices, settings } from '../settings.ts';
import { findCaptureNumber } from '../store/captured.ts';
import type { Sql } from '../store/connect.ts';
import { explainDatabaseError } from '../store/explain.ts';
import { type MigrateResult, migrate } from '../store/migrations/migrate.ts';
import { printMigration } from '../store/migrations/print.ts';

export const migrateSettings = settings.pick({ table: true }).extend({
  ...migrationChoices,
  commitOrder: z.boolean().optional(),
  grantTo: z.string().optional(),
});

export interface MigrateOutboxOptions extends SwitchOnOptions {
  /** Read the table's inserts from the log, and leave the table as it is. @default as it is now, and polled at first */
  readonly capture?: 'log';
}

/** Makes a table ready for the relay, by polling or by log capture. Safe to repeat and to race. */
export async function migrateOutbox(sql: Sql, options: MigrateOutboxOptions): Promise<MigrateResult> {
  try {
    return await ((await usesLog(sql, options)) ? switchOn(sql, options) : migrate(sql, options));
  } catch (error) {
    if (options.signal?.aborted) return { outcome: 'unfinished' };
    throw explainDatabaseError(error);
  }
}

/** The SQL that `migrateOutbox` would run. Finding it out writes nothing. */
export async function printOutboxMigration(sql: Sql, options: MigrateOutboxOptions): Promise<string> {
  return (await usesLog(sql, options)) ? printSwitchOn(sql, options) : printMigration(sql, options);
}

async function usesLog(sql: Sql, { capture, table }: MigrateOutboxOptions): Promise<boolean> {
  return capture === 'log' || (await findCaptureNumber(sql, table)) !== undefined;
}
