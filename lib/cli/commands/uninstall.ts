import type { Command } from 'commander';
import { uninstallOutbox } from '../../operations/uninstall.ts';
import { settings } from '../../settings.ts';
import { parseFlags, subcommand, withDatabase } from '../command.ts';
import { print } from '../output.ts';

export const uninstall: Command = subcommand('uninstall', 'remove what migrate added; the table and its rows stay')
  .option('--keep-pending', 'go ahead although rows are pending, because another relay takes over')
  .action(async ({ keepPending, ...flags }: { keepPending?: boolean }) => {
    const { table } = parseFlags(settings.pick({ table: true }), flags);
    const { outcome } = await withDatabase((sql) => uninstallOutbox(sql, { table, keepPending }));
    print(`${table}: ${outcome}`);
  });
