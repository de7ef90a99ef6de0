import * as z from 'zod';
import { DEFAULT_INBOX } from '../../consumer/inbox/tables.ts';
import { SEQUENCE_DIGITS } from '../../event/event.ts';
import { utcText } from '../../postgres/time.ts';
import { setting, settings } from '../../settings.ts';
import { filters, text, timeOrAge } from '../fields.ts';
import { defineOperation, jsonBytes, MAX_REPLY_BYTES } from '../operation.ts';
import { type Omitted, omittedFrom, openHistory, type Position, position, readPublished } from '../published.ts';
import { namesOf } from '../rows/describe.ts';
import { type Changed, readChanged } from './changed.ts';
import { type Comparison, compareWithInbox, type PublishedEvent } from './inbox.ts';

/** Each page rereads the rows that share a publish time with its first, and one UPDATE may have given millions the same. */
const PAGE_ROWS = 40_000;
const STACK_PAGE_ROWS = 12_000;

export interface Verified {
  readonly source: string;
  readonly compared: number;
  /** The `after` of the next step, or null after the last. */
  readonly next: Position | null;
  /** With `inboxElsewhere`, the events are for the caller to compare. */
  readonly result: Comparison | { readonly events: readonly PublishedEvent[] };
  /** In the last step. */
  readonly omitted?: Omitted & Changed;
}

export const verify = defineOperation({
  access: 'look',
  summary: "list the published events that a consumer's inbox lacks",
  request: z.strictObject({
    consumer: setting(text, "The consumer's name in the inbox", { value: 'name' }),
    inboxTable: setting(text.default(DEFAULT_INBOX), "The inbox, in INBOX_DATABASE_URL or else the outbox's database", {
      value: '[schema.]name',
    }),
    source: setting(settings.shape.source.optional(), 'The source that the events were sent with', {
      value: 'name',
      unset: "the outbox's",
    }),
    ...filters,
    since: setting(timeOrAge.optional(), 'Published at or after this: 2027-01-02T09:30:00Z, or an age such as 2h', {
      value: 'time',
      unset: 'all that is kept',
    }),
    until: setting(timeOrAge.prefault('5m'), 'Published before this time or age', { value: 'time', unset: '5m' }),
    inboxElsewhere: z.boolean().default(false),
    after: position.optional(),
  }),
  /** One page. */
  async run(target, request): Promise<Verified> {
    const { outbox, source } = await openHistory(target, request);
    const t = outbox.layout.row('t');
    const fields = {
      ...namesOf(outbox.layout),
      sequence: `lpad(t.relay_sequence::text, ${SEQUENCE_DIGITS}, '0')`,
      createdAt: t.time,
      publishedAt: utcText(t.publishedAt),
    };
    const columns = Object.entries(fields).map(([name, value]) => `${value} as "${name}"`);
    const inStack = target.site.deployment !== undefined;
    const limit = inStack ? STACK_PAGE_ROWS : PAGE_ROWS;
    let { rows, next } = await readPublished<PublishedEvent>(outbox, request, columns.join(', '), limit, request.after);
    while (inStack && rows.length > 1 && jsonBytes(rows) > MAX_REPLY_BYTES) {
      rows = rows.slice(0, rows.length / 2);
      next = rows.at(-1)?.position as Position;
    }
    const events = rows.map(({ position: _, ...event }) => event);

    const { inboxElsewhere } = request;
    const result = inboxElsewhere ? { events } : await compareWithInbox(outbox.sql, { ...request, source }, events);
    return {
      source,
      compared: events.length,
      next,
      result,
      omitted: next ? undefined : { ...(await omittedFrom(outbox, request)), ...(await readChanged(outbox, request)) },
    };
  },
});
