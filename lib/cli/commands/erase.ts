import { type Command, Option } from 'commander';
import { DEFAULT_INBOX } from '../../consumer/inbox/tables.ts';
import { eraseFromInbox, type InboxCounts, previewInboxErasure } from '../../operations/erase/inbox.ts';
import { searchAll } from '../../operations/erase/search.ts';
import type { Request, Result } from '../../operations/perform.ts';
import { finish } from '../../operations/steps.ts';
import { count, number } from '../../operations/wording.ts';
import type { Sql } from '../../postgres/connect.ts';
import { type Advice, resumable, withDatabase } from '../command.ts';
import { confirm } from '../confirm.ts';
import { withInboxDatabase } from '../inbox.ts';
import { operationCommand, requestOf } from '../operation-command.ts';
import { note, report, withProgress } from '../output.ts';
import { type TargetFlags, withOperator } from '../target.ts';
import { reportOutcome } from './changes.ts';

const advice = (): Advice => ['A part may have been erased.', 'Run the same command again to finish.'];

export const erase: Command = operationCommand('erase')
  .addOption(
    new Option('--inbox', "erase from a consumer's inbox instead (default name: inbox)").conflicts([
      ...['stack', 'outbox', 'includeKept', 'includeOthers', 'payloadBucket', 'archiveBucket', 'reason'],
    ]),
  )
  .action(async (flags: TargetFlags & { inbox?: boolean }) => {
    const { change: _, reason, ...chosen } = requestOf('erase', flags);
    if (flags.inbox) return eraseInbox(flags, chosen);
    await withOperator(flags, async (ask) => {
      const { table, selection, consequence, request, rows, kept, unreached } = await withProgress((show) =>
        searchAll(ask, chosen, show),
      );
      if (rows === 0) {
        const summary = `There is nothing to erase. Outbox: ${table}. Selection: ${selection}.`;
        return conclude(flags, { done: true, changed: 0, summary, leftAlone: kept, waiting: null, unreached });
      }
      // What could still be added to the command is better known before it runs.
      if (!flags.yes) for (const line of [...kept, ...listed(unreached)]) note(line);
      await confirm(`${consequence} Outbox: ${table}. Selection: ${selection}.`, flags.yes);

      const outcome = await resumable((show, signal) => {
        const onProgress = ({ changed }: { changed: number }): void => show(`Erased ${number(changed)} so far…`);
        return finish(ask, 'erase', { ...request, reason }, { signal, onProgress });
      }, advice);
      conclude(flags, outcome);
    });
  });

const listed = (unreached: readonly string[]): string[] => ['Not reached:', ...unreached.map((what) => `  - ${what}`)];

function conclude(flags: TargetFlags, outcome: Result<'erase'>): void {
  const { changed: erased, unreached } = outcome;
  reportOutcome(flags, { erased, unreached }, outcome, listed(unreached));
}

const UNREACHED_IN_INBOX = [
  "the consumer's own tables",
  'database backups, the WAL, and dead rows until a vacuum',
  'messages in its queue and its dead-letter queue',
  "the events' ids, and a digest of the aggregate, by which it drops duplicates and stale events",
];

async function eraseInbox(flags: TargetFlags, chosen: Request<'previewErase'>): Promise<void> {
  const request = { ...chosen, table: flags.table ?? DEFAULT_INBOX };
  async function work(sql: Sql): Promise<void> {
    const found = await previewInboxErasure(sql, request);
    const what = (counts: InboxCounts): string =>
      `the subject of ${count(counts.records, 'record')}, and ${count(counts.sagas, 'saga')}, from "${request.table}"`;
    // A saga of order 7 has the same id as customer 7.
    const sagas = found.sagas > 0 ? ` Sagas with this id: ${found.names}. --aggregate-type chooses one.` : '';
    if (found.records + found.sagas > 0)
      await confirm(`This removes ${what(found)}.${sagas} It cannot be undone.`, flags.yes);
    const done = await eraseFromInbox(sql, request);
    report(flags, { ...done, unreached: UNREACHED_IN_INBOX }, [
      `Removed ${what(done)}.`,
      ...listed(UNREACHED_IN_INBOX),
    ]);
  }
  // No index finds a subject, and an inbox can be large.
  const untimed = { timeoutSeconds: 0 };
  await withInboxDatabase((inbox) => (inbox ? work(inbox) : withDatabase(work, untimed)), untimed);
}
