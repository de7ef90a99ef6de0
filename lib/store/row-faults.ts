import { codeOf, messageOf } from '../errors.ts';

/** SQLSTATE classes that one row can cause: bad data, a constraint, a size limit, or a trigger's own exception. */
const ROW_FAULT = /^(22|23|54|P0)[0-9A-Z]{3}$/;

export function isRowFault(error: unknown): boolean {
  return ROW_FAULT.test(codeOf(error) ?? '');
}

export const refusal = (error: unknown): string => `the table refuses an update of a pending row: ${messageOf(error)}`;

/** Runs `work` on all items at once. If a row is at fault it halves them, until `alone` has the one to blame. */
export async function isolating<Item, Result>(
  items: readonly Item[],
  work: (items: readonly Item[]) => Promise<Result>,
  alone: (item: Item, error: unknown) => Promise<Result>,
): Promise<Result[]> {
  try {
    return [await work(items)];
  } catch (error) {
    if (!isRowFault(error)) throw error;
    if (items.length === 1) return [await alone(items[0] as Item, error)];
    const half = items.length >> 1;
    return [
      ...(await isolating(items.slice(0, half), work, alone)),
      ...(await isolating(items.slice(half), work, alone)),
    ];
  }
}
