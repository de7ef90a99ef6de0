// Where row `t` stands in commit order: a position, and then its insert order. Neither changes once it is committed,
// whatever becomes of the row, so lists can page by them.
import { microseconds } from '../postgres/time.ts';
import type { Layout } from './layout.ts';

export const INSERT_ORDER = 'coalesce(t.relay_insert_order, t.relay_order)';

export const DUE_MICROSECONDS = microseconds("least(greatest(t.relay_deliver_at, '1970-01-01Z'), '2200-01-01Z')");

/** Whether the log's entry `c` records a commit. One that a relay fills in later would move rows that were listed. */
export const recordsCommit = ({ number }: Layout): string =>
  `c.position > 0 and (select commit_order from outbox_relay.outboxes where number = ${number})`;

/** `logged` is the position of its entry. A delayed event counts from its due time, since the log drops its entry. */
export const commitPosition = (logged: string): string =>
  `greatest(t.relay_commit_position, ${INSERT_ORDER},
    case when t.relay_deliver_at is not null then ${DUE_MICROSECONDS} when t.relay_commit_position is null then ${logged} end)`;

/** Part of the SET list of any update, other than a claim or a mark, that changes the row's xid, order or delay. */
export const keepCommitOrder = (layout: Layout): string =>
  `relay_commit_position = ${commitPosition(layout.entryPosition(recordsCommit(layout)))}, relay_insert_order = ${INSERT_ORDER}`;
