import type { Command } from 'commander';
import type { Check } from '../../operations/doctor/doctor.ts';
import { withTarget } from '../command.ts';
import { operationCommand, requestOf } from '../operation-command.ts';
import { EXIT, print, styled, wrapped, write } from '../output.ts';
import { type TargetFlags, withOperator } from '../target.ts';

const COLOURS = { ok: 'green', warning: 'yellow', failed: 'red' } as const;
const STATUS_WIDTH = 9;
const INDENT = STATUS_WIDTH + 14;

function lines({ status, name, detail, remedy, table }: Check, running: Command): string[] {
  const heading = styled(COLOURS[status], status.padEnd(STATUS_WIDTH)) + name.padEnd(INDENT - STATUS_WIDTH);
  const text = [
    ...wrapped(detail, INDENT),
    ...(remedy ? wrapped(`→ ${withTarget(remedy, running, table)}`, INDENT) : []),
  ];
  return text.map((line, index) => (index === 0 ? heading : ' '.repeat(INDENT)) + line);
}

export const doctor: Command = operationCommand('doctor').action(async (flags: TargetFlags, running: Command) => {
  const request = requestOf('doctor', flags);
  const result = await withOperator(flags, (ask) => ask('doctor', request));
  if (flags.json) print(JSON.stringify(result));
  else write(result.checks.flatMap((check) => lines(check, running)));
  if (!result.healthy) process.exitCode = EXIT.attention;
});
