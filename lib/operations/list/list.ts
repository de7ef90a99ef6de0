import * as z from 'zod';
import { OutboxError } from '../../errors.ts';
import { matching, setting } from '../../settings.ts';
import { cause, filters, pageSize, text, timeOrAge } from '../fields.ts';
import { defineOperation } from '../operation.ts';
import { readSnapshot } from '../rows/selection.ts';
import { namingLocks } from '../status/locks.ts';
import type { Target } from '../target.ts';
import { eventTable, otherPages } from '../wording.ts';
import { readOrdered } from './ordered.ts';
import { CURSOR, CURSOR_HINT, LISTED_STATES, type Page, type Search } from './page.ts';
import { searchPublished } from './published.ts';

const cursor = matching(CURSOR, CURSOR_HINT).optional();
const paging = {
  limit: setting(pageSize, 'The size of a page, up to 1000', { value: 'events' }),
  after: setting(cursor, 'Go on to the page after this position', { value: 'position' }),
  before: setting(cursor, 'Go back to the page before this position', { value: 'position' }),
};

export const list = defineOperation({
  access: 'look',
  summary: 'list or search events: unpublished ones oldest first, published ones newest first',
  request: z.strictObject({
    state: z.enum(LISTED_STATES).default('pending'),
    id: setting(text.optional(), 'Only the event with this id', { value: 'id' }),
    ...filters,
    cause,
    since: setting(timeOrAge.optional(), 'Published, or else created, at or after this time or age', { value: 'time' }),
    until: setting(timeOrAge.optional(), 'Published, or else created, before this time or age', { value: 'time' }),
    ...paging,
  }),
  run: (target, request) => readPage(target, request),
});

export const aggregate = defineOperation({
  access: 'look',
  summary: "show one aggregate's events in order, published and unpublished",
  argument: 'aggregate',
  request: z.strictObject({
    aggregate: setting(text, "The aggregate's id", { value: 'id' }),
    aggregateType: filters.aggregateType,
    ...paging,
  }),
  run: (target, request) => readPage(target, { ...request, state: 'any' }, true),
  print: (page) => (page.total ? [...eventTable(page.events), ...otherPages(page)] : ['This aggregate has no events.']),
});

/** A change of events that were picked from the page takes its `snapshot`. */
async function readPage(target: Target, request: Search, atHead = false): Promise<Page & { snapshot: string }> {
  if (request.after && request.before) {
    throw new OutboxError('BAD_SETTING', 'A page is either after a position or before one.', 'Give one of the two.');
  }
  const { outbox } = await target.open();
  const { mapping, table } = outbox.layout;
  // An id that no index finds is searched for like a type.
  const hasIndex = [...table.unique, table.primaryKey[0]].some((column) => column && column === mapping.id);
  const named = Boolean(request.aggregate ?? (hasIndex && request.id));
  const byPublishTime = request.state === 'published' && !named;
  const snapshot = await readSnapshot(outbox);
  const page = byPublishTime ? searchPublished(outbox, request) : readOrdered(outbox, request, { named, atHead });
  return { ...(await namingLocks(outbox, page)), snapshot };
}
