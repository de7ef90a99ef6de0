import type { Command } from 'commander';
import { commandLine } from '../../operations/wording.ts';
import { confirm } from '../confirm.ts';
import { operationCommand, requestOf } from '../operation-command.ts';
import { print, report } from '../output.ts';
import { type TargetFlags, withOperator } from '../target.ts';
import { reportOutcome } from './changes.ts';

export const pause: Command = operationCommand('pause').action(async (flags: TargetFlags) => {
  const request = requestOf('pause', flags);
  const { changed, summary, leftAlone, unmigrated } = await withOperator(flags, (ask) => ask('pause', request));
  report(flags, { paused: true, changed: changed > 0, outboxes: changed, unmigrated }, [
    summary,
    ...leftAlone,
    `To continue: ${commandLine(['resume'], flags)}`,
  ]);
});

export const resume: Command = operationCommand('resume')
  .option('--rebind', 'with --stack: take the outbox even from a relay that is still running')
  .action(async (flags: TargetFlags & { rebind?: boolean }) => {
    const { reason } = requestOf('resume', flags);
    await withOperator(flags, async (ask) => {
      const { rows, consequence, cutover, request, ...shown } = await ask('previewResume', { rebind: flags.rebind });
      const backlog = { pending: shown.pending, oldestPendingSeconds: shown.oldestPendingSeconds };
      if (rows === 0) return report(flags, { paused: false, changed: false, ...backlog }, ['It is not paused.']);
      if (cutover) await confirm(`${consequence} Outbox: ${shown.table}.`, flags.yes);
      else if (!flags.json) print(consequence);
      const outcome = await ask('resume', { ...request, reason });
      const state = { paused: outcome.leftAlone.length > 0, changed: outcome.changed > 0 };
      reportOutcome(flags, { ...state, ...backlog }, outcome);
    });
  });
