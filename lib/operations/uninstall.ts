import { uninstallCapture } from '../capture/lifecycle/switch-off.ts';
import { findCaptureNumber } from '../store/captured.ts';
import type { Sql } from '../store/connect.ts';
import { explainDatabaseError } from '../store/explain.ts';
import { type UninstallOptions, type UninstallResult, uninstall } from '../store/migrations/uninstall.ts';
import { openOutbox } from '../store/outbox.ts';

/** Removes what `migrateOutbox` added. The service's table stays. */
export async function uninstallOutbox(sql: Sql, options: UninstallOptions): Promise<UninstallResult> {
  const number = await findCaptureNumber(sql, options.table).catch((error) =>
    Promise.reject(explainDatabaseError(error)),
  );
  if (number === undefined) return uninstall(sql, options);
  await uninstallCapture(await openOutbox(sql, options.table), number);
  return { outcome: 'uninstalled' };
}
