import type { MigrateResult } from './install/migrate.ts';
import { type MigrateOutboxOptions, migrateOutbox, migrateSettings } from './operations/migrate.ts';
import type { Sql } from './postgres/connect.ts';
import { usingPool } from './postgres/pool.ts';
import { parseSettings } from './settings.ts';

export type MigrateOptions = Partial<Omit<MigrateOutboxOptions, 'owner' | 'only' | 'newTable' | 'additions'>>;

/** Does what the subcommand does. `database` is a `postgres://` URL, or a pool that stays the caller's to close. */
export async function migrate(database: string | Sql, options: MigrateOptions = {}): Promise<MigrateResult> {
  const checked = { ...options, ...parseSettings(migrateSettings, options) };
  return usingPool(database, (sql) => migrateOutbox(sql, checked), { timeoutSeconds: 0 });
}
