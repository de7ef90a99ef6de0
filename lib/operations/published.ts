import * as z from 'zod';
import { DEFAULT_INBOX_RETENTION } from '../consumer/inbox/prune.ts';
import { milliseconds } from '../duration.ts';
import { OutboxError } from '../errors.ts';
import { utcText } from '../postgres/time.ts';
import { readBinding } from '../store/binding.ts';
import type { Outbox } from '../store/outbox.ts';
import type { Layout } from '../table/layout.ts';
import { countRows } from './changes/rows.ts';
import { publishedRanges } from './list/ranges.ts';
import { BITMAP_PLANS, INDEX_PLANS, Parameters } from './rows/query.ts';
import { filtered, type Selection, selected } from './rows/selection.ts';
import { creationTime } from './rows/states.ts';
import type { Context, Target } from './target.ts';
import { count } from './wording.ts';

/** The number of a range of published rows, and the keys of the last row that was read from it. */
export const position = z.tuple([z.int().min(0)], z.string());
export type Position = z.output<typeof position>;

export interface PublishedPage<Row> {
  readonly rows: readonly (Row & { readonly position: Position })[];
  /** Null after the last page. An earlier one may be empty. */
  readonly next: Position | null;
}

/** What the published rows do not cover. */
export interface Omitted {
  readonly cleanedBefore: string | null;
  /** Events that match the filters, and are pending, parked or discarded. */
  readonly unpublished: number;
}

/** An RFC 3339 time in microseconds since 1970, of which `Date` would drop the last three digits. */
export const microsecondsOf = (time: string): number =>
  Date.parse(time) * 1000 + Number(/\.\d{3}(\d{1,3})/.exec(time)?.[1]?.padEnd(3, '0') ?? 0);

/** Rows that were published before this time may have been deleted, and no later ones. Null if cleanup has deleted none. */
export async function readCleanedBefore(outbox: Outbox): Promise<string | null> {
  const [row] = await outbox.query<{ time: string | null }>(
    `select ${utcText('cleaned_before')} as time from outbox_relay.outboxes where number = $1`,
    [outbox.layout.number],
  );
  return row?.time ?? null;
}

/** Whether cleanup may have deleted events that were published at or after `since`. */
export const isCleaned = ({ cleanedBefore }: Omitted, since: string | undefined): boolean =>
  cleanedBefore !== null && (since === undefined || microsecondsOf(since) < microsecondsOf(cleanedBefore));

/** An inbox's record is as old as the first delivery. A replay moves the publish time, so this goes by creation. */
export const isPastInbox = (createdAt: string): boolean =>
  Date.now() - Date.parse(createdAt) > milliseconds(DEFAULT_INBOX_RETENTION);

export async function countPastInbox(outbox: Outbox, selection: Selection): Promise<number> {
  const { layout } = outbox;
  const parameters = new Parameters();
  const [found] = await outbox.query<{ events: number }>(
    `select count(*)::float8 as events from ${layout.relation} t where ${selected(layout, selection, parameters)}
    and ${creationTime(layout)} < now() - interval '${DEFAULT_INBOX_RETENTION}'`,
    parameters.values,
    BITMAP_PLANS,
  );
  return found?.events ?? 0;
}

/** With no record, an inbox cannot tell a repeat from an event that it never got, and must not drop the second. */
export const warnOfRepeats = (events: number): string =>
  events > 0
    ? ` A consumer that has had them may apply ${count(events, 'event')} twice, since an inbox keeps its records for ${DEFAULT_INBOX_RETENTION} by default.`
    : '';

export function assertHistory({ mapping }: Layout, { ids, since, until }: Selection): void {
  if (Date.parse(since ?? '') >= Date.parse(until ?? '')) {
    const problem = `--since (${since}) is not before --until (${until}).`;
    throw new OutboxError('BAD_SETTING', problem, 'Correct one of them: 2h is earlier than 1h.');
  }
  if (mapping.published === 'delete' && !ids) {
    const problem = 'This outbox deletes each row once it is published, so it has no history.';
    throw new OutboxError('NO_HISTORY', problem, "Use the destination's own archive, if it has one.");
  }
}

/** Opens an outbox whose published events are wanted, with the source that they were sent under. */
export async function openHistory(
  target: Target,
  request: Selection & { readonly source?: string },
): Promise<Context & { source: string; keyScope: string | null }> {
  const context = await target.open();
  assertHistory(context.outbox.layout, request);
  const binding = (await readBinding(context.outbox)) ?? context.deployment;
  const source = request.source ?? binding?.source;
  if (source !== undefined) return { ...context, source, keyScope: binding?.keyScope ?? null };
  const problem = 'No relay has sent from this outbox, so the source of its events is not known.';
  throw new OutboxError('BAD_SETTING', problem, 'Check --table, or give --source.');
}

/** For after the last page, so that it covers a cleanup that ran meanwhile. */
export async function omittedFrom(outbox: Outbox, selection: Selection): Promise<Omitted> {
  const { rows } = await countRows(outbox, { ...selection, states: ['pending', 'discarded'] });
  return { cleanedBefore: await readCleanedBefore(outbox), unpublished: rows };
}

/** One page of a selection's published rows, oldest first. `columns` is a select list over row `t`. It only reads. */
export async function readPublished<Row extends object>(
  outbox: Outbox,
  selection: Selection,
  columns: string,
  limit: number,
  [number, ...after]: Position = [0],
): Promise<PublishedPage<Row>> {
  const { layout } = outbox;
  const range = publishedRanges(layout).toReversed()[number];
  if (!range) return { rows: [], next: null };
  const parameters = new Parameters();
  const keys = range.keys.map(([key]) => key);
  // Outside a subquery, a time would be parsed again for every row.
  const once = (value: unknown, type: string): string => `(select ${parameters.add(value, `text::${type}`)})`;
  const within = (operator: string, time: string): string =>
    range.byPublishTime
      ? `${keys[0]} ${operator} ${layout.timeFor(layout.publishedColumn, once(time, 'timestamptz'))}`
      : `${creationTime(layout)} ${operator} ${once(time, 'timestamptz')}`;
  const conditions = [
    range.where,
    filtered(layout, selection, parameters),
    selection.since && within('>=', selection.since),
    selection.until && within('<', selection.until),
    after.length > 0 && `(${keys}) > (${range.keys.map(([, type], n) => once(after[n], type))})`,
  ];
  // The select list is outside the sort, which reads every row of one publish time.
  const rows = await outbox.query<Row & { position: Position }>(
    `select ${columns}, json_build_array(${number}, ${keys.map((key) => `to_json(${key}) #>> '{}'`)}) as position
    from (
      select t.tableoid, t.ctid, t.xmin, t.* from ${layout.relation} t where ${conditions.filter(Boolean).join(' and ')}
      order by ${[range.fixed ?? [], keys].flat()} limit ${limit}) t`,
    parameters.values,
    range.sorts || selection.ids ? BITMAP_PLANS : INDEX_PLANS,
  );
  return { rows, next: rows[limit - 1]?.position ?? [number + 1] };
}
