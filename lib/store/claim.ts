import type { Claim, ClaimRequest } from '../relay/store.ts';
import type { Binding } from './binding.ts';
import { call, plainArray } from './call.ts';
import type { Floor } from './floor.ts';
import type { Outbox } from './outbox.ts';
import { claimedRow, type ReadRow, readLeased } from './read.ts';
import { isRowFault } from './row-faults.ts';

/** With the rest of the reply, this fits a socket's buffer. */
const INLINE_BYTES = 24_000;

/** `changed`: the table or its mapping is not as the relay knows it. `unordered`: commit order is not being kept. */
export type ClaimState = Claim['state'] | 'changed' | 'rebound' | 'unordered';

interface Reply extends Partial<Omit<Claim, 'state' | 'rows' | 'follows'>> {
  readonly state: ClaimState;
  readonly leased?: number;
  readonly unsubscribedAt?: number | null;
  readonly events?: ReadRow[] | null;
  readonly ctids?: string | null;
  /** Each key is followed by its sequence. */
  readonly follows?: string[];
}

/** What scans have found out, that a claim can use. */
export interface Hints {
  readonly floor?: Floor;
  /** The time of the first delayed row that is due. */
  readonly dueSince?: string;
}

/** Rows were leased but could not all be read, because the service changed one or altered the table in between. */
export class ClaimInterrupted extends Error {}

/** One statement for a few small events. Otherwise two, because the one that holds locks must have a short reply. */
export async function claim(
  outbox: Outbox,
  binding: Binding,
  request: ClaimRequest,
  { floor, dueSince }: Hints = {},
): Promise<Omit<Claim, 'state'> & { state: ClaimState }> {
  const { table, mapping, payloadKind } = outbox.layout;
  const { relay, token, lostTokens, leaseMs, keys, recentMs, skippedKeys, maxRows, maxRun, maxRowBytes } = request;
  const lease = async (inlineBytes: number): Promise<Reply> => {
    const [row] = await call<{ result: Reply }>(outbox, 'claim', [
      ...[binding.source, binding.to, table.signature, JSON.stringify(mapping)],
      ...[relay, token, plainArray(lostTokens), leaseMs],
      ...[plainArray(keys), recentMs, plainArray(skippedKeys), dueSince, maxRows, maxRun],
      ...[floor?.order, floor?.leastClock(), floor?.lowKeys, floor?.lowOrders],
      inlineBytes,
    ]);
    return row?.result as Reply;
  };
  // A row that cannot be read fails the whole statement. Read apart, it can be singled out.
  const reply = await lease(Math.min(INLINE_BYTES, request.maxBytes, maxRowBytes)).catch((error: unknown) => {
    if (isRowFault(error)) return lease(0);
    throw error;
  });

  const read = reply.events ?? (reply.ctids ? await readLeased(outbox, reply.ctids, request) : []);
  if (read.length !== (reply.leased ?? 0)) throw new ClaimInterrupted('a leased row changed before it was read');
  const origin = {
    source: binding.source,
    keyScope: binding.keyScope ?? null,
    payloadKind,
    unsubscribedAt: reply.unsubscribedAt,
  };
  const follows = new Map<string, string>();
  for (let index = 0, pairs = reply.follows ?? []; index < pairs.length; index += 2) {
    follows.set(pairs[index] as string, pairs[index + 1] as string);
  }
  return {
    state: reply.state,
    rows: read.map((row) => claimedRow(row, origin, maxRowBytes)),
    follows,
    examined: reply.examined ?? 0,
    moreKeys: reply.moreKeys ?? [],
    refusedKeys: reply.refusedKeys ?? [],
    overflowed: reply.overflowed ?? false,
    leasedElsewhere: reply.leasedElsewhere ?? false,
    blockedBy: reply.blockedBy ?? null,
  };
}
