import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { codeOf, messageOf, OutboxError } from '../errors.ts';
import { aimed, sentence } from '../operations/wording.ts';
import { explainDatabaseError } from '../postgres/explain.ts';
import { refuseRepeatedFlags } from './command.ts';
import { backfill } from './commands/backfill.ts';
import { discard, replay, retry } from './commands/changes.ts';
import { cleanup } from './commands/cleanup.ts';
import { doctor } from './commands/doctor.ts';
import { erase } from './commands/erase.ts';
import { init } from './commands/init.ts';
import { list } from './commands/list.ts';
import { migrate } from './commands/migrate.ts';
import { pause, resume } from './commands/pause.ts';
import { recover } from './commands/recover.ts';
import { run } from './commands/run.ts';
import { schema } from './commands/schema.ts';
import { payload, show } from './commands/show.ts';
import { status } from './commands/status.ts';
import { template } from './commands/template.ts';
import { ui } from './commands/ui.ts';
import { uninstall } from './commands/uninstall.ts';
import { verify } from './commands/verify.ts';
import { derivedCommands } from './operation-command.ts';
import { EXIT, note } from './output.ts';

export const COMMANDS: readonly Command[] = [
  migrate,
  schema,
  run,
  status,
  ui,
  list,
  show,
  payload,
  ...derivedCommands(),
  retry,
  discard,
  replay,
  backfill,
  verify,
  erase,
  pause,
  resume,
  doctor,
  cleanup,
  recover,
  uninstall,
  init,
  template,
].map(refuseRepeatedFlags);

const AFTERWORD = `
Alarm fired? Start with "outbox-relay status --stack NAME": it names the cause and the next command.

Exit codes: 0 done, 1 failed, 2 done but something needs attention, 3 not confirmed.`;

function complain(line: string): void {
  note(`outbox-relay: ${line}`);
}

function usageMistake(text: string): string {
  const mistake = text
    .replace(/^error: /, '')
    .trim()
    .replaceAll('\n', ' ');
  const advice = mistake.startsWith("unknown option '--stack")
    ? 'This subcommand works only on DATABASE_URL'
    : 'See --help';
  return `${sentence(mistake)} ${advice}.`;
}

export async function main(args = process.argv.slice(2)): Promise<void> {
  // The bundle in dist/bin is at the same depth as this file.
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const program = new Command('outbox-relay')
    .description(
      'Relays a PostgreSQL outbox table to EventBridge, SQS or SNS. Reads DATABASE_URL and the AWS_* variables.',
    )
    .version(version)
    .enablePositionalOptions()
    .addHelpText('after', AFTERWORD)
    .configureOutput({ outputError: (text) => complain(usageMistake(text)) });
  for (const command of COMMANDS) program.addCommand(command.copyInheritedSettings(program));
  let running: Command | undefined;
  program.hook('preAction', (_, action) => {
    running = action;
  });
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (thrown) {
    const error = explainDatabaseError(thrown);
    complain(
      error instanceof OutboxError
        ? `${error.problem} ${aimed(error.remedy, running?.opts() ?? {})} [${error.code}]`
        : messageOf(error),
    );
    process.exitCode = codeOf(error) === 'NOT_CONFIRMED' ? EXIT.notConfirmed : EXIT.failed;
  }
}
