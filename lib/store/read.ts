import { messageOf } from '../errors.ts';
import { type OutboxEvent, type PayloadKind, SEQUENCE_DIGITS } from '../event/event.ts';
import type { ClaimedRow, ClaimRequest } from '../relay/store.ts';
import { call, plainArray } from './call.ts';
import type { Outbox } from './outbox.ts';
import { isolating, isRowFault } from './row-faults.ts';

const TEXT_OID = 25;

/** A row of the function `read`. */
export interface ReadRow extends Pick<ClaimedRow, 'key' | 'ctid' | 'order' | 'sequence' | 'attempts'> {
  turn: string | null;
  bytes: number | null;
  id: string | null;
  type: string;
  aggregateType: string | null;
  aggregateId: string | null;
  time: string;
  headers: string | null;
  payload: string | null;
  large: boolean | null;
  largePayload?: OutboxEvent['largePayload'];
  problem: string | null;
}

/** Loads the rows that a claim leased, in their order. One that has moved or changed since is left out. */
export async function readLeased(outbox: Outbox, ctids: string, request: ClaimRequest): Promise<ReadRow[]> {
  const { token, maxRowBytes } = request;
  const places = `{"${ctids.replaceAll(' ', '","')}"}`;
  let budget = request.maxBytes;
  const read = async (only: readonly ReadRow[] | undefined, maxBytes = budget): Promise<ReadRow[]> => {
    const sequences = only && plainArray(only.map(({ sequence }) => sequence));
    const { signature } = outbox.layout.table;
    const rows = await call<ReadRow>(outbox, 'read', [signature, token, places, sequences, maxBytes, maxRowBytes]);
    for (const row of rows) {
      if (row.large) await readLargePayload(outbox, row);
      budget = Math.max(budget - (row.bytes ?? 0), 0);
    }
    return rows;
  };

  try {
    return await read(undefined);
  } catch (error) {
    if (!isRowFault(error)) throw error;
    // With no budget, it only lists the rows.
    const blame = async (row: ReadRow, fault: unknown): Promise<ReadRow[]> => [
      { ...row, problem: `The row cannot be read: ${messageOf(fault)}` },
    ];
    return (await isolating(await read(undefined, 0), read, blame)).flat();
  }
}

async function readLargePayload(outbox: Outbox, row: ReadRow): Promise<void> {
  // Each piece goes straight to its place, so that the payload is in memory only once.
  const body = Buffer.allocUnsafe(row.bytes ?? 0);
  let filled = 0;
  const append = (hex: string): void => {
    filled += body.write(hex, filled, 'hex');
  };
  const values = [row.ctid, row.sequence, body.length, outbox.layout.payloadKind];
  const [head] = await call<{ kind: PayloadKind }>(outbox, 'read_pieces', values, { [TEXT_OID]: append });
  if (head) row.largePayload = { kind: head.kind, body: body.subarray(0, filled) };
  // The row has changed since it was read, so it counts as unread.
  else row.id = null;
}

/** What all events of one outbox have in common. */
export type Origin = Pick<OutboxEvent, 'source' | 'keyScope' | 'payloadKind'> & {
  readonly unsubscribedAt?: number | null;
};

export function claimedRow(row: ReadRow, origin: Origin, maxRowBytes: number): ClaimedRow {
  const { key, ctid, order, sequence, attempts, id } = row;
  const bytes = row.bytes ?? 0;
  if (id === null || row.problem !== null) {
    const tooLarge = `The event takes ${bytes} bytes or more, and the limit is ${maxRowBytes} bytes.`;
    const problem = bytes > maxRowBytes ? tooLarge : (row.problem ?? undefined);
    return { key, ctid, order, sequence, attempts, bytes, event: undefined, problem };
  }
  const event = {
    id,
    source: origin.source,
    keyScope: origin.keyScope,
    type: row.type,
    aggregateType: row.aggregateType,
    aggregateId: row.aggregateId,
    time: row.time,
    sequence: sequence.padStart(SEQUENCE_DIGITS, '0'),
    turn: origin.unsubscribedAt ? `${row.turn ?? sequence} ${origin.unsubscribedAt}` : (row.turn ?? sequence),
    headers: row.headers,
    payload: row.payload,
    payloadKind: origin.payloadKind,
    largePayload: row.largePayload,
  };
  return { key, ctid, order, sequence, attempts, bytes, event, problem: undefined };
}
