import { SEQUENCE_DIGITS } from '../../event/event.ts';
import { INDEXED_NUMBERS } from '../../install/plan/identity.ts';
import { identifier, literal } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { utcText } from '../../postgres/time.ts';
import { type Entry, recordChange } from '../../store/journal.ts';
import type { Outbox } from '../../store/outbox.ts';
import { INDEX_PLANS, LOCATOR, lockPicked, Parameters } from '../rows/query.ts';
import { creationTime, FIRST_CLOCK_SEQUENCE, publishedBeforeAdoption } from '../rows/states.ts';

const archiveRecordsSql = sqlFile<string>(import.meta.url, 'archive-records.sql');
const purgeSql = sqlFile<'table' | 'unreferenced' | 'record'>(import.meta.url, 'purge.sql');

const DELETE_ROWS = 2000;
const COMMIT_ROWS = 50_000;
/** Athena reads a few large files faster than many small ones. */
const ARCHIVE_ROWS = 10_000;
const ARCHIVE_BYTES = 8 * 2 ** 20;

export interface ExpiredRow {
  readonly locator: string;
  /** Its publish time, or else its creation time, in UTC. The next batch starts from that of the last row. */
  readonly position: string | null;
}

export interface ExpiredRange {
  readonly retentionMs: number;
  /** Whether someone stated the retention. Without that, replayed rows from before adoption are kept too. */
  readonly stated: boolean;
  readonly beforeAdoption: boolean;
  /** Asks for the rows that were marked with no publish time. */
  readonly untimed: boolean;
  /** Where the last batch ended. Under an old snapshot, starting over would reread every entry deleted so far. */
  readonly since: string | null;
  /** Stands in for the present less the retention. */
  readonly until?: string;
}

/** One batch of the oldest published rows that are past retention. For an archive, each is also its record. */
export async function readExpired(outbox: Outbox, range: ExpiredRange, archived: boolean): Promise<ExpiredRow[]> {
  const { layout } = outbox;
  const t = layout.row('t');
  const parameters = new Parameters();
  const publishedColumn = t.column(layout.publishedColumn);
  const stored = (instant: string): string => layout.timeFor(layout.publishedColumn, instant);
  const cutoff = range.until
    ? parameters.time(range.until)
    : `(now() - ${parameters.add(range.retentionMs, 'float8')} * interval '1 ms')`;
  const expired = [
    publishedBeforeAdoption(layout, range.beforeAdoption),
    range.stated ? 'true' : `(t.relay_sequence < ${FIRST_CLOCK_SEQUENCE}) is not true`,
    range.untimed
      ? `${publishedColumn} is null and ${creationTime(layout)} < ${cutoff}`
      : `${publishedColumn} >= ${stored(`(${parameters.add(range.since ?? '-infinity', 'text::timestamp')} at time zone 'UTC')`)} and ${publishedColumn} < ${stored(cutoff)}`,
    t.unreferenced,
  ];
  const batch = (columns: string, maxRows: number): string =>
    `select ${columns} from ${layout.relation} t where ${expired.join(' and ')}
    order by (t.relay_order is null), ${publishedColumn} limit ${maxRows}`;
  const cursor = `${LOCATOR} as locator, to_json(coalesce(${t.publishedAt}, ${creationTime(layout)}) at time zone 'UTC') #>> '{}' as position`;
  const text = archived
    ? await recordsOf(outbox, batch('t.tableoid, t.ctid', ARCHIVE_ROWS), cursor)
    : batch(cursor, DELETE_ROWS);
  return outbox.query(text, parameters.values, INDEX_PLANS);
}

async function recordsOf(outbox: Outbox, batch: string, cursor: string): Promise<string> {
  const { layout } = outbox;
  const { mapping, payloadKind } = layout;
  const t = layout.row('t');
  // As they are now. Taking the payload out of to_jsonb(t) would fail on a json value that jsonb cannot hold.
  const columns = await outbox.query<{ name: string }>(
    'select attname as name from pg_attribute where attrelid = $1::text::regclass and attnum > 0 and not attisdropped order by attnum',
    [layout.relation],
  );
  const fields = [
    t.id,
    ...[mapping.type, mapping.aggregateType, mapping.aggregateId].map((field) => t.text(field)),
    t.time,
    utcText(t.publishedAt),
    `lpad(t.relay_sequence::text, ${SEQUENCE_DIGITS}, '0')`,
    t.text(mapping.headers),
  ];
  return archiveRecordsSql({
    batch,
    cursor,
    table: layout.relation,
    maxBytes: ARCHIVE_BYTES,
    // A recursive query takes its collations from its first row.
    fields: fields.map((field) => `${field} collate "default"`).join(', '),
    payloadKind,
    payload: `${t.payload} collate "default"`,
    otherColumns: columns.flatMap(({ name }) => (name === mapping.payload ? [] : `t.${identifier(name)}`)).join(', '),
  });
}

/** Records that rows past this retention are about to be deleted. Returns the time before which they were published. */
export async function raiseCleanedBefore(outbox: Outbox, retentionMs: number): Promise<string | undefined> {
  const cutoff = `now() - $2::float8 * interval '1 ms'`;
  const [row] = await outbox.query<{ time: string }>(
    `update outbox_relay.outboxes set cleaned_before = greatest(cleaned_before, ${cutoff})
    where number = $1 returning ${utcText(cutoff)} as time`,
    [outbox.layout.number, retentionMs],
  );
  return row?.time;
}

/** Deletes in small transactions. A row that is locked, is referred to or has changed is left. */
export async function purge(outbox: Outbox, locators: readonly string[], entry?: Entry): Promise<number> {
  const { layout } = outbox;
  const record = entry ? recordChange(layout.number, literal(JSON.stringify(entry))) : 'select';
  const text = purgeSql({ table: layout.relation, unreferenced: layout.row('t').unreferenced, record });
  const first = `select count(*) filter (where missed) from (${lockPicked(layout, 'update')}) locked`;
  let deleted = 0;
  for (let start = 0; start < locators.length; start += DELETE_ROWS) {
    const some = locators.slice(start, start + DELETE_ROWS);
    deleted += (await outbox.query(text, [some], { ...INDEX_PLANS, first })).length;
  }
  return deleted;
}

/**
 * No relay trims the commit log for an outbox whose table was dropped, or for a table that has outlived its registration,
 * such as a copy. A table that was restored alone has a new oid, but its indexes still carry its number.
 */
export async function purgeOrphanedCommits(outbox: Outbox, signal?: AbortSignal): Promise<void> {
  const text = `delete from outbox_relay.commits where ctid = any(array(
    select ctid from outbox_relay.commits where outbox not in (
      select number from outbox_relay.outboxes
      where case when (select relkind in ('r', 'p') from pg_class where oid = relation) then true
        else number in (${INDEXED_NUMBERS}) end)
    limit ${COMMIT_ROWS} for update skip locked)) returning true`;
  for (let deleted = COMMIT_ROWS; deleted === COMMIT_ROWS && !signal?.aborted; ) {
    deleted = (await outbox.query(text)).length;
  }
}
