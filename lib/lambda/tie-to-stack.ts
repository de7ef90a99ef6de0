import { readCaptureStatus } from '../capture/status.ts';
import { messageOf, OutboxError } from '../errors.ts';
import { followUpdate, holdForCutover } from '../operations/cutover.ts';
import { noteDeployedTo, wasDeployedTo } from '../operations/deployments.ts';
import { joinTableName } from '../postgres/catalogue.ts';
import type { Sql } from '../postgres/connect.ts';
import { assertSourceIsFit, bindingFor, readBinding, sameBinding } from '../store/binding.ts';
import { findOutboxes, openOutbox } from '../store/open.ts';
import type { Outbox } from '../store/outbox.ts';
import type { Step } from './custom-resource.ts';
import type { MigrationSettings as Settings } from './settings.ts';

/** Ties the outbox to the stack, before the stack's relay runs. Resolves to why it is paused, if it is. */
async function tieToStack(outbox: Outbox, settings: Settings, previous?: Settings): Promise<string | undefined> {
  const wanted = { ...settings, ...(await bindingFor(outbox, settings)) };
  const former = previous && (await bindingFor(outbox, previous));
  const bound = await readBinding(outbox);
  const changesSource = !bound || (former && sameBinding(bound, former) && bound.source !== wanted.source);
  // A rollback must be able to return to a source from before the rules on sources, so those deployed are recorded too.
  const sourceRecord = `source:${wanted.source}`;
  if (changesSource && !(await wasDeployedTo(outbox, sourceRecord))) await assertSourceIsFit(outbox, wanted.source);
  if (changesSource || bound?.source === wanted.source) await noteDeployedTo(outbox, sourceRecord);
  await noteDeployedTo(outbox, settings.to);

  const paused = await (former ? followUpdate(outbox, former, wanted) : holdForCutover(outbox, wanted));
  return paused && `${paused} To start it: outbox-relay resume ${settings.flags}`;
}

export async function tieOutbox(sql: Sql, settings: Settings, previous?: Settings): Promise<string | undefined> {
  const outbox = await openOutbox(sql, settings.table);
  if (settings.capture || !(await readCaptureStatus(outbox))) return tieToStack(outbox, settings, previous);
  // Such a stack would have no alarm on the slot, and would drop it if it had made it.
  throw new OutboxError(
    'BAD_SETTING',
    `The table "${settings.table}" is read from the WAL, and this stack is set to poll it.`,
    'Set capture to "log", or first run "outbox-relay uninstall".',
  );
}

/** One outbox of a pattern must not fail the others' deployment. */
export async function tieTenants(
  sql: Sql,
  settings: Settings,
  previous: Settings | undefined,
  { log }: Step,
): Promise<string | undefined> {
  const { outboxes, unmigrated } = await findOutboxes(sql, settings.table);
  const reasons = new Map<string, string>();
  const errors: unknown[] = [];
  for (const outbox of outboxes) {
    const reason = await tieToStack(outbox, settings, previous).catch((error) => {
      errors.push(error);
      return messageOf(error);
    });
    if (reason) reasons.set(joinTableName(outbox.layout.table), reason);
  }
  if (errors.length > 0 && errors.length === outboxes.length) throw errors[0];
  for (const { table, error } of unmigrated) reasons.set(table, error.message);
  for (const [table, reason] of reasons) log.warn('A table will not be relayed yet', { table, reason });
  const total = outboxes.length + unmigrated.length;
  if (total === 0) return `No table matches ${settings.table} yet.`;
  const [first] = reasons;
  return first && `Relaying ${total - reasons.size} of ${total} tables. The log lists the others. ${first.join(': ')}`;
}
