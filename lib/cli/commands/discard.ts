import type { Command } from 'commander';
import { REQUESTS } from '../../operations/request-schemas.ts';
import type { DiscardPreview } from '../../operations/retry-discard.ts';
import { count, number } from '../../operations/wording.ts';
import { parseFlags } from '../command.ts';
import { confirm } from '../confirm.ts';
import { assertChosen, type FilterFlags, filtersOf, withFilters } from '../filters.ts';
import { amendInSteps } from '../retry-discard.ts';
import { operation, withOperator } from '../target.ts';

function consequence({ rows, parked, inFlight, maybeDelivered }: DiscardPreview): string {
  return [
    `This discards ${count(rows, 'event')} (${number(parked)} parked): the rows are kept but never sent, and later events go on without them.`,
    inFlight > 0 && `A relay holds ${number(inFlight)}, which will be left alone while it does.`,
    maybeDelivered > 0 &&
      `${count(maybeDelivered, 'event')} passed through a relay earlier, and may have been delivered.`,
  ]
    .filter(Boolean)
    .join(' ');
}

export const discard: Command = withFilters(operation('discard', 'give up on unpublished events, and keep their rows'))
  .argument('[id...]', 'the events to discard')
  .option('--parked', 'only parked events; alone, all of them')
  .option('-y, --yes', 'do not ask')
  .action(async (ids: string[], flags: FilterFlags & { parked?: boolean; yes?: boolean }) => {
    const request = parseFlags(REQUESTS.previewDiscard, { ...filtersOf(flags, ids), parked: flags.parked });
    assertChosen(filtersOf(flags, ids), flags.parked, '--parked');
    await withOperator(flags, async (ask) => {
      const preview = await ask('previewDiscard', request);
      // Naming a parked event leaves no doubt of what is meant, and a replay brings it back.
      const plain = ids.length > 0 && preview.parked === preview.rows;
      if (preview.rows > 0 && !plain) await confirm(consequence(preview), flags.yes);
      await amendInSteps('Discarded', flags, ({ worklist }) =>
        ask('discard', { ...request, worklist, asOf: preview.asOf }),
      );
    });
  });
