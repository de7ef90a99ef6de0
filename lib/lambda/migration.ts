import { stopCapture } from '../capture/lifecycle/switch-off.ts';
import { messageOf, OutboxError } from '../errors.ts';
import { wasDeployedTo } from '../operations/deployments.ts';
import { examineDestination } from '../operations/destination.ts';
import { findOutboxes, openOutbox } from '../store/open.ts';
import { isReplica } from '../store/replica.ts';
import { isPattern } from '../table/pattern.ts';
import type { Resource, Step } from './custom-resource.ts';
import { asOwner, withDatabase } from './database.ts';
import { reportHealth } from './metrics.ts';
import { migrateForDeployment } from './migrate-as-owner.ts';
import { applyRights } from './rights.ts';
import type { MigrationSettings as Settings } from './settings.ts';
import { tieOutbox, tieTenants } from './tie-to-stack.ts';

/** An answer to CloudFormation holds 4,096 bytes in all. */
const MAX_STATE_CHARACTERS = 900;

/** Earlier releases compute the same, and a different id would make a rollback delete the resource. */
const identify = ({ databaseHost, databasePort, databaseName, table, capture }: Settings): string =>
  `${databaseHost}:${databasePort}/${databaseName}/${table}/${capture ?? 'poll'}`;

const standingBy = ({ flags }: Settings): string =>
  `Standing by: the database is a read-only replica. Once it is promoted, run: outbox-relay resume ${flags}`;

/** Migrates a stack's outboxes and ties them to it. Deleting it removes a replication slot, and never a table. */
export const outboxResource: Resource<Settings> = {
  identify,

  async apply(settings, previous, step) {
    const waiting = await examineIfNew(settings, previous, step);
    // The rule, or the permission to see it, may be part of this very deployment.
    if (waiting && step.justStarted) return undefined;
    // A replica has the schema and the binding from its primary.
    if (settings.migrate && !(await asOwner(settings, isReplica))) {
      if (!(await migrateForDeployment(settings, step))) return undefined;
      await applyRights(settings, step, previous);
    }
    // With the relay's own credentials, which proves them before the first event depends on them.
    const held = await withDatabase(settings, {}, async (sql) => {
      const tie = isPattern(settings.table) ? tieTenants : tieOutbox;
      const reason = (await isReplica(sql)) ? standingBy(settings) : await tie(sql, settings, previous, step);
      // With no first reading, a new stack's alarm on silence would page someone before the relay's first tick.
      if (!previous) await reportHealth(sql, { ...settings, log: step.log });
      return reason;
    });
    const state = [held, waiting && `Waiting: ${waiting}`].filter(Boolean).join(' ') || 'Relaying';
    return { State: state.slice(0, MAX_STATE_CHARACTERS) };
  },

  async remove(settings, { owner, signal, log }) {
    if (!settings.capture) return;
    if (!settings.migrate) return log.warn('The replication slot is yours to drop, with "outbox-relay uninstall"', {});
    const outcome = await asOwner(settings, async (sql) =>
      stopCapture(await openOutbox(sql, settings.table), { owner, signal }),
    ).catch((error) => {
      const problem = `The replication slot of "${settings.table}" was not dropped: ${messageOf(error)}`;
      throw new OutboxError('SLOT_LEFT', problem, 'Run "outbox-relay uninstall" before it fills the disk.');
    });
    log.info('The stack has released the replication slot', { outcome });
  },
};

/** Comes before any change to the database. Resolves to why events will wait for the destination, if they will. */
async function examineIfNew(
  settings: Settings,
  previous: Settings | undefined,
  { log }: Step,
): Promise<string | undefined> {
  if (!previous) return examineDestination(settings);
  if (previous.to === settings.to && identify(previous) === identify(settings)) return undefined;
  return examineDestination(settings).catch(async (error) => {
    // A rollback arrives as an update to a former destination. If it failed, the stack could not be updated again.
    if (!(await isFormerDestination(settings).catch(() => false))) throw error;
    log.warn('The former destination cannot be checked, so events may stay pending', { reason: messageOf(error) });
    return messageOf(error);
  });
}

function isFormerDestination(settings: Settings): Promise<boolean> {
  return withDatabase(settings, {}, async (sql) => {
    const { outboxes } = await findOutboxes(sql, settings.table);
    for (const outbox of outboxes) if (await wasDeployedTo(outbox, settings.to)) return true;
    return false;
  });
}
