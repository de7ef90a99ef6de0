import { codeOf } from '../../errors.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import type { Outbox } from '../../store/outbox.ts';
import { STEP_MS } from '../operation.ts';
import { described } from '../rows/describe.ts';
import { INDEX_PLANS, Parameters } from '../rows/query.ts';
import { creationTime } from '../rows/states.ts';
import { fitted, type Match, matching, type Page, type Search, wrongCursor } from './page.ts';
import { publishedRanges, type Range } from './ranges.ts';

const publishedSql = sqlFile<string>(import.meta.url, 'published.sql');

const MAX_SLICE_ROWS = 50_000;
const INVALID_VALUE = /^22(P02|003|007|008|009)$/;

interface Slice {
  /** The number of the range. A position is that number and the values of the range's keys. */
  readonly number: number;
  /** Where the slice starts, unless that is an end of the range. */
  readonly cursor?: string;
  readonly rows: number;
}

/** Reads the index of published rows slice by slice, until it has a page and knows whether there is more, or time is up. */
export async function searchPublished(outbox: Outbox, request: Search, maxMs = STEP_MS): Promise<Page> {
  const { limit, after = null, before = null } = request;
  const deadline = performance.now() + maxMs;
  const ranges = publishedRanges(outbox.layout);
  const backwards = before !== null;
  const found: Match[] = [];
  const searched = { rows: 0, timedOut: false, reached: null as string | null };
  const beyond = ({ position }: Match): string => (backwards ? 'b' : 'a') + position;

  function page(more: string | null): Page {
    const ends = backwards ? { previous: more, next: before } : { previous: after, next: more };
    return {
      ...fitted({ matches: backwards ? found.toReversed() : found, ...ends }, backwards),
      total: null,
      searched,
    };
  }

  const cursor = before ?? after ?? undefined;
  let slice: Slice = { number: cursor ? Number.parseInt(cursor.slice(1), 10) : 0, cursor, rows: limit + 1 };
  if (cursor && cursor.split('_').length - 1 !== ranges[slice.number]?.keys.length) throw wrongCursor();

  for (let range = ranges[slice.number]; range; range = ranges[slice.number]) {
    const rows = await readSlice(outbox, request, range, slice);
    found.push(...rows.filter(({ matches }) => matches));
    if (found.splice(limit).length > 0) return page(beyond(found.at(-1) as Match));
    const last = rows.at(-1);
    searched.rows += last?.n ?? 0;
    searched.reached = last ? (last.summary.publishedAt ?? last.summary.createdAt) : searched.reached;
    if (last?.n !== slice.rows) slice = { number: slice.number + (backwards ? -1 : 1), rows: slice.rows };
    else if (performance.now() <= deadline) {
      slice = { ...slice, cursor: beyond(last), rows: Math.min(slice.rows * 8, MAX_SLICE_ROWS) };
    } else {
      searched.timedOut = true;
      return page(beyond(last));
    }
  }
  return page(null);
}

async function readSlice(
  outbox: Outbox,
  request: Search,
  range: Range,
  { number, cursor, rows }: Slice,
): Promise<(Match & { matches: boolean; n: number })[]> {
  const { layout } = outbox;
  const parameters = new Parameters();
  const backwards = request.before !== undefined;
  const keys = range.keys.map(([sql]) => sql);
  const within = [range.where];
  // A range that must be sorted is read whole anyway, so it is filtered first, and one slice is enough.
  const matches = range.sorts ? within : [];
  matches.push(matching(layout, request, parameters));

  if (cursor) {
    const [, ...values] = cursor.split('_');
    const bounds = range.keys.map(([, type], index) => parameters.add(values[index] || null, `text::${type}`));
    const inclusive = cursor.startsWith(backwards ? 'a' : 'b');
    within.push(`(${keys}) ${backwards ? '>' : '<'}${inclusive ? '=' : ''} (${bounds})`);
  }
  for (const [operator, time] of Object.entries({ '>=': request.since, '<': request.until })) {
    if (time === undefined) continue;
    const bound = parameters.time(time);
    if (range.byPublishTime) within.push(`${keys[0]} ${operator} ${layout.timeFor(layout.publishedColumn, bound)}`);
    else matches.push(`${creationTime(layout)} ${operator} ${bound}`);
  }

  const text = publishedSql({
    table: layout.relation,
    range: within.join(' and '),
    keys: keys.map((key, index) => `${key} as key${index}`).join(', '),
    order: [range.fixed ?? [], keys]
      .flat()
      .map((key) => (backwards ? key : `${key} desc`))
      .join(', '),
    position: [number, ...keys.map((_, index) => `to_json(key${index}) #>> '{}'`)].join(", '_', "),
    matches: range.sorts ? 'true' : matches.join(' and '),
    sliceRows: rows,
    maxMatches: request.limit + 1,
    described: described(layout),
  });
  const settings = { ...INDEX_PLANS.settings, enable_sort: range.sorts ? 'on' : 'off' };
  return outbox.query<never>(text, parameters.values, { settings }).catch((error: unknown) => {
    throw cursor && INVALID_VALUE.test(codeOf(error) ?? '') ? wrongCursor() : error;
  });
}
