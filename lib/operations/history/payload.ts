import * as z from 'zod';
import { OutboxError } from '../../errors.ts';
import { setting } from '../../settings.ts';
import type { Outbox } from '../../store/outbox.ts';
import { changeId, text } from '../fields.ts';
import { defineOperation, MAX_REPLY_BYTES } from '../operation.ts';
import { BITMAP_PLANS, Parameters } from '../rows/query.ts';
import { filtered, spellingsOf } from '../rows/selection.ts';
import { eventMissing } from '../show.ts';

const request = z.strictObject({
  id: setting(text, "The event's id", { value: 'id' }),
  before: setting(changeId.optional(), 'The payload that this repair replaced, as history names it', {
    value: 'change',
  }),
  offset: z.int32().min(0).default(0),
});

export interface Piece {
  readonly piece: Buffer;
  /** Of the whole payload. */
  readonly bytes: number;
  readonly sha256: string;
}

export async function readPiece(outbox: Outbox, { id, before, offset }: z.output<typeof request>): Promise<Piece> {
  const { layout } = outbox;
  const parameters = new Parameters();
  const source = before
    ? `select old_payload, state ->> 'payloadKind' from outbox_relay.history
      where outbox = ${layout.number} and change = ${parameters.add(before, 'uuid')}
        and event_ids && ${parameters.add(spellingsOf(id), 'text[]')} and old_payload is not null`
    : `select ${layout.row('t').payload}, '${layout.payloadKind}' from ${layout.relation} t
      where ${filtered(layout, { ids: [id] }, parameters)} order by t.relay_sequence`;
  const text = `with whole as materialized (
      select coalesce(case when kind = 'bytes' then decode(payload, 'base64') else convert_to(payload, 'utf8') end, '') as bytes
      from (${source} limit 1) source(payload, kind))
    select substr(bytes, ${parameters.add(offset, 'int')} + 1, ${(MAX_REPLY_BYTES * 3) / 4}) as piece,
      length(bytes) as bytes, encode(sha256(bytes), 'hex') as sha256
    from whole`;
  const [found] = await outbox.query<Piece>(text, parameters.values, BITMAP_PLANS);
  if (found) return found;
  if (!before) throw eventMissing(id);
  const problem = `The journal has no payload that the change ${before} replaced in event ${id}.`;
  throw new OutboxError(
    'EVENT_MISSING',
    problem,
    'Check the change with "outbox-relay history". It may have been erased.',
  );
}

export const payload = defineOperation({
  access: 'look',
  summary: "print an event's payload exactly, or what a repair replaced",
  argument: 'id',
  request,
  async run(target, request): Promise<Omit<Piece, 'piece'> & { base64: string }> {
    const { piece, ...whole } = await readPiece((await target.open()).outbox, request);
    return { ...whole, base64: piece.toString('base64') };
  },
});
