import { Command, Option } from 'commander';
import type * as z from 'zod';
import { OutboxError } from '../errors.ts';
import type { ConnectOptions, Login, Sql } from '../postgres/connect.ts';
import { usingPool } from '../postgres/pool.ts';
import { helpOf, parseSettings } from '../settings.ts';
import { note, withProgress } from './output.ts';

export function subcommand(name: string, summary: string): Command {
  return new Command(name)
    .description(summary)
    .option(
      '--table <[schema.]name>',
      'the table, case kept, or where allowed a pattern such as tenant_*.outbox (default: outbox)',
    );
}

const flagOf = (key: string): string => `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;

export const uncapitalised = (text: string): string => text.replace(/^./, (capital) => capital.toLowerCase());

/** Adds a flag for each field, which must have been declared with `setting`. */
export function withFlags(command: Command, fields: z.ZodRawShape, conflicts: string[] = []): Command {
  for (const [key, field] of Object.entries(fields)) {
    command.addOption(optionOf(key, field as z.ZodType).conflicts(conflicts));
  }
  return command;
}

export function optionOf(key: string, schema: z.ZodType): Option {
  const { description, value, required, unset } = helpOf(schema);
  const text = uncapitalised(description);
  if (!value) return new Option(flagOf(key), text);
  const remark = required ? ' (required)' : unset === undefined ? '' : ` (default: ${unset})`;
  return new Option(`${flagOf(key)} <${value}>`, text + remark);
}

/** Commander would keep the last value of a repeated flag, and say nothing. */
export function refuseRepeatedFlags(command: Command): Command {
  for (const option of command.options.filter(({ required, variadic }) => required && !variadic)) {
    const { parseArg = (value: string): unknown => value } = option;
    option.argParser((value, previous) => {
      if (command.getOptionValueSource(option.attributeName()) !== 'cli') return parseArg(value, previous);
      const problem = `${option.long} takes one value, but is given as ${JSON.stringify(previous)} and ${JSON.stringify(value)}.`;
      throw new OutboxError('BAD_SETTING', problem, 'Give it once. Nothing was changed.');
    });
  }
  return command;
}

/** Checks flags against a settings schema, naming each mistake as it was typed. */
export function parseFlags<Schema extends z.ZodType>(schema: Schema, flags: unknown): z.output<Schema> {
  return parseSettings(schema, flags, flagOf);
}

export async function withDatabase<T>(work: (sql: Sql) => Promise<T>, options?: ConnectOptions): Promise<T> {
  const url = process.env.DATABASE_URL;
  if (!url) {
    throw new OutboxError(
      'BAD_DATABASE_URL',
      'DATABASE_URL is not set.',
      'Set it to postgres://USER:PASSWORD@HOST:5432/DATABASE.',
    );
  }
  return usingPool(url, work, { ...options, credentials: await awsLogin() });
}

/** By the same variables as the functions. */
async function awsLogin(): Promise<Login | undefined> {
  const secret = process.env.OUTBOX_DATABASE_SECRET?.trim();
  const user = process.env.OUTBOX_DATABASE_IAM_USER?.trim();
  if (secret && user) {
    const problem = 'Both OUTBOX_DATABASE_SECRET and OUTBOX_DATABASE_IAM_USER are set.';
    throw new OutboxError('BAD_SETTING', problem, 'Keep the one by which the database user logs in.');
  }
  if (secret) return (await import('../postgres/aws-login.ts')).secretLogin(secret);
  return user ? (await import('../postgres/aws-login.ts')).iamLogin(user) : undefined;
}

/** Aborts on the first SIGINT or SIGTERM. The same signal again ends the process as usual. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => controller.abort());
  return controller.signal;
}

export type Advice = readonly [soFar: string, rest: string];

/** Runs long work, with progress. If it fails or is stopped, the user is told what has been done and how to go on. */
export async function resumable<T extends { readonly done?: boolean }>(
  work: (show: (line: string) => void, signal: AbortSignal) => Promise<T>,
  advice: () => Advice,
): Promise<T> {
  const result = await withProgress((show) => work(show, stopSignal())).catch((error: unknown) => {
    note(advice().join(' '));
    throw error;
  });
  if (result.done) return result;
  const [soFar, rest] = advice();
  throw new OutboxError('INTERRUPTED', `Stopped. ${soFar}`, rest);
}
