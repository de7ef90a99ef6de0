import { type Command, Option } from 'commander';
import { REQUESTS } from '../../operations/request-schemas.ts';
import { count } from '../../operations/wording.ts';
import { parseFlags, withDatabase } from '../command.ts';
import { EXIT, note, report, withProgress } from '../output.ts';
import { operation, type TargetFlags, withOperator } from '../target.ts';

type Flags = TargetFlags & { retention?: string; archiveBucket?: string; archive: boolean; inbox?: boolean };

export const cleanup: Command = operation('cleanup', 'delete published rows that are past retention')
  .option(
    '--retention <duration>',
    'how long to keep a row after it is published, or "forever" (default: the stack\'s, or 7d)',
  )
  .option('--archive-bucket <name>', "store the rows in this S3 bucket first (default: the stack's, if it has one)")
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
  .option('-y, --yes', 'accepted for scripts; a cleanup never asks')
  .action(async (flags: Flags) => {
    if (flags.inbox) return cleanInbox(flags);
    const { retention, archiveBucket, archive } = flags;
    const request = parseFlags(REQUESTS.cleanup, { retention, archiveBucket, archive });
    const total = { deleted: 0, deletedAtSource: 0, archived: 0 };
    const { notes, finished } = await withOperator(flags, (ask) =>
      withProgress(async (show) => {
        for (;;) {
          const step = await ask('cleanup', request);
          total.deleted += step.deleted;
          total.deletedAtSource += step.deletedAtSource;
          total.archived += step.archived;
          if (step.finished || step.deleted + step.deletedAtSource === 0) return step;
          show(`Deleted ${count(total.deleted + total.deletedAtSource, 'row')} so far…`);
        }
      }),
    );
    const verb = total.archived > 0 ? 'Archived and deleted' : 'Deleted';
    const atSource =
      total.deletedAtSource > 0 ? [`Deleted ${count(total.deletedAtSource, 'row')} of the captured table.`] : [];
    report(flags, { ...total, finished, notes }, [
      `${verb} ${count(total.deleted, 'published row')}.`,
      ...atSource,
      ...notes,
    ]);
    if (finished) return;
    note('It stopped after a minute in which it found nothing to delete, so some rows may be left.');
    process.exitCode = EXIT.attention;
  });

async function cleanInbox(flags: Flags): Promise<void> {
  const { pruneInbox } = await import('../../consumer/inbox/prune.ts');
  const result = await withDatabase((sql) => pruneInbox(sql, { table: flags.table, retention: flags.retention }));
  report(flags, result, [`Deleted ${count(result.deleted, 'inbox row')}.`]);
}
