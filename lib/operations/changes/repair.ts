import { isUtf8 } from 'node:buffer';
import type { PostgresError } from 'postgres';
import * as z from 'zod';
import { codeOf, OutboxError } from '../../errors.ts';
import { identifier } from '../../postgres/quote.ts';
import { type Entry, recordChange } from '../../store/journal.ts';
import type { Outbox } from '../../store/outbox.ts';
import { text } from '../fields.ts';
import { readPiece } from '../history/payload.ts';
import { defineOperation } from '../operation.ts';
import { findRows } from '../rows/find.ts';
import { BITMAP_PLANS, Parameters } from '../rows/query.ts';
import { type Selection, selected } from '../rows/selection.ts';
import { eventMissing } from '../show.ts';
import { count, size } from '../wording.ts';
import { entryOf, journalled, type Outcome, readRecorded } from './change.ts';
import { whyWaiting } from './explain.ts';
import { assertMayRepair } from './rights.ts';
import { asShown, countRows, previewRows, RETRY, shown } from './rows.ts';

/** As base64, this still fits the 6 MB of a Lambda request. */
export const MAX_PAYLOAD_BYTES = 4 * 2 ** 20;
/** SQLSTATE classes: a value that the column's type refuses, one that a constraint refuses, and JSON nested too deep. */
const REFUSED = /^(22|23|54)\w{3}$/;
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

/** The entry names the aggregate, so that the old payload can be erased with it after the event has gone. */
const RECORDED = {
  selection: `jsonb_strip_nulls(jsonb_build_object(
    'ids', array_agg(id), 'aggregate', min(aggregate_id), 'aggregateType', min(aggregate_type)))`,
  event_ids: 'array_agg(id)',
  old_payload: 'min(payload)',
};

const badPayload = (problem: string): OutboxError =>
  new OutboxError('BAD_EVENT', problem, 'Nothing was changed. Correct the payload and try again.');

export const payloadTooLarge = (): OutboxError =>
  badPayload(`The new payload is over the limit of ${size(MAX_PAYLOAD_BYTES)}.`);

export const previewRepair = defineOperation({
  access: 'look',
  request: z.strictObject({ id: text }),
  async run(target, { id }) {
    const { outbox } = await target.open();
    const { table, rows, selection, request } = await previewRows(outbox, { ids: [id] }, ['parked']);
    if (rows === 0) throw await whyUnchanged(outbox, id);
    const consequence = 'The event keeps its id and its place in its aggregate. The journal keeps the old payload.';
    const { change, shown } = request;
    const { layout } = outbox;
    const column = { maxBytes: MAX_PAYLOAD_BYTES, keepsWhitespace: layout.typeOf(layout.mapping.payload) !== 'jsonb' };
    return { table, rows: 1, selection, consequence, ...column, request: { id, change, shown } };
  },
});

export const repair = defineOperation({
  access: 'repair',
  request: z.strictObject({
    id: text,
    payload: z.string(),
    encoding: z.enum(['utf8', 'base64']).default('utf8'),
    ...journalled,
    shown: shown.optional(),
  }),
  async run(target, { id, payload, encoding, shown, ...request }): Promise<Outcome & { bytes: number }> {
    const { outbox } = await target.open();
    const selection = asShown(outbox, { states: ['parked'], ids: [id] }, shown);
    const bytes = await toStore(outbox, id, decode(payload, encoding));
    const entry = { ...entryOf(target, 'repair', request), state: { payloadKind: outbox.layout.payloadKind } };
    const repeated = (await readRecorded([outbox], entry.change)).size > 0;
    if (!repeated && !(await replacePayload(outbox, selection, bytes, entry))) {
      throw await whyUnchanged(outbox, id, selection);
    }
    const summary = `Replaced the payload with ${count(bytes.length, 'byte')}, and retried the event. The journal has the old payload.`;
    const waiting = await whyWaiting(outbox, entry.change);
    return { done: true, changed: 1, summary, leftAlone: [], waiting, bytes: bytes.length };
  },
});

