import type { Command } from 'commander';
import { OutboxError } from '../errors.ts';
import type { Filters } from '../operations/request-schemas.ts';
import type { TargetFlags } from './target.ts';

export type FilterFlags = TargetFlags & Omit<Filters, 'ids'>;

export function withFilters(command: Command): Command {
  return command
    .option('--aggregate <id>', 'only events of this aggregate')
    .option('--aggregate-type <type>', 'only events of aggregates of this type')
    .option('--type <type>', 'only events of this type');
}

export function filtersOf(
  { type, aggregate, aggregateType }: FilterFlags,
  ids: string[] = [],
): Omit<Filters, 'ids'> & { ids?: string[] } {
  return { type, aggregate, aggregateType, ...(ids.length > 0 && { ids }) };
}

/** An empty shell variable must never turn "these events" into "all events". */
export function assertChosen(filters: Filters, everything: boolean | undefined, flag: string): void {
  if (everything || Object.values(filters).some((value) => value !== undefined)) return;
  throw new OutboxError('BAD_SETTING', 'No events were chosen.', `Give their ids, a filter, or ${flag}.`);
}
