import type { Command } from 'commander';
import { REQUESTS } from '../../operations/request-schemas.ts';
import { parseFlags } from '../command.ts';
import { assertChosen, type FilterFlags, filtersOf, withFilters } from '../filters.ts';
import { amendInSteps } from '../retry-discard.ts';
import { operation, withOperator } from '../target.ts';

export const retry: Command = withFilters(operation('retry', 'try parked events again, in their place in line'))
  .argument('[id...]', 'the events to retry')
  .option('--all', 'every parked event')
  .option('-y, --yes', 'accepted for scripts; a retry never asks')
  .action(async (ids: string[], flags: FilterFlags & { all?: boolean }) => {
    const request = parseFlags(REQUESTS.retry, filtersOf(flags, ids));
    assertChosen(filtersOf(flags, ids), flags.all, '--all');
    await withOperator(flags, (ask) =>
      amendInSteps('Retried', flags, (progress) => ask('retry', { ...request, ...progress })),
    );
  });
