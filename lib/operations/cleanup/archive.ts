// An upload can put back a payload that `erase` has just deleted from the table. So each is announced in the registry
// before its rows are read, and `erase` searches the archive only once the uploads that it finds there have ended.
import { statusOf } from '../../destinations/failures.ts';
import { OutboxError } from '../../errors.ts';
import { utcText } from '../../postgres/time.ts';
import type { Outbox } from '../../store/outbox.ts';
import { sleep } from '../../waiting.ts';
import { type Archive, NO_DAY } from '../archive.ts';
import type { ExpiredRow } from './queries.ts';

const UPLOAD_MS = 60_000;
/** For S3 to finish with a request that was cut off. */
const GRACE_MS = 5000;
/** A sparse history could otherwise need more objects for one batch than there is time for. */
const MAX_DAYS = 100;

const UNDER_WAY = 'unnest(uploads) deadline where deadline > now()';

/** Stores the first of the rows that `read` gives, and returns those. */
export async function archiveBatch(
  outbox: Outbox,
  archive: Archive,
  read: () => Promise<ExpiredRow[]>,
): Promise<ExpiredRow[]> {
  const { number } = outbox.layout;
  const signal = AbortSignal.timeout(UPLOAD_MS);
  const [upload] = await outbox.query<{ deadline: string }>(
    `update outbox_relay.outboxes
    set uploads = array(select deadline from ${UNDER_WAY}) || clock_timestamp() + $2::float8 * interval '1 ms'
    where number = $1 returning ${utcText('uploads[cardinality(uploads)]')} as deadline`,
    [number, UPLOAD_MS + GRACE_MS],
  );
  const ended = (): Promise<unknown> =>
    outbox.query(
      'update outbox_relay.outboxes set uploads = array_remove(uploads, $2::text::timestamptz) where number = $1',
      [number, upload?.deadline ?? null],
    );

  const days = byDay(await read());
  try {
    for (const [day, rows] of days) await archive.add(day, rows.map(lineOf), signal);
  } catch (error) {
    const { problem, remedy, cause } = error as OutboxError;
    // Unless S3 has refused it, the object may still appear.
    if ((statusOf(cause) ?? 500) < 500) await ended();
    throw new OutboxError('ARCHIVE_FAILED', `Rows could not be archived, so they were kept. ${problem}`, remedy, {
      cause,
    });
  }
  await ended();
  return [...days.values()].flat();
}

/** Waits for the uploads that are under way now, and for no later ones. */
export async function awaitUploads(outbox: Outbox): Promise<void> {
  const underWay = `select ${utcText('deadline')} as deadline from outbox_relay.outboxes, ${UNDER_WAY} and number = $1`;
  const read = (text: string, ...values: string[]): Promise<{ deadline: string }[]> =>
    outbox.query(text, [outbox.layout.number, ...values]);
  for (const { deadline } of await read(underWay)) {
    while ((await read(`${underWay} and deadline = $2::text::timestamptz`, deadline)).length > 0) await sleep(100);
  }
}

const lineOf = (row: ExpiredRow): string => JSON.stringify({ ...row, locator: undefined, position: undefined });

function byDay(rows: readonly ExpiredRow[]): Map<string, ExpiredRow[]> {
  const days = new Map<string, ExpiredRow[]>();
  for (const row of rows) {
    const day = row.position?.match(/^\d{4}-\d\d-\d\d/)?.[0] ?? NO_DAY;
    if (!days.has(day) && days.size === MAX_DAYS) break;
    const ofDay = days.get(day) ?? [];
    days.set(day, ofDay);
    ofDay.push(row);
  }
  return days;
}
