import { OutboxError } from '../../errors.ts';
import type { Layout } from '../../table/layout.ts';
import { jsonBytes, MAX_REPLY_BYTES } from '../operation.ts';
import type { FoundRow, RowSummary } from '../rows/describe.ts';
import type { Parameters } from '../rows/query.ts';
import { type Filters, filtered } from '../rows/selection.ts';

export const LISTED_STATES = ['pending', 'parked', 'delayed', 'discarded', 'published', 'any'] as const;
export type ListedState = (typeof LISTED_STATES)[number];

/** The gap just after (`a`) or before (`b`) a row, and that row's key. The row itself may be gone. */
export const CURSOR = /^[ab][\w:.+ -]{1,200}$/;
export const CURSOR_HINT = 'use the value that the previous page gave';

export const wrongCursor = (): OutboxError =>
  new OutboxError('BAD_SETTING', `That position does not belong to this list: ${CURSOR_HINT}.`, 'Or leave it out.');

export interface Search extends Omit<Filters, 'ids'> {
  readonly state: ListedState;
  readonly id?: string;
  /** Bounds on the publish time, or on the creation time of a row that has none. */
  readonly since?: string;
  readonly until?: string;
  readonly after?: string;
  readonly before?: string;
  readonly limit: number;
}

/** How far a search looked. Only one of published events ever stops short. */
export interface Searched {
  readonly rows: number;
  /** If true, there may be more matches although the page is not full. */
  readonly timedOut: boolean;
  /** The publish time, or else the creation time, of the last row examined. */
  readonly reached: string | null;
}

export interface Page {
  readonly events: readonly RowSummary[];
  /** The `after` of the next page and the `before` of the previous one. Null where the list ends. */
  readonly next: string | null;
  readonly previous: string | null;
  /** The length of the whole list. Only a search by aggregate or indexed id knows it. */
  readonly total: number | null;
  readonly searched: Searched;
}

export interface Match extends FoundRow {
  /** Its key in the list. */
  readonly position: string;
}

/** Pasted text often brings a space along, but an id may really have one, so both spellings match. */
export function matching(layout: Layout, search: Search, parameters: Parameters): string {
  const { id, type, aggregate, aggregateType, cause } = search;
  const conditions = Object.entries({ id, type, aggregate, aggregateType, cause }).flatMap(([key, typed]) => {
    if (!typed) return [];
    const spellings = [...new Set([typed, typed.trim() || typed])];
    const filters = key === 'id' ? [{ ids: spellings }] : spellings.map((value) => ({ [key]: value }));
    return `(${filters.map((filter) => filtered(layout, filter, parameters)).join(' or ')})`;
  });
  return conditions.join(' and ') || 'true';
}

interface Matches extends Pick<Page, 'next' | 'previous'> {
  /** In the list's order. */
  readonly matches: readonly Match[];
}

/** If the rows overfill a reply, those furthest from the cursor are left for another page. */
export function fitted(
  { matches, previous, next }: Matches,
  backwards: boolean,
): Pick<Page, 'events' | 'next' | 'previous'> {
  let bytes = 0;
  const kept = (backwards ? matches.toReversed() : matches).filter(({ summary }) => {
    bytes += jsonBytes(summary);
    return bytes <= MAX_REPLY_BYTES;
  });
  const events = kept.map(({ summary }) => summary);
  const cut = kept.length < matches.length && kept.at(-1)?.position;
  return backwards
    ? { events: events.reverse(), previous: cut ? `b${cut}` : previous, next }
    : { events, previous, next: cut ? `a${cut}` : next };
}
