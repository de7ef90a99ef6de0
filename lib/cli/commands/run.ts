import { type Command, Option } from 'commander';
import { OutboxError } from '../../errors.ts';
import { stderrLog } from '../../log.ts';
import { dryRun } from '../../operations/dry-run.ts';
import { STATEMENT_SECONDS } from '../../operations/perform.ts';
import { RELAY_POOL, runRelay } from '../../run.ts';
import { fromText, relaySettings, runSettings } from '../../settings.ts';
import { parseFlags, stopSignal, subcommand, withDatabase, withFlags } from '../command.ts';
import { printEach } from '../output.ts';

const flagSettings = relaySettings.extend(runSettings.shape);

// Every subcommand already has --table.
const own = flagSettings.omit({ table: true }).shape;

export const run: Command = withFlags(subcommand('run', 'relay events until stopped'), own)
  .option('--drain', 'exit once nothing sendable is left')
  .option('--rebind', 'take over an outbox that is bound to another source or destination')
  .addOption(
    new Option('--dry-run', 'print the pending events as they would be sent, and change nothing').conflicts([
      'rebind',
      'listen',
    ]),
  )
  .action(async ({ drain, rebind, ...flags }: { drain?: boolean; rebind?: boolean; dryRun?: boolean }) => {
    const settings = parseFlags(flagSettings, fromText(flagSettings, flags));
    if (flags.dryRun)
      return withDatabase((sql) => printEach(dryRun(sql, settings)), { timeoutSeconds: STATEMENT_SECONDS });
    const signal = stopSignal();
    const summary = await withDatabase((database) => runRelay({ ...settings, database, drain, rebind, signal }), {
      ...RELAY_POOL,
    });
    stderrLog.info('The relay has ended', { ...summary });
    if (drain && summary.ended !== 'drained') {
      throw new OutboxError(
        'INTERRUPTED',
        'Stopped before the outbox was drained.',
        'Run the command again to finish.',
      );
    }
  });
