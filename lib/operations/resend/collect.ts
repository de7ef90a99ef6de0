import { randomUUID } from 'node:crypto';
import { OutboxError } from '../../errors.ts';
import { type OutboxEvent, SEQUENCE_DIGITS } from '../../event/event.ts';
import { Archive, type ArchivedRecord, describeForeign, NO_DAY } from '../archive.ts';
import type { Ask, Request } from '../perform.ts';
import { microsecondsOf, type Omitted } from '../published.ts';
import { spellingsOf } from '../rows/selection.ts';
import { FIRST_CLOCK_SEQUENCE } from '../rows/states.ts';
import type { EventPage, StoredEvent } from './read.ts';
import type { Sorter } from './sorter.ts';

export interface HistoryRequest extends Request<'readEvents'> {
  readonly fromArchive?: boolean;
  readonly includeOthers?: boolean;
}

export interface History extends Omitted {
  /** How many objects of the archive were left out, as another outbox's. */
  readonly foreign: number;
  /** In order, each with its rank, which never falls. Leaves out the ranks up to `after`. */
  events(after?: number): Generator<[rank: number, event: OutboxEvent]>;
}

/** Reads a selection into `sorter`. Neither the table's index nor the archive has the order of sending. */
export async function collect(
  ask: Ask,
  { fromArchive, includeOthers, ...request }: HistoryRequest,
  sorter: Sorter<StoredEvent>,
  onProgress: () => void,
): Promise<History> {
  const add = (events: readonly StoredEvent[]): void => {
    for (const event of events) sorter.add(rankOf(event), event.serial, event);
    onProgress();
  };
  // The table comes first, so a row that cleanup takes meanwhile is found in the archive.
  let page: EventPage | undefined;
  do {
    page = await ask('readEvents', { ...request, after: page?.next ?? undefined });
    add(page.events);
  } while (page.next);
  const { source, keyScope, outboxUid, archive: location, serialColumn } = page;
  const omitted = page.omitted as Omitted;

  let foreign = 0;
  if (fromArchive) {
    if (!location)
      throw new OutboxError('BAD_SETTING', 'This outbox has no archive on record.', 'Add --archive-bucket.');
    const archive = await Archive.open(location);
    let read = 0;
    try {
      for await (const key of archive.keys()) {
        if (archive.isForeign(key) && !includeOthers) {
          foreign++;
          continue;
        }
        read++;
        add((await readSelected(archive, key, request)).map((record) => storedEventOf(record, serialColumn)));
      }
    } finally {
      archive.bucket.close();
    }
    if (read === 0 && omitted.cleanedBefore !== null) {
      const problem = `Cleanup has deleted events, but there is no archive of them at s3://${location.bucket}/${location.prefix}.`;
      const remedy =
        foreign > 0
          ? `It has only ${describeForeign(foreign)}`
          : 'Check --archive-bucket, or leave out --from-archive.';
      throw new OutboxError('NO_HISTORY', problem, remedy);
    }
  }

  // A FIFO queue or topic would otherwise drop what it has had in the last five minutes.
  const epoch = randomUUID();
  function* events(after = -1): ReturnType<History['events']> {
    const seen = { rank: Number.NaN, ids: new Set<string>() };
    let given = 0;
    for (const [rank, event] of sorter.sorted(after)) {
      if (rank !== seen.rank) Object.assign(seen, { rank, ids: new Set() });
      // A cleanup that crashed has left a row in the archive twice, or both there and in the table.
      if (seen.ids.has(event.id)) continue;
      seen.ids.add(event.id);
      if (event.sequence === null) given = Math.max(given + 1, rank);
      const sequence = event.sequence ?? String(given).padStart(SEQUENCE_DIGITS, '0');
      yield [rank, { ...event, source, keyScope, outboxUid, sequence, epoch }];
    }
  }
  return { ...omitted, foreign, events };
}

/** A sequence is a clock reading, so a row that has none goes by its creation, and before all others if it predates them. */
function rankOf({ sequence, beforeAdoption, time }: StoredEvent): number {
  if (Number(sequence) >= FIRST_CLOCK_SEQUENCE) return Number(sequence);
  const created = Math.max(microsecondsOf(time), 0);
  return sequence === null && !beforeAdoption ? created : Math.min(Math.floor(created / 10), FIRST_CLOCK_SEQUENCE - 1);
}

async function readSelected(archive: Archive, key: string, request: Request<'readEvents'>): Promise<ArchivedRecord[]> {
  const { since, until, ids } = request;
  const from = since ? microsecondsOf(since) : Number.NEGATIVE_INFINITY;
  const to = until ? microsecondsOf(until) : Number.POSITIVE_INFINITY;
  const day = key.slice(archive.location.prefix.length).slice(0, NO_DAY.length);
  if (day !== NO_DAY && (microsecondsOf(`${day}T24:00Z`) <= from || microsecondsOf(day) >= to)) return [];
  const { records } = await archive.read(key, { ...request, ids: ids?.flatMap(spellingsOf) });
  return records.filter((record) => {
    const published = microsecondsOf(record.published_at ?? record.created_at);
    return published >= from && published < to;
  });
}

function storedEventOf(record: ArchivedRecord, serialColumn: string | undefined): StoredEvent {
  const { id, sequence, headers, payload } = record;
  const columns = JSON.parse(record.columns);
  return {
    id,
    type: record.type ?? '',
    aggregateType: record.aggregate_type,
    aggregateId: record.aggregate_id,
    time: record.created_at,
    sequence,
    headers,
    payload,
    payloadKind: record.payload_kind,
    beforeAdoption: columns.relay_order === null,
    serial: Number(columns[serialColumn ?? '']) || 0,
  };
}
