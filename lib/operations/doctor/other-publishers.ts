import { sqlFile } from '../../postgres/sql-file.ts';
import { secondsBetween } from '../../postgres/time.ts';
import type { Outbox } from '../../store/outbox.ts';
import { INDEX_PLANS } from '../rows/query.ts';
import { publishedBeforeAdoption } from '../rows/states.ts';

const otherPublishersSql = sqlFile<string>(import.meta.url, 'other-publishers.sql');

/** What something other than this relay has published. */
export interface OtherPublishers {
  readonly beforeAdoption: boolean;
  /** Among the latest published rows, those that this relay never claimed. */
  readonly marked: number;
  readonly lastMarkedSeconds: number;
  /** All of those came before this relay's own, as after a clean cutover. */
  readonly handedOver: boolean;
}

export async function readOtherPublishers(outbox: Outbox): Promise<OtherPublishers> {
  const { layout } = outbox;
  const t = layout.row('t');
  const text = otherPublishersSql({
    table: layout.relation,
    time: `coalesce(${t.publishedAt}, ${t.waitingSince})`,
    publishedColumn: t.column(layout.publishedColumn),
    sinceAdoption: publishedBeforeAdoption(layout, false),
    beforeAdoption: publishedBeforeAdoption(layout, true),
    secondsSinceTheirLast: secondsBetween('their_last', 'now()'),
  });
  return (await outbox.query<OtherPublishers>(text, [], INDEX_PLANS))[0] as OtherPublishers;
}
