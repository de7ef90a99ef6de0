import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import * as z from 'zod';
import { messageOf, OutboxError } from '../../errors.ts';
import { parseJsonFile } from '../../json-file.ts';
import type { Outcome, Preview } from '../../operations/changes/change.ts';
import { MAX_PAYLOAD_BYTES, payloadTooLarge } from '../../operations/changes/repair.ts';
import { changeId, reason } from '../../operations/fields.ts';
import { restOf } from '../../operations/history/entry.ts';
import type { Ask, RequestInput } from '../../operations/perform.ts';
import { finish, requestToContinue, wasRefused } from '../../operations/steps.ts';
import { commandLine, count, number } from '../../operations/wording.ts';
import { parseFlags, stopSignal } from '../command.ts';
import { confirm } from '../confirm.ts';
import { operationCommand, requestOf } from '../operation-command.ts';
import { EXIT, note, report, withProgress } from '../output.ts';
import { addReplayToOptions, isReplayTo, replayTo } from '../replay-to.ts';
import { type TargetFlags, withOperator } from '../target.ts';

type Name = keyof typeof COUNTED;
/** `ask` is false if the change goes ahead with no question. */
type Planned = Preview<RequestInput<'replay'>> & { readonly ask: boolean };

/** The key of the count in each one's JSON. */
const COUNTED = { retry: 'retried', discard: 'discarded', replay: 'replayed' };
const CHOICES = ['aggregate', 'aggregateType', 'type', 'cause', 'parked', 'all', 'id', 'since', 'until', 'payload'];

interface ChangeFlags extends TargetFlags {
  readonly reason?: string;
  readonly continue?: string;
}

const rowsCommand = (name: Name): Command =>
  operationCommand(name).addOption(
    new Option('--continue <change>', 'do the rest of a change that stopped, as history names it').conflicts(CHOICES),
  );

const named = (ids: string[] = []): { ids?: string[] } => (ids.length > 0 ? { ids } : {});

/** An empty shell variable must never turn "these events" into "all events". */
function assertChosen(request: object, flags: ChangeFlags, everything: boolean | undefined, flag: string): void {
  const chosen = everything || Object.values(request).some((value) => value !== undefined);
  if (chosen === (flags.continue === undefined)) return;
  if (chosen) throw new OutboxError('BAD_SETTING', '--continue takes no ids.', 'The change has its own selection.');
  throw new OutboxError('BAD_SETTING', 'No events were chosen.', `Give their ids, a filter, or ${flag}.`);
}

/** Counts, asks, changes the rows step by step, and reports. */
async function changeRows(name: Name, flags: ChangeFlags, plan: (ask: Ask) => Promise<Planned>): Promise<void> {
  const given = parseFlags(z.object({ reason, continue: changeId.optional() }), flags);
  await withOperator(flags, async (ask) => {
    const { table, rows, selection, consequence, ...planned } = await withProgress((show) => {
      show('Counting…');
      return given.continue ? planRest(ask, name, given.continue) : plan(ask);
    });
    if (planned.ask && rows > 0) await confirm(`${consequence} Outbox: ${table}. Selection: ${selection}.`, flags.yes);

    const request = { ...planned.request, reason: given.reason };
    const rest = `For the rest: ${commandLine([name, '--continue', request.change as string], flags)}`;
    const signal = stopSignal();
    signal.addEventListener('abort', () => note(`Stopping after this step. ${rest}`));
    let known = 0;
    const outcome = await withProgress((show) => {
      const onProgress = ({ changed }: Outcome): void => {
        known = changed;
        show(`${number(changed)} of ${number(request.shown.rows)}…`);
      };
      return finish(ask, name, request, { signal, onProgress });
    }).catch((error: unknown) => {
      if (known > 0 || !wasRefused(error))
        note(`${known > 0 ? `At least ${count(known, 'event')} had` : 'Some events may have'} been changed. ${rest}`);
      throw error;
    });
    const { done, changed, busy, skipped, summary } = outcome;
    if (!done) throw new OutboxError('INTERRUPTED', `Stopped. ${summary}`, rest);
    reportOutcome(flags, { [COUNTED[name]]: changed, busy, skipped }, outcome, busy > 0 && changed > 0 ? [rest] : []);
  });
}

