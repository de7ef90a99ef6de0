import { stopCapture, uninstallCapture } from '../capture/lifecycle/switch-off.ts';
import { OutboxError } from '../errors.ts';
import { forEachMatch, type TableResult } from '../install/matching.ts';
import { type UninstallOptions, type UninstallResult, uninstall } from '../install/uninstall.ts';
import type { Sql } from '../postgres/connect.ts';
import { explainDatabaseError } from '../postgres/explain.ts';
import { openOutbox } from '../store/open.ts';
import { findCaptureNumber } from '../table/captured.ts';

/** Uninstalls every outbox that matches a pattern. A table that fails is listed, and stops no other. */
export function uninstallMatching(
  sql: Sql,
  options: UninstallOptions,
): Promise<TableResult<UninstallResult['outcome']>[]> {
  return forEachMatch(sql, options, async (sql, table) => (await uninstallOutbox(sql, { ...options, table })).outcome);
}

/** Removes what `migrateOutbox` added. The service's table stays. */
export async function uninstallOutbox(sql: Sql, options: UninstallOptions): Promise<UninstallResult> {
  const number = await findCaptureNumber(sql, options.table).catch((error) =>
    Promise.reject(explainDatabaseError(error)),
  );
  if (number === undefined) return uninstall(sql, options);
  await uninstallCapture(await openOutbox(sql, options.table), number);
  return { outcome: 'uninstalled' };
}

/** Drops only the slot and the publication. `migrateOutbox` resumes the capture, and sends nothing twice. */
export async function suspendCapture(sql: Sql, table: string): Promise<void> {
  if ((await stopCapture(await openOutbox(sql, table))) === 'stopped') return;
  throw new OutboxError('NOT_CAPTURED', 'This outbox is polled, so it has no slot to drop.', 'Check --table.');
}
