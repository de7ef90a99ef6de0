import type { Outbox } from '../../store/outbox.ts';
import { described, type FoundRow, type RowSummary, summaryAt } from './describe.ts';
import { BITMAP_PLANS, IS_PICKED, Parameters, PICKED } from './query.ts';
import { type Selection, selected } from './selection.ts';

/** A page holds at most 8 MiB of contents. A larger event is read on its own. */
const PAGE_ROWS = 250;
const PAGED_BYTES = 32 * 2 ** 10;

/** An aggregate's first pending event, and the events behind a given one. */
export interface Queue {
  readonly head: RowSummary | null;
  readonly first: readonly RowSummary[];
  readonly count: number;
}

/** The first rows of a selection. Only ctids are sorted, and only the rows that are returned are described. */
export function findRows(outbox: Outbox, selection: Selection, limit: number, maxBytes = 0): Promise<FoundRow[]> {
  const { layout } = outbox;
  const parameters = new Parameters();
  const text = `with picked as materialized (
      select t.tableoid, t.ctid from ${layout.relation} t where ${selected(layout, selection, parameters)}
      order by ${layout.sendOrder} limit ${limit})
    select described.* from picked, ${described(layout, maxBytes)}`;
  return outbox.query(text, parameters.values, BITMAP_PLANS);
}

/** Those of the rows that have not changed, in order, with their contents if these are within `maxBytes`. */
export async function* readLocated(
  outbox: Outbox,
  locators: readonly string[],
  maxBytes: number,
): AsyncGenerator<FoundRow & { readonly locator: string }> {
  const { layout } = outbox;
  const find = (some: readonly string[], bytes: number): Promise<(FoundRow & { locator: string })[]> => {
    const text = `select picked.locator, described.*
      from ${PICKED}, lateral (select from ${layout.relation} t where ${IS_PICKED} offset 0) unchanged, ${described(layout, bytes)}
      order by picked.n`;
    return outbox.query(text, [some], BITMAP_PLANS);
  };
  for (let start = 0; start < locators.length; start += PAGE_ROWS) {
    for (const row of await find(locators.slice(start, start + PAGE_ROWS), PAGED_BYTES)) {
      const readAlone = !row.contents && Math.max(row.bytes, row.nameBytes) <= maxBytes;
      yield* readAlone ? await find([row.locator], maxBytes) : [row];
    }
  }
}

export async function readQueue(outbox: Outbox, row: FoundRow, limit: number): Promise<Queue> {
  if (row.key === null) return { head: null, first: [], count: 0 };
  const { layout } = outbox;
  const { queued, key } = layout.row('t');
  const text = `with queue as materialized (
      select t.tableoid, t.ctid, array[${layout.sendOrder}] as rank from ${layout.relation} t where ${queued} and ${key} = $1::bigint
    ), summarised as not materialized (
      select rank, ${summaryAt(layout, 'sorted')} as summary from (select * from queue order by rank) sorted)
    select (select summary from summarised order by rank limit 1) as head, count(*)::int as count,
      array_to_json(array(select summary from summarised where rank > $2::text::numeric[] order by rank limit $3)) as first
    from queue where rank > $2::text::numeric[]`;
  return (await outbox.query<Queue>(text, [row.key, row.order, limit], BITMAP_PLANS))[0] as Queue;
}
