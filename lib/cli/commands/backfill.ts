import type { Command } from 'commander';
import { runBackfill } from '../../operations/backfill/backfill.ts';
import { backfillChoice, planBackfill } from '../../operations/backfill/plan.ts';
import { whyHalted } from '../../operations/changes/explain.ts';
import { reason } from '../../operations/fields.ts';
import { count, number } from '../../operations/wording.ts';
import type { Sql } from '../../postgres/connect.ts';
import { fromText, setting, settings } from '../../settings.ts';
import { openOutbox } from '../../store/open.ts';
import { type Advice, parseFlags, resumable, subcommand, withDatabase, withFlags } from '../command.ts';
import { confirm } from '../confirm.ts';
import { report } from '../output.ts';
import type { TargetFlags } from '../target.ts';

const SUMMARY = 'write an event with the present state of each row of a table';
const advice = (): Advice => ['The events written so far are kept.', 'Run the same command again to continue.'];

const flagSettings = backfillChoice.extend({
  maxRate: setting(settings.shape.maxRate, 'The most events to write in a second', {
    value: 'events',
    unset: 'no limit',
  }),
  reason,
});

export const backfill: Command = withFlags(subcommand('backfill', SUMMARY), flagSettings.shape)
  .option('--no-aggregate-type', 'give the events no aggregate type')
  .option('--json', 'print JSON')
  .option('-y, --yes', 'do not ask for confirmation')
  .action(async (flags: TargetFlags) => {
    const schema = flagSettings.extend({ table: settings.shape.table });
    const { table, maxRate, reason, ...choice } = parseFlags(schema, fromText(schema, { ...flags }));

    async function work(sql: Sql): Promise<void> {
      const outbox = await openOutbox(sql, table);
      const plan = await planBackfill(outbox, choice);
      if (plan.rows > 0) await confirm(plan.consequence, flags.yes);
      const { events, change } = await resumable(async (show, signal) => {
        function onProgress(events: number, waitsFor?: readonly string[]): void {
          const waiting = waitsFor ? `, waiting for a lock on row ${waitsFor}` : '';
          show(`${number(events)} of ${number(plan.rows)}${waiting}…`);
        }
        return runBackfill(plan, { reason, maxRate, signal, onProgress });
      }, advice);
      const waiting = events > 0 ? await whyHalted([{ outbox }]) : null;
      const summary = `Wrote ${count(events, 'event')}.`;
      report(flags, { backfilled: events, change, waiting }, waiting ? [summary, waiting] : [summary]);
    }

    // Counting a large table can take long, and holds no row.
    await withDatabase(work, { connections: 1, timeoutSeconds: 0, prepare: true });
  });
