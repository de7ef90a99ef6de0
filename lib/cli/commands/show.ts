import type { Command } from 'commander';
import { printable } from '../../errors.ts';
import { historyTable } from '../../operations/history/history.ts';
import type { Shown } from '../../operations/show.ts';
import { readPayload } from '../../operations/steps.ts';
import { aggregateOf, asArgument, commandLine, count, timesOf } from '../../operations/wording.ts';
import { operationCommand, requestOf } from '../operation-command.ts';
import { columns, print, report, write } from '../output.ts';
import { diagnosisLines } from '../status-view.ts';
import { type TargetFlags, withOperator } from '../target.ts';

/** `--json` has the whole event. */
const SHOWN_CHARACTERS = 2000;

function facts(shown: Shown): string[] {
  const { waitsFor, behind } = shown;
  const rows = {
    Id: shown.id,
    State: shown.state,
    Type: shown.type,
    Aggregate: aggregateOf(shown),
    ...timesOf(shown),
    Size: count(shown.bytes, 'byte'),
    Failures: shown.attempts > 0 && String(shown.attempts),
    'Last error': shown.error,
    'Waits for': waitsFor && `${waitsFor.id} (${waitsFor.type}, ${waitsFor.state})`,
    'Behind it': behind.count > 0 && count(behind.count, 'event'),
  };
  return columns([
    ...Object.entries(rows).flatMap(([label, value]) => (value ? [[label, value]] : [])),
    ...behind.first.map(({ id, type }) => ['', `${id} (${type})`]),
  ]);
}

function changes({ id, history, historyNext }: Shown, flags: TargetFlags): string[] {
  if (history.length === 0) return [];
  const repairs = history.flatMap(({ oldPayload, at, change }) => {
    const whole = commandLine([`payload --before ${change}`, ...asArgument(id)], flags);
    return oldPayload === null ? [] : ['', `Before the repair at ${at} (all of it: ${whole}):`, oldPayload];
  });
  const more = historyNext ? [`There are more: ${commandLine(['history', `--id=${id}`], flags)}`] : [];
  return ['', ...columns(historyTable(history)), ...more, ...repairs];
}

function asSent({ event, sequence }: Shown): string[] {
  if ('unavailable' in event) return [event.unavailable];
  const cut = event.body.length > SHOWN_CHARACTERS;
  return [
    `As it would be sent${sequence === null ? ', except for the sequence, which its first claim will set' : ''}:`,
    cut ? `${event.body.slice(0, SHOWN_CHARACTERS)}… (--json has the rest)` : event.body,
  ];
}

function advice({ id, state, diagnosis, otherDiagnoses }: Shown, flags: TargetFlags): string[] {
  if (!diagnosis) return [];
  const lines = ['', ...diagnosisLines({ diagnosis, otherDiagnoses }, ['show', ...asArgument(id)])];
  if (state !== 'parked') return lines;
  return [
    ...lines,
    printable(`Once the cause is fixed: ${commandLine(['retry', ...asArgument(id)], flags)}`),
    printable(`To go on without it:     ${commandLine(['discard', ...asArgument(id)], flags)}`),
  ];
}

export const show: Command = operationCommand('show').action(async (id: string, flags: TargetFlags) => {
  const shown = await withOperator(flags, (ask) => ask('show', { id }));
  report(flags, shown, [...facts(shown), ...changes(shown, flags), '', ...asSent(shown)]);
  if (!flags.json) write(advice(shown, flags));
});

export const payload: Command = operationCommand('payload').action(async (id: string, flags: TargetFlags) => {
  const request = requestOf('payload', flags, { id });
  const bytes = Buffer.from(await withOperator(flags, (ask) => readPayload(ask, request)));
  if (flags.json) print(JSON.stringify({ base64: bytes.toString('base64') }));
  // A file or a pipe gets it exactly, and a terminal no escapes.
  else if (process.stdout.isTTY) for (const line of bytes.toString().split('\n')) print(line);
  else process.stdout.write(bytes);
});
