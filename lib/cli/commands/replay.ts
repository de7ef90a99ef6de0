import type { Command } from 'commander';
import { milliseconds } from '../../duration.ts';
import { OutboxError } from '../../errors.ts';
import { type Pace, REQUESTS } from '../../operations/request-schemas.ts';
import { count, number } from '../../operations/wording.ts';
import { parseFlags, stopSignal } from '../command.ts';
import { confirm } from '../confirm.ts';
import { type FilterFlags, filtersOf, withFilters } from '../filters.ts';
import { EXIT, note, report, withProgress } from '../output.ts';
import { operation, withOperator } from '../target.ts';

type Flags = FilterFlags & { id?: string[]; since?: string; until?: string; yes?: boolean };

/** Turns an age such as `2h` into a time, and leaves anything else to be checked as one. */
function instant(text: string | undefined): string | undefined {
  return new Date(Date.now() - milliseconds(text ?? '')).toJSON() ?? text;
}

export const replay: Command = withFilters(
  operation('replay', 'send published events again, with the same ids and in order'),
)
  // As bare arguments, ids from an empty shell variable would turn "these events" into the whole history.
  .option('--id <id...>', 'only these events, which may also be discarded ones')
  .option('--since <time>', 'published at or after this: 2027-01-02T09:30:00Z, or an age such as 2h')
  .option('--until <time>', 'published before this')
  .option('-y, --yes', 'do not ask')
  .action(async (flags: Flags) => {
    const ids = flags.id ?? [];
    const range = { since: instant(flags.since), until: instant(flags.until) };
    const request = parseFlags(REQUESTS.previewReplay, { ...filtersOf(flags, ids), ...range });
    if (Date.parse(range.since ?? '') >= Date.parse(range.until ?? '')) {
      throw new OutboxError('BAD_SETTING', '--since is not before --until.', 'Swap them: 2h is earlier than 1h.');
    }

    await withOperator(flags, async (ask) => {
      const { rows, asOf } = await withProgress((show) => {
        show('Counting…');
        return ask('previewReplay', request);
      });
      const short = rows < new Set(ids).size;
      if (short) process.exitCode = EXIT.attention;
      if (rows === 0) return report(flags, { replayed: 0 }, ['No published events match.']);
      const whole = Object.values(request).every((value) => value === undefined);
      const which = short ? ` of the ${number(ids.length)} named` : whole ? ', the whole history,' : '';
      await confirm(
        `This sends ${count(rows, 'event')}${which} again, to every consumer. It cannot be undone.`,
        flags.yes,
      );

      const signal = stopSignal();
      let replayed = 0;
      await withProgress(async (show) => {
        for (let pace: Pace | undefined; !signal.aborted; ) {
          const step = await ask('replay', { ...request, asOf, pace });
          replayed += step.changed;
          if (step.done) return;
          pace = step.pace;
          show(`Queued ${number(replayed)} of ${number(rows)}${step.changed === 0 ? ', waiting for the relays' : ''}…`);
        }
        throw new OutboxError('INTERRUPTED', 'The replay was stopped.', 'What it has queued will still be sent.');
      }).catch((error: unknown) => {
        // A replayed row has a later publish time, so this range holds only what is left.
        const until = Date.parse(range.until ?? '') < Date.parse(asOf.time) ? range.until : asOf.time;
        const rest = `${range.since ? `--since ${range.since} ` : ''}--until ${until}`;
        note(`Queued ${number(replayed)} of ${number(rows)}. For the rest, run it again with ${rest}`);
        throw error;
      });
      report(flags, { replayed }, [`Queued ${count(replayed, 'event')} to be sent again.`]);
      if (replayed >= rows) return;
      note(`${number(rows - replayed)} of the ${number(rows)} went meanwhile, to a cleanup or to another replay.`);
      process.exitCode = EXIT.attention;
    });
  });
