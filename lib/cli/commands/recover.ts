import type { Command } from 'commander';
import { EXIT, report, withProgress } from '../output.ts';
import { operation, type TargetFlags, withOperator } from '../target.ts';

export const recover: Command = operation('recover', "replace log capture's lost replication slot").action(
  async (flags: TargetFlags) => {
    const recovery = await withOperator(flags, (ask) =>
      withProgress((show) => {
        show('Recovering. A new slot waits for open transactions to end…');
        return ask('recover', {});
      }),
    );
    report(flags, recovery, [recovery.report]);
    if (recovery.outcome === 'unfinished') process.exitCode = EXIT.attention;
  },
);