async function planRest(ask: Ask, name: Name, change: string): Promise<Planned> {
  const [entry] = (await ask('history', { change })).entries;
  if (entry?.operation !== name || !entry.state?.rows) {
    const problem = `The journal has no ${name} ${change} to continue.`;
    const remedy = 'See "outbox-relay history". If it is not there, it has changed nothing so far.';
    throw new OutboxError('BAD_SETTING', problem, remedy);
  }
  const { table, description: selection, at, user } = entry;
  const rows = restOf(entry);
  const consequence = `This continues the ${name} that ${user} began at ${at}, with up to ${count(rows, 'event')} left.`;
  return { table, rows, selection, consequence, request: requestToContinue(entry), ask: true };
}

/** Prints what a change did, what it left alone and what still waits. The JSON has `counts` too. */
export function reportOutcome(flags: TargetFlags, counts: object, outcome: Outcome, more: string[] = []): void {
  const { summary, leftAlone, waiting } = outcome;
  report(flags, { ...counts, leftAlone, waiting }, [summary, ...leftAlone, ...(waiting ? [waiting] : []), ...more]);
  if (leftAlone.length > 0) process.exitCode = EXIT.attention;
}

export const discard: Command = rowsCommand('discard')
  .argument('[id...]', 'the events to discard')
  .action(async (ids: string[], flags: ChangeFlags) => {
    const chosen = requestOf('previewDiscard', flags, named(ids));
    assertChosen(chosen, flags, chosen.parked, '--parked');
    await changeRows('discard', flags, async (ask) => {
      const preview = await ask('previewDiscard', chosen);
      // Naming a parked event leaves no doubt of what is meant, and a replay brings it back.
      return { ...preview, ask: ids.length === 0 || preview.parked < preview.rows };
    });
  });

export const replay: Command = addReplayToOptions(rowsCommand('replay'))
  // As bare arguments, ids from an empty shell variable would turn "these events" into the whole history.
  .option('--id <id...>', 'only these events, which may also be discarded ones')
  .action(async (flags: ChangeFlags & { id?: string[] }) => {
    const chosen = requestOf('previewReplay', flags, named(flags.id));
    if (isReplayTo(flags)) return replayTo(flags, chosen);
    await changeRows('replay', flags, async (ask) => ({ ...(await ask('previewReplay', chosen)), ask: true }));
  });

const payloadOption = new Option(
  '--payload <file>',
  "replace one parked event's payload with this file's contents first",
);

export const retry: Command = rowsCommand('retry')
  .argument('[id...]', 'the events to retry')
  .option('--all', 'every parked event')
  .addOption(payloadOption.conflicts(['all', 'aggregate', 'aggregateType', 'type', 'cause']))
  .action(async (ids: string[], flags: ChangeFlags & { all?: boolean; payload?: string }) => {
    if (flags.payload !== undefined) return repair(ids, flags.payload, flags);
    const chosen = requestOf('previewRetry', flags, named(ids));
    assertChosen(chosen, flags, flags.all, '--all');
    await changeRows('retry', flags, async (ask) => ({ ...(await ask('previewRetry', chosen)), ask: false }));
  });

async function repair([id, another]: string[], file: string, flags: ChangeFlags): Promise<void> {
  if (id === undefined || another !== undefined) {
    throw new OutboxError('BAD_SETTING', '--payload replaces the payload of one event.', 'Give exactly one id.');
  }
  // One byte past the limit is enough to refuse a file.
  const contents = await buffer(createReadStream(file, { end: MAX_PAYLOAD_BYTES })).catch((error: unknown) => {
    throw new OutboxError('BAD_FILE', `The file "${file}" cannot be read: ${messageOf(error)}.`, 'Check the path.');
  });
  if (contents.length > MAX_PAYLOAD_BYTES) throw payloadTooLarge();
  if (contents.length === 0) throw new OutboxError('BAD_FILE', `The file "${file}" is empty.`, 'Nothing was changed.');
  // A text or bytea column would take a typo too, and the event would go out, for good, as text or bytes.
  const checked = /\.json$/i.test(file) ? Buffer.from(parseJsonFile(contents, file, 'payload file').text) : contents;
  const request = requestOf('repair', flags, { id, payload: checked.toString('base64'), encoding: 'base64' });
  const outcome = await withOperator(flags, (ask) => ask('repair', request));
  reportOutcome(flags, { retried: 1, busy: 0, skipped: [], bytes: outcome.bytes }, outcome);
}
