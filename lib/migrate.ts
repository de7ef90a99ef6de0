import { type MigrateOutboxOptions, migrateOutbox, migrateSettings } from './operations/migrate.ts';
import { parseSettings } from './settings.ts';
import type { Sql } from './store/connect.ts';
import type { MigrateResult } from './store/migrations/migrate.ts';
import { usingPool } from './store/pool.ts';

export type MigrateOptions = Partial<Omit<MigrateOutboxOptions, 'owner'>>;

/** Does what the subcommand does. `database` is a `postgres://` URL, or a pool that stays the caller's to close. */
export async function migrate(database: string | Sql, options: MigrateOptions = {}): Promise<MigrateResult> {
  const checked = { ...options, ...parseSettings(migrateSettings, options) };
  return usingPool(database, (sql) => migrateOutbox(sql, checked), { timeoutSeconds: 0 });
}
