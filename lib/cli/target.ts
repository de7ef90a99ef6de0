import type { Command } from 'commander';
import * as z from 'zod';
import { codeOf, OutboxError } from '../errors.ts';
import type { Reply } from '../operations/admin.ts';
import { accessFor, perform, type Result, STATEMENT_SECONDS } from '../operations/perform.ts';
import type { OperationName, RequestInput } from '../operations/request-schemas.ts';
import { settings } from '../settings.ts';
import { parseFlags, subcommand, withDatabase } from './command.ts';

/** Runs one operation, or one step of a long one. */
export type Ask = <Name extends OperationName>(name: Name, request: RequestInput<Name>) => Promise<Result<Name>>;

export interface TargetFlags {
  readonly table?: string;
  readonly stack?: string;
  readonly outbox?: string;
  readonly json?: boolean;
}

const adminOutput = z.object({ outbox: z.string(), look: z.string(), change: z.string() });

/** A reader such as `head` may close the pipe early. */
function leaveQuietly(error: Error): never {
  if (codeOf(error) === 'EPIPE') process.exit();
  throw error;
}

/** A subcommand that works on DATABASE_URL, or through a stack's admin function. */
export function operation(name: string, summary: string): Command {
  return subcommand(name, summary)
    .hook('preAction', () => void process.stdout.on('error', leaveQuietly))
    .option('--stack <name>', "go through this CloudFormation stack's admin function, not DATABASE_URL")
    .option('--outbox <name>', "which of the stack's outboxes, if it has several")
    .option('--json', 'print JSON');
}

export async function withOperator<T>(flags: TargetFlags, work: (ask: Ask) => Promise<T>): Promise<T> {
  const wrong = (problem: string, remedy: string): Error => new OutboxError('BAD_SETTING', problem, remedy);
  if (flags.stack !== undefined) {
    if (flags.stack === '') throw wrong('--stack is empty.', "Give the stack's name.");
    if (flags.table !== undefined) throw wrong('A stack knows its own tables.', 'Use --outbox instead of --table.');
    return work(await throughStack(flags.stack, flags.outbox));
  }
  if (flags.outbox !== undefined) throw wrong('--outbox names an outbox of a stack.', 'Add --stack, or use --table.');
  const { table } = parseFlags(settings.pick({ table: true }), flags);
  return withDatabase((sql) => work((name, request) => perform({ sql: async () => sql, table }, name, request)), {
    timeoutSeconds: STATEMENT_SECONDS,
  });
}

async function throughStack(stack: string, outbox: string | undefined): Promise<Ask> {
  const { invokeFunction, readStackOutputs } = await import('./stack.ts');
  const outboxes = Object.entries(await readStackOutputs(stack))
    // The stack's own outputs may have such a name too, as OutboxAdminRoleArn does.
    .filter(([key, value]) => key.includes('OutboxAdmin') && value.startsWith('{'))
    .flatMap(([, value]) => adminOutput.safeParse(JSON.parse(value)).data ?? []);
  if (outboxes.length === 0) {
    const remedy = 'Name the stack that holds the OutboxRelay, once its first deployment has finished.';
    throw new OutboxError('STACK_MISSING', `The stack ${stack} has no outbox among its outputs.`, remedy);
  }
  const [functions, another] = outboxes.filter((candidate) => outbox === undefined || candidate.outbox === outbox);
  if (!functions || another) {
    const problem = `The stack ${stack} has ${another ? 'several outboxes' : `no outbox "${outbox}"`}.`;
    const names = outboxes.map((candidate) => candidate.outbox).join(', ');
    throw new OutboxError('BAD_SETTING', problem, `Choose one with --outbox: ${names}.`);
  }
  return async (name, request) => {
    const reply = (await invokeFunction(functions[accessFor(name)], { operation: name, ...request })) as Reply;
    if ('error' in reply) throw new OutboxError(reply.error.code, reply.error.problem, reply.error.remedy);
    return reply.result as never;
  };
}

/** A command to paste, aimed at the same outbox. Its arguments may come from rows, so the shell must not read them. */
export function commandLine([name, ...words]: readonly string[], { table, stack, outbox }: TargetFlags): string {
  const target = Object.entries({ table, stack, outbox }).flatMap(([flag, value]) =>
    value ? [`--${flag}`, value] : [],
  );
  const quoted = (word: string): string => (/^[\w.:/=+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  const rest = words[0] === '--' ? [...target, ...words] : [...words, ...target];
  return ['outbox-relay', name, ...rest.map(quoted)].join(' ');
}
