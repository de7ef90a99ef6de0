import * as z from 'zod';
import { OutboxError } from '../../errors.ts';
import type { OutboxEvent } from '../../event/event.ts';
import { MAX_PAYLOAD_BYTES } from '../../event/payload.ts';
import { bucketName, settings } from '../../settings.ts';
import { type ArchiveLocation, locateArchive } from '../archive.ts';
import { filters, ids, timeOrAge } from '../fields.ts';
import { defineOperation, jsonBytes, MAX_REPLY_BYTES } from '../operation.ts';
import { type Omitted, omittedFrom, openHistory, type Position, position, readPublished } from '../published.ts';
import { readLocated } from '../rows/find.ts';
import { LOCATOR } from '../rows/query.ts';
import { readPolicy } from '../state.ts';

const PAGE_ROWS = 10_000;

/** A published event as the table or the archive has it, with what decides its place in the history. */
export interface StoredEvent extends Omit<OutboxEvent, 'source' | 'keyScope' | 'outboxUid' | 'sequence' | 'epoch'> {
  /** Null if another relay sent it. */
  readonly sequence: string | null;
  readonly beforeAdoption: boolean;
  /** The row's primary key, if that is one integer. */
  readonly serial: number;
}

export interface EventPage extends Pick<OutboxEvent, 'source' | 'keyScope' | 'outboxUid'> {
  readonly events: readonly StoredEvent[];
  /** The `after` of the next step, or null after the last. */
  readonly next: Position | null;
  readonly serialColumn?: string;
  /** In the last step. */
  readonly omitted?: Omitted;
  readonly archive?: ArchiveLocation;
}

/** The caller sends the events with its own credentials, since a stack's functions may reach only its destination. */
export const readEvents = defineOperation({
  access: 'look',
  request: z.strictObject({
    ...filters,
    ids: ids.optional(),
    since: timeOrAge.optional(),
    until: timeOrAge.optional(),
    source: settings.shape.source.optional(),
    archiveBucket: bucketName.optional(),
    after: position.optional(),
  }),
  async run(target, request): Promise<EventPage> {
    const { outbox, deployment, source, keyScope } = await openHistory(target, request);
    const { layout } = outbox;
    const [key, another] = layout.table.primaryKey;
    const serialColumn = !another && /^int[248]$/.test(layout.typeOf(key) ?? '') ? key : undefined;
    const columns = `${LOCATOR} as locator, t.relay_order is null as "beforeAdoption",
      ${serialColumn ? layout.row('t').column(serialColumn) : 0}::float8 as serial`;
    type Listed = Pick<StoredEvent, 'beforeAdoption' | 'serial'> & { locator: string };
    const { rows, next } = await readPublished<Listed>(outbox, request, columns, PAGE_ROWS, request.after);

    // As base64, a payload is a third longer.
    const maxBytes = deployment ? MAX_REPLY_BYTES : 2 * MAX_PAYLOAD_BYTES;
    const locators = rows.map(({ locator }) => locator);
    const events: StoredEvent[] = [];
    let bytes = 0;
    for await (const { locator, summary, contents } of readLocated(outbox, locators, maxBytes)) {
      const listed = rows[events.length];
      // The row before it has changed since it was listed, so the next step lists it again.
      if (locator !== listed?.locator) break;
      const size = jsonBytes(contents);
      if (!contents || size > maxBytes || contents.problem) {
        const reason = contents?.problem ?? `It is too large${deployment ? ' to read through a stack' : ''}.`;
        const problem = `Event ${summary.id}, published at ${summary.publishedAt}, cannot be sent. ${reason}`;
        throw new OutboxError('BAD_EVENT', problem, 'Nothing was sent. Leave it out with --since and --until.');
      }
      bytes += size;
      if (bytes > MAX_REPLY_BYTES && events.length > 0) break;
      const { sequence, createdAt: time } = summary;
      const { beforeAdoption, serial } = listed;
      events.push({ ...contents, payloadKind: layout.payloadKind, time, sequence, beforeAdoption, serial });
    }

    const page = { source, keyScope, outboxUid: outbox.uid, events, serialColumn };
    if (events.length < rows.length)
      return { ...page, next: rows[events.length - 1]?.position ?? request.after ?? [0] };
    if (next) return { ...page, next };
    const policy = deployment ?? (await readPolicy(outbox));
    const archive = await locateArchive(outbox, request.archiveBucket ?? policy.archiveBucket);
    return { ...page, next, omitted: await omittedFrom(outbox, request), archive };
  },
});
