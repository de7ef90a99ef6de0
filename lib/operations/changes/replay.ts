import * as z from 'zod';
import { identifier, literal } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { setting } from '../../settings.ts';
import type { Outbox } from '../../store/outbox.ts';
import { keepCommitOrder } from '../../table/commit-order.ts';
import type { Layout } from '../../table/layout.ts';
import { markersOf, OWN_MARKER } from '../../table/mapping.ts';
import { CLOCK } from '../../table/relay-columns.ts';
import { filters, ids, timeOrAge } from '../fields.ts';
import { restOf } from '../history/entry.ts';
import { readHistory } from '../history/history.ts';
import { defineOperation } from '../operation.ts';
import { assertHistory, countPastInbox, warnOfRepeats } from '../published.ts';
import { lockPicked } from '../rows/query.ts';
import { creationTime, FIRST_CLOCK_SEQUENCE } from '../rows/states.ts';
import { commandLine, count, number } from '../wording.ts';
import { journalled } from './change.ts';
import { CLEAR_FAILURES, changeRows, countRows, picked, previewRows, type RowChange, shown } from './rows.ts';

const requeueSql = sqlFile<string>(import.meta.url, 'requeue.sql');

const choice = z.strictObject({
  ...filters,
  ids: ids.optional(),
  since: setting(timeOrAge.optional(), 'Published at or after this: 2027-01-02T09:30:00Z, or an age such as 2h', {
    value: 'time',
  }),
  until: setting(timeOrAge.optional(), 'Published before this time or age', { value: 'time' }),
});

const REPLAYING: RowChange = {
  operation: 'replay',
  // A discarded event comes back only when it is named.
  states: ({ ids }) => (ids ? ['published', 'discarded'] : ['published']),
  requeue: { order: historyOrder, queries: requeueQueries },
  summary: (events) => `Queued ${events} to be sent again.`,
};

export const previewReplay = defineOperation({
  access: 'look',
  request: choice.extend(picked),
  async run(target, chosen) {
    const { outbox } = await target.open();
    assertHistory(outbox.layout, chosen);
    const preview = await previewRows(outbox, chosen, REPLAYING.states(chosen));
    const named = new Set(chosen.ids).size;
    const whole = Object.values(chosen).every((value) => value === undefined);
    const which = preview.rows < named ? ` of the ${number(named)} named` : whole ? ', the whole history,' : '';
    const consequence = `This sends ${count(preview.rows, 'event')}${which} again, to every consumer. It cannot be undone.`;
    const old = await countPastInbox(outbox, { ...chosen, states: REPLAYING.states(chosen) });
    return { ...preview, consequence: consequence + warnOfRepeats(old) + (await mentionUnfinished(outbox)) };
  },
});

/** A replay that was killed has printed nothing, and starting it afresh would send its first part twice. */
async function mentionUnfinished(outbox: Outbox): Promise<string> {
  const { entries } = await readHistory([outbox], { limit: 20 });
  const entry = entries.find((entry) => entry.operation === 'replay' && restOf(entry) > 0);
  const snapshot = shown.safeParse(entry?.state).data?.snapshot;
  if (!entry || !snapshot) return '';
  const { rows } = await countRows(outbox, { ...entry.selection, states: REPLAYING.states(entry.selection), snapshot });
  if (rows === 0) return '';
  const command = commandLine(['replay', '--continue', entry.change], entry);
  return ` An earlier replay (${entry.description}) stopped with ${count(rows, 'event')} left. To send only those, run "${command}".`;
}

export const replay = defineOperation({
  access: 'change',
  summary: 'send published events again, with the same ids and in order',
  request: choice.extend({ ...journalled, shown }),
  run: (target, request) => changeRows(target, REPLAYING, request),
});

/**
 * An ORDER BY list: the order of first publication. A row that this relay never sent follows the rows of its aggregate
 * that were created before it, so history from before adoption comes first, in its best known order.
 */
function historyOrder(layout: Layout): string {
  const t = layout.row('t');
  const counters = layout.table.primaryKey.filter((name) => layout.typeOf(name)?.startsWith('int'));
  const sent = `case when t.relay_sequence >= ${FIRST_CLOCK_SEQUENCE} then t.relay_sequence end`;
  const created = `${creationTime(layout)} nulls first`;
  const order = [
    `coalesce(${sent}, max(${sent}) over (partition by ${t.key} order by ${created})) nulls first`,
    `${sent} is null`,
    created,
    ...counters.map((name) => t.column(name)),
    't.relay_sequence, t.relay_order',
    t.column(layout.publishedColumn),
    't.ctid',
  ];
  return order.join(', ');
}

function requeueQueries(layout: Layout, id: string): string {
  return requeueSql({
    table: layout.relation,
    lockPicked: lockPicked(layout, 'no key update'),
    id,
    counter: literal(layout.counter),
    publishedAt: `case when t.relay_discarded_at is null then ${layout.row('t').publishedAt} end`,
    markPending: markPending(layout),
    keepCommitOrder: keepCommitOrder(layout),
    waits: 't.relay_discarded_at is not null and t.relay_deliver_at > now()',
    unnumbered: 't.relay_discarded_at is not null and t.relay_sequence is null',
    number: layout.number,
    clock: CLOCK,
    firstClockSequence: FIRST_CLOCK_SEQUENCE,
  });
}

/** The SET list that undoes `markPublished`, as far as the mapping says what pending looks like. */
function markPending(layout: Layout): string {
  const marks = markersOf(layout.mapping).flatMap(({ column, pending: [status] = [], value }) => {
    const { type, nullable } = layout.column(column);
    if (status !== undefined) return `${identifier(column)} = ${status === null ? 'null' : literal(status)}`;
    if (type === 'bool') return `${identifier(column)} = false`;
    return nullable && value === undefined ? `${identifier(column)} = null` : [];
  });
  const ownTime = layout.publishedColumn === OWN_MARKER ? [`${identifier(OWN_MARKER)} = null`] : [];
  return [...new Set([...marks, ...ownTime]), CLEAR_FAILURES].join(', ');
}
