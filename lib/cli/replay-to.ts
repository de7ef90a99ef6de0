import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import * as z from 'zod';
import { addressOf, openDestination } from '../destinations/open.ts';
import { describeForeign } from '../operations/archive.ts';
import { reason } from '../operations/fields.ts';
import { describeSelection } from '../operations/history/entry.ts';
import type { Request } from '../operations/perform.ts';
import { isCleaned, isPastInbox, warnOfRepeats } from '../operations/published.ts';
import { collect } from '../operations/resend/collect.ts';
import type { StoredEvent } from '../operations/resend/read.ts';
import { checkDestination, sendHistory } from '../operations/resend/send.ts';
import { Sorter } from '../operations/resend/sorter.ts';
import { count, number } from '../operations/wording.ts';
import { bucketName, fromText, relaySettings, setting, trueOrFalse } from '../settings.ts';
import { type Advice, parseFlags, resumable, withFlags } from './command.ts';
import { confirm } from './confirm.ts';
import { note, report, withProgress } from './output.ts';
import { type TargetFlags, withOperator } from './target.ts';

const { to, source, ...relay } = relaySettings.shape;
const AFTER = 'use the number that a stopped replay printed';

/** The flags that only a replay to one destination has. */
const options = z.object({
  to: setting(to.optional(), 'Send to this destination alone, from here, and change no row', { value: 'destination' }),
  fromArchive: setting(trueOrFalse.optional(), 'With --to: also send what cleanup has archived'),
  archiveBucket: setting(bucketName.optional(), "With --from-archive: the archive's bucket", {
    value: 'name',
    unset: "the stack's",
  }),
  includeOthers: setting(trueOrFalse.optional(), 'With --from-archive: as for erase'),
  after: setting(z.int(AFTER).optional(), 'With --to: only events after this sequence', { value: 'sequence' }),
  source: setting(source.optional(), "With --to: the events' source", { value: 'name', unset: "the outbox's" }),
  format: setting(relay.format, 'With --to: as for run', { value: 'format' }),
  payloadBucket: setting(relay.payloadBucket, 'With --to: as for run', { value: 'name' }),
  assumeSubscribers: setting(relay.assumeSubscribers, 'With --to: as for run'),
  maxRate: setting(relay.maxRate, 'With --to: as for run', { value: 'events' }),
});

export const addReplayToOptions = (command: Command): Command => withFlags(command, options.shape, ['continue']);

/** Any of its flags, so that one given without `--to` is refused and does not go to every consumer. */
export const isReplayTo = (flags: object): boolean => Object.keys(options.shape).some((key) => key in flags);

export async function replayTo(flags: TargetFlags, chosen: Request<'previewReplay'>): Promise<void> {
  const schema = options.extend({ to, reason });
  const settings = parseFlags(schema, fromText(schema, { ...flags }));
  const { archiveBucket, includeOthers, source, maxRate, reason: why } = settings;
  const fromArchive = settings.fromArchive ?? (archiveBucket ? true : undefined);
  const filters = { ...chosen, source, archiveBucket, fromArchive, includeOthers };
  const selection = { to: addressOf(settings.to), ...filters, after: settings.after };
  const sorter = new Sorter<StoredEvent>();
  const destination = await openDestination(settings);

  await withOperator(flags, async (ask) => {
    await checkDestination(destination);
    const history = await withProgress((show) =>
      collect(ask, filters, sorter, () => show(`Read ${count(sorter.size, 'event')}…`)),
    );
    const { cleanedBefore, unpublished, foreign } = history;
    if (!fromArchive && isCleaned(history, chosen.since))
      note(
        `Cleanup may have deleted events published before ${cleanedBefore}. If it archived them, add --from-archive.`,
      );
    if (unpublished > 0) note(`Left out: ${count(unpublished, 'unpublished event')} (pending, parked or discarded).`);
    if (foreign > 0) note(`Left out: ${describeForeign(foreign)}`);
    let [total, old] = [0, 0];
    for (const [, { time }] of history.events(settings.after)) {
      total++;
      if (isPastInbox(time)) old++;
    }
    if (total < new Set(chosen.ids).size) note('Some of the named events are not among the published ones.');
    const consequence = `This sends ${count(total, 'event')} to the ${destination.name}, and changes no row.${warnOfRepeats(old)}`;
    if (total > 0) await confirm(`${consequence} Selection: ${describeSelection(filters)}.`, flags.yes);

    const entry = { change: randomUUID(), reason: why, selection };
    if (total > 0) await ask('recordSent', { ...entry, sent: 0 });
    let { after } = settings;
    let replayed = 0;
    // An age would mean a later time by then.
    const since = chosen.since ? ` --since ${chosen.since}` : '';
    const advice = (): Advice => [
      `Sent at least ${count(replayed, 'event')}.`,
      `For the rest, run it again${after === undefined ? '' : ` with --after ${after}${since}`}.`,
    ];
    await resumable(async (show, signal) => {
      async function onSent(sent: number, reached: number): Promise<void> {
        [after, replayed] = [reached, replayed + sent];
        await ask('recordSent', { ...entry, sent });
        show(`Sent ${number(replayed)} of ${number(total)}…`);
      }
      return { done: await sendHistory(destination, history, { after, maxRate, signal, onSent }) };
    }, advice);
    const summary = `Sent ${count(replayed, 'event')} to the ${destination.name}.`;
    // Standard output then has the events, and nothing else.
    if (settings.to === 'stdout') note(summary);
    else report(flags, { replayed, cleanedBefore, unpublished }, [summary]);
  }).finally(() => {
    destination.close();
    sorter.close();
  });
}
