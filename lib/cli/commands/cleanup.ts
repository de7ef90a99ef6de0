import { type Command, Option } from 'commander';
import { addUp, NOTHING } from '../../operations/cleanup/cleanup.ts';
import { count } from '../../operations/wording.ts';
import { withDatabase } from '../command.ts';
import { operationCommand, requestOf } from '../operation-command.ts';
import { EXIT, note, report, withProgress } from '../output.ts';
import { type TargetFlags, withOperator } from '../target.ts';

type Flags = TargetFlags & { retention?: string; archiveBucket?: string; archive: boolean; inbox?: boolean };

export const cleanup: Command = operationCommand('cleanup')
  .addOption(
    new Option('--no-archive', 'delete with no copy, although a stack stated an archive').conflicts([
      'stack',
      'archiveBucket',
    ]),
  )
  .addOption(
    new Option('--inbox', "prune a consumer's inbox instead (default name: inbox, retention: 60d)").conflicts([
      'stack',
      'outbox',
      'archiveBucket',
    ]),
  )
  .action(async (flags: Flags) => {
    if (flags.inbox) return cleanInbox(flags);
    const request = requestOf('cleanup', flags, { archive: flags.archive });
    let total = NOTHING;
    await withOperator(flags, (ask) =>
      withProgress(async (show) => {
        for (let from: number | undefined; ; ) {
          const step = await ask('cleanup', { ...request, from });
          total = addUp(total, step);
          if (step.finished || (step.deleted + step.deletedAtSource === 0 && step.from === from)) return;
          from = step.from;
          show(`Deleted ${count(total.deleted + total.deletedAtSource, 'row')} so far…`);
        }
      }),
    );
    const { finished, notes, failures } = total;
    const verb = total.archived > 0 ? 'Archived and deleted' : 'Deleted';
    const atSource =
      total.deletedAtSource > 0 ? [`Deleted ${count(total.deletedAtSource, 'row')} of the captured table.`] : [];
    report(flags, total, [
      `${verb} ${count(total.deleted, 'published row')}.`,
      ...atSource,
      ...notes,
      ...failures.map((failure) => `Skipped ${failure}`),
    ]);
    if (!finished) note('It stopped after a minute in which it found nothing to delete, so some rows may be left.');
    if (!finished || failures.length > 0) process.exitCode = EXIT.attention;
  });

async function cleanInbox(flags: Flags): Promise<void> {
  const { pruneInbox } = await import('../../consumer/inbox/prune.ts');
  const result = await withDatabase((sql) => pruneInbox(sql, { table: flags.table, retention: flags.retention }));
  report(flags, result, [`Deleted ${count(result.deleted, 'inbox row')}.`]);
}
