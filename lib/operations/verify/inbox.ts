import { inboxKey, inboxTables, prunedUntil } from '../../consumer/inbox/tables.ts';
import { OutboxError } from '../../errors.ts';
import type { Sql } from '../../postgres/connect.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { utcText } from '../../postgres/time.ts';
import { explainTable } from '../../producer/transaction.ts';
import type { RowSummary } from '../rows/describe.ts';
import { someOf } from '../wording.ts';

const lackingSql = sqlFile<'events'>(import.meta.url, 'lacking.sql');

export type PublishedEvent = Pick<
  RowSummary,
  'id' | 'type' | 'aggregateType' | 'aggregateId' | 'sequence' | 'createdAt' | 'publishedAt'
>;

export interface Recipient {
  readonly inboxTable: string;
  readonly consumer: string;
  readonly source: string;
}

export interface Comparison {
  readonly missing: readonly PublishedEvent[];
  /** How many more the inbox lacks, whose records pruning may have deleted. */
  readonly unknown: number;
  readonly prunedUntil: string | null;
  /** Set if the inbox has no record of any consumer, so that it may be the wrong one. */
  readonly empty: boolean;
}

type Seen = { n: number; recorded: boolean } & Record<'type' | 'subject' | 'time' | 'sequence', string | null>;

export async function compareWithInbox(
  sql: Sql,
  recipient: Recipient,
  page: readonly PublishedEvent[],
): Promise<Comparison> {
  const { inboxTable, consumer, source } = recipient;
  const tables = inboxTables(inboxTable);
  const key = [consumer, source].map(inboxKey);
  const ids = page.map(({ id }) => inboxKey(id));
  const attributes = (['type', 'aggregateId', 'createdAt'] as const).map((name) => page.map((event) => event[name]));
  try {
    const differing = await sql.unsafe<Seen[]>(lackingSql(tables), [...key, ids, ...attributes] as never[]);
    // Afterwards, so that it covers a pruning that ran meanwhile.
    const [{ known, pruned }] = await sql.unsafe<[{ known: boolean; pruned: string | null }]>(
      `select exists (select from ${tables.events} where (consumer, source) = ($1, $2)) as known,
        ${utcText(prunedUntil(tables))} as pruned`,
      key,
    );
    if (!known) await assertEmpty(sql, recipient);

    const missing: PublishedEvent[] = [];
    let unknown = 0;
    for (const seen of differing) {
      const event = page[seen.n - 1] as PublishedEvent;
      if (isRecordOf(event, seen)) continue;
      // A replay moves the publish time, and not that of the record.
      const mayBePruned = pruned && [event.createdAt, event.publishedAt].some((time) => time && time <= pruned);
      if (mayBePruned && !seen.recorded) unknown++;
      else missing.push(event);
    }
    return { missing, unknown, prunedUntil: pruned, empty: !known };
  } catch (error) {
    throw explainTable(error, inboxTable, 'inbox');
  }
}

/** The test by which the inbox tells a duplicate from another event with the same id. */
function isRecordOf(event: PublishedEvent, seen: Seen): boolean {
  const differ = (one: string | null, other: string | null): boolean => Boolean(one && other && one !== other);
  const otherTime = Math.abs(Date.parse(seen.time ?? '') - Date.parse(event.createdAt)) > 1;
  if (!seen.recorded || differ(seen.type, event.type) || differ(seen.subject, event.aggregateId)) return false;
  return !otherTime || (seen.sequence !== null && seen.sequence === event.sequence);
}

/** An inbox that knows only other consumers or sources is far more often the wrong one than one that missed everything. */
async function assertEmpty(sql: Sql, { inboxTable, consumer, source }: Recipient): Promise<void> {
  const others = await sql.unsafe<Pick<Recipient, 'consumer' | 'source'>[]>(
    `select distinct consumer, source
    from (select consumer, source from ${inboxTables(inboxTable).events} order by processed_at desc limit 10000) recent
    order by 1, 2`,
  );
  if (others.length === 0) return;
  const names = someOf(others.map((other) => `"${other.consumer}" from "${other.source}"`));
  throw new OutboxError(
    'WRONG_INBOX',
    `The inbox "${inboxTable}" has no event at all for the consumer "${consumer}" from the source "${source}". Its latest are for ${names}.`,
    'Check --consumer, --inbox-table and INBOX_DATABASE_URL. If they are right, this consumer has received nothing.',
  );
}
