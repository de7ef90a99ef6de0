import type * as z from 'zod';
import { stopCapture } from '../capture/lifecycle/switch-off.ts';
import { readCaptureStatus } from '../capture/status.ts';
import { openDestination } from '../destinations/open.ts';
import { codeOf, messageOf, OutboxError } from '../errors.ts';
import { followUpdate, holdForCutover } from '../operations/cutover.ts';
import { migrateOutbox } from '../operations/migrate.ts';
import { readBinding } from '../store/binding.ts';
import { parseMapping } from '../store/mapping.ts';
import { type Outbox, openOutbox } from '../store/outbox.ts';
import { withDeadline } from '../waiting.ts';
import type { Resource, Step } from './custom-resource.ts';
import { withDatabase } from './database.ts';
import { reportHealth } from './health.ts';
import { readSecret } from './secret.ts';
import type { DatabaseSettings, migrationSettings } from './settings.ts';

type Settings = z.output<typeof migrationSettings>;

const CHECK_TIMEOUT_MS = 15_000;
const UNHURRIED = { timeoutSeconds: 0 };

/** Migrates an outbox and ties it to the stack. Deleting it removes a replication slot, and never a table. */
export const outboxResource: Resource<Settings> = {
  identify: ({ databaseHost, databasePort, databaseName, table, capture = 'poll' }) =>
    `${databaseHost}:${databasePort}/${databaseName}/${table}/${capture}`,

  async apply(settings, previous, step) {
    if (!previous) await checkDestination(settings);
    if (settings.migrate && !(await migrateTable(settings, step))) return undefined;

    // With the relay's own credentials, which proves them before the first event depends on them.
    const held = await withDatabase(settings, {}, async (sql) => {
      const outbox = await openOutbox(sql, settings.table);
      if (!settings.capture && (await readCaptureStatus(outbox))) throw stillCaptured(settings.table);
      if (previous) return update(outbox, previous, settings);
      // With no first reading, a new stack's alarm on silence would page someone before the relay's first tick.
      await reportHealth(sql, { ...settings, log: step.log }, AbortSignal.abort());
      return holdForCutover(outbox, settings);
    });
    return { State: held ? `${held} To start it: outbox-relay resume ${settings.flags}` : 'Relaying' };
  },

  async remove(settings, { owner, signal, log }) {
    if (!settings.capture) return;
    if (!settings.migrate) return log.warn('The replication slot is yours to drop, with "outbox-relay uninstall"', {});
    const outcome = await withDatabase(asOwner(settings), UNHURRIED, async (sql) =>
      stopCapture(await openOutbox(sql, settings.table), { owner, signal }),
    ).catch((error) => {
      const problem = `The replication slot of "${settings.table}" was not dropped: ${messageOf(error)}`;
      throw new OutboxError('SLOT_LEFT', problem, 'Run "outbox-relay uninstall" before it fills the disk.');
    });
    log.info('The stack has let go of the replication slot', { outcome });
  },
};

/** Only a destination that is new to the outbox is checked, so that rolling back from a failed check cannot fail too. */
async function update(outbox: Outbox, previous: Settings, settings: Settings): Promise<string | undefined> {
  const bound = await readBinding(outbox);
  if (settings.to !== previous.to && settings.to !== bound?.to) await checkDestination(settings);
  return followUpdate(outbox, previous, settings);
}

/** Such a stack would have no alarm on the slot, and would drop it if it had made it. */
function stillCaptured(table: string): OutboxError {
  return new OutboxError(
    'BAD_SETTING',
    `The table "${table}" is read from the log, and this stack is set to poll it.`,
    'Set capture to "log", or first run "outbox-relay uninstall".',
  );
}

/** A stack whose relay could never publish should fail now, with the reason, and before it changes the database. */
async function checkDestination(settings: Settings): Promise<void> {
  const destination = await openDestination(settings);
  try {
    await withDeadline(CHECK_TIMEOUT_MS, (signal) => destination.check(signal));
  } catch (error) {
    if (error instanceof OutboxError) throw error;
    throw new OutboxError(
      'DESTINATION_UNREACHABLE',
      `${settings.to} cannot be reached: ${messageOf(error)}`,
      'Check that the subnets have a NAT gateway, or a VPC endpoint for this service.',
    );
  } finally {
    destination.close();
  }
}

function asOwner(settings: Settings): DatabaseSettings {
  return { ...settings, databaseSecret: settings.migrationSecret ?? settings.databaseSecret };
}

async function relayUser({ databaseSecret, databaseIamUser }: Settings): Promise<string | undefined> {
  // Alternating rotation logs in as USER_clone half of the time, which inherits from USER.
  return databaseSecret ? (await readSecret(databaseSecret)).username.replace(/_clone$/, '') : databaseIamUser;
}

/** Resolves to false if there is more to do. */
async function migrateTable(settings: Settings, { owner, signal, log }: Step): Promise<boolean> {
  const { table, existing, capture, commitOrder } = settings;
  const mapping = settings.mapping === undefined ? undefined : parseMapping(JSON.parse(settings.mapping));
  const grantTo = settings.migrationSecret ? await relayUser(settings) : undefined;
  const onProgress = (message: string): void => log.info(message, { table });
  try {
    const { outcome } = await withDatabase(asOwner(settings), UNHURRIED, (sql) =>
      migrateOutbox(sql, {
        table,
        mapping,
        existing,
        capture,
        commitOrder,
        grantTo,
        owner: capture && owner,
        signal,
        onProgress,
      }),
    );
    log.info('The migration has returned', { table, outcome });
    return outcome !== 'unfinished';
  } catch (error) {
    if (codeOf(error) !== 'TABLE_BUSY' && !signal.aborted) throw error;
    log.warn('The migration was interrupted, and will carry on', { table, reason: messageOf(error) });
    return false;
  }
}
