import { codeOf, messageOf, OutboxError } from '../errors.ts';
import { assertNoneFailed } from '../install/matching.ts';
import { type MigrateOutboxOptions, migrateMatching, migrateOutbox } from '../operations/migrate.ts';
import type { Sql } from '../postgres/connect.ts';
import { findOutboxes } from '../store/open.ts';
import { parseMapping } from '../table/mapping.ts';
import { isPattern } from '../table/pattern.ts';
import type { Step } from './custom-resource.ts';
import { asOwner, baseUserOf, ownerLogin, roleToAssume } from './database.ts';
import type { Invocation } from './invocation.ts';
import { applyRights } from './rights.ts';
import type { MigrationSettings, OwnerSettings } from './settings.ts';

async function optionsOf(settings: MigrationSettings, { signal, log }: Invocation): Promise<MigrateOutboxOptions> {
  const { table, existing, capture, commitOrder, adoptMatches: adopt } = settings;
  return {
    ...{ table, existing, capture, commitOrder, adopt, signal },
    mapping: settings.mapping === undefined ? undefined : parseMapping(JSON.parse(settings.mapping)),
    role: await roleToAssume(ownerLogin(settings)),
    grantTo: settings.migrationSecret ? await baseUserOf(settings) : undefined,
    onProgress: (message) => log.info(message, { table }),
  };
}

/** Resolves to false if there is more to do. */
export async function migrateForDeployment(settings: MigrationSettings, step: Step): Promise<boolean> {
  const { table, capture } = settings;
  const options = { ...(await optionsOf(settings, step)), owner: capture && step.owner };
  try {
    const { outcome } = await asOwner(settings, (sql) =>
      isPattern(table) ? migrateTenants(sql, options, step) : migrateOutbox(sql, options),
    );
    step.log.info('The migration has returned', { table, outcome });
    return outcome !== 'unfinished';
  } catch (error) {
    if (codeOf(error) !== 'TABLE_BUSY' && !step.signal.aborted) throw error;
    step.log.warn('The migration was interrupted, and will carry on', { table, reason: messageOf(error) });
    return false;
  }
}

/** Does `migrate --down` from inside the VPC. It fails if any table does, and is safe to repeat. */
export async function migrateDownAsOwner(
  settings: OwnerSettings,
  { signal, log }: Invocation,
): Promise<{ outcome: string }> {
  const { table } = settings;
  const role = await roleToAssume(ownerLogin(settings));
  const { outcome } = await asOwner(settings, (sql) => migrateOutbox(sql, { table, down: true, role, signal }));
  if (outcome === 'unfinished') {
    throw new OutboxError('INTERRUPTED', 'Stopped before the end.', 'Invoke the function again to carry on from here.');
  }
  log.info('The format is that of 0.2.0, which must be deployed next', { table, outcome });
  return { outcome };
}

/** A tenant that fails is logged, and the schedule tries it again. If all fail, the fault is likely the stack's. */
async function migrateTenants(
  sql: Sql,
  options: MigrateOutboxOptions,
  { log }: Invocation,
): Promise<{ outcome: string }> {
  const { outcome, tables } = await migrateMatching(sql, options);
  const tried = tables.filter((table) => table.outcome !== 'skipped');
  for (const { table, outcome, error } of tried) {
    if (outcome === 'failed') log.error('A table could not be migrated', { table, reason: messageOf(error) });
    if (outcome === 'adopted') log.info('A table was adopted', { table });
  }
  if (tried.every((table) => table.outcome === 'failed')) assertNoneFailed(tried);
  return { outcome };
}

/**
 * Runs on a schedule under a pattern. It removes what dropped tenants left, upgrades outboxes that a deployment could
 * not, and adopts new matches if the stack says so. It does not touch an outbox that is being served.
 */
export async function maintainTenants(
  settings: MigrationSettings,
  invocation: Invocation,
): Promise<{ outcome: string }> {
  const options = await optionsOf(settings, invocation);
  const result = await asOwner(settings, async (sql) => {
    const { unmigrated } = await findOutboxes(sql, settings.table);
    return migrateTenants(sql, { ...options, only: new Set(unmigrated.map(({ table }) => table)) }, invocation);
  });
  if (result.outcome !== 'unchanged') await applyRights(settings, invocation);
  return result;
}