function decode(payload: string, encoding: 'utf8' | 'base64'): Buffer {
  const bytes = Buffer.from(payload, encoding);
  if (bytes.length > MAX_PAYLOAD_BYTES) throw payloadTooLarge();
  // Buffer would skip what is not base64, and replace half of a surrogate pair.
  if (bytes.toString(encoding) === (encoding === 'base64' ? payload.replace(/\s/g, '') : payload)) return bytes;
  throw badPayload(`The new payload is not valid ${encoding === 'base64' ? 'base64' : 'Unicode'}.`);
}

/** Text loses the byte-order mark that an editor has added, and keeps one that it had. */
async function toStore(outbox: Outbox, id: string, given: Buffer): Promise<Buffer> {
  const isText = outbox.layout.payloadKind !== 'bytes';
  if (isText && (!isUtf8(given) || given.includes(0))) throw badPayload('The new payload is not UTF-8 text.');
  const marked = (bytes: Buffer): boolean => BYTE_ORDER_MARK.equals(bytes.subarray(0, BYTE_ORDER_MARK.length));
  const added = isText && marked(given) && !marked((await readPiece(outbox, { id, offset: 0 })).piece);
  const bytes = added ? given.subarray(BYTE_ORDER_MARK.length) : given;
  if (bytes.length === 0) throw badPayload('The new payload is empty.');
  return bytes;
}

async function replacePayload(outbox: Outbox, selection: Selection, bytes: Buffer, entry: Entry): Promise<boolean> {
  const { layout } = outbox;
  const column = await assertMayRepair(outbox);
  const t = layout.row('t');
  const parameters = new Parameters();
  const given = parameters.add(bytes.toString(layout.payloadKind === 'bytes' ? 'base64' : 'utf8'));
  // Text is assigned and not cast, because a cast to `varchar(n)` would cut it short with no error.
  const values = { bytes: `decode(${given}, 'base64')`, json: `${given}::${layout.column(column).type}`, text: given };
  const { aggregateId, aggregateType } = layout.mapping;
  const statement = `with picked as materialized (
      select t.tableoid, t.ctid, ${t.id} as id, ${t.payload} as payload from ${layout.relation} t
      where ${selected(layout, selection, parameters)} order by t.relay_sequence limit 1
      for no key update skip locked
    ), changed as (
      update ${layout.relation} t set ${identifier(column)} = ${values[layout.payloadKind]}, ${RETRY}
      from picked where t.ctid = picked.ctid and t.tableoid = picked.tableoid
      returning picked.id, picked.payload, ${t.aggregate(aggregateId)} as aggregate_id, ${t.aggregate(aggregateType)} as aggregate_type
    ), recorded as (${recordChange(layout.number, parameters.add(JSON.stringify(entry)), RECORDED)})
    select ${outbox.announcement} from changed`;
  const changed = await outbox.query(statement, parameters.values, BITMAP_PLANS).catch((error: PostgresError) => {
    if (!REFUSED.test(codeOf(error) ?? '')) throw error;
    // For a syntax error, these name the token and its line.
    const [position] = /^JSON data, line .*/.exec(error.where ?? '') ?? [];
    throw badPayload(
      `The table refuses the new payload: ${error.message}.${position ? ` ${error.detail} (${position})` : ''}`,
    );
  });
  return changed.length > 0;
}

async function whyUnchanged(outbox: Outbox, id: string, selection?: Selection): Promise<OutboxError> {
  const state = (await findRows(outbox, { ids: [id] }, 1))[0]?.summary.state;
  if (!state) return eventMissing(id);
  if (state !== 'parked') {
    const problem = `Event ${id} is ${state}, and only a parked event can be changed.`;
    return new OutboxError('NOT_PARKED', problem, 'Nothing was changed.');
  }
  if (selection && (await countRows(outbox, selection)).rows > 0) {
    return new OutboxError('ROW_LOCKED', `Another transaction has locked event ${id}.`, 'Try again once it has ended.');
  }
  return new OutboxError('ROW_CHANGED', `Event ${id} has changed since it was shown.`, 'Open it again.');
}
