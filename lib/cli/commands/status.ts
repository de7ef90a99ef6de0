import type { Command } from 'commander';
import { EXIT, print, write } from '../output.ts';
import { statusLines } from '../status-view.ts';
import { watch } from '../status-watch.ts';
import { operation, type TargetFlags, withOperator } from '../target.ts';

export const status: Command = operation('status', 'show what is waiting, and why')
  .option('--watch', 'keep it up to date, with trends and the time to drain')
  .option('--check', 'exit with 2 if an event is stale or something needs a person')
  .action((flags: TargetFlags & { watch?: boolean; check?: boolean }) =>
    withOperator(flags, async (ask) => {
      if (flags.watch) return watch(ask, flags);
      const result = await ask('status', {});
      if (flags.json) print(JSON.stringify(result));
      else write(statusLines(result, flags));
      if (flags.check && (result.stale > 0 || result.diagnosis.level === 'problem')) process.exitCode = EXIT.attention;
    }),
  );
