import { sqlFile } from '../postgres/sql-file.ts';
import type { Claim, ClaimedRow, ClaimRequest, Miss, OutboxState } from '../relay/store.ts';
import { LOWEST } from '../table/relay-columns.ts';
import type { Binding } from './binding.ts';
import { ClaimedEvent, type ReadRow } from './contents.ts';
import { isolating, refusal } from './row-faults.ts';
import { type StatementRunner, versionsOf } from './runner.ts';
import { type Arguments, plainArray, Statement } from './statement.ts';

const claimRows = new Statement(sqlFile(import.meta.url, 'sql/claim.sql'));

type Row = ClaimRequest['rows'][number];

interface Reply {
  readonly state: OutboxState;
  readonly unsubscribedAt: number | null;
  /** The number before those that were drawn, and the version of the updated rows. */
  readonly base: string | null;
  readonly xmin: string;
  /** Of the leased rows, in order and with spaces between. */
  readonly ctids: string | null;
  /** Indexes in the request, counted from 1. */
  readonly locked: number[] | null;
  readonly changed: number[] | null;
  readonly setAside: number[] | null;
}

/** `expected` is what the relay believes of the outbox. Nothing is claimed unless all of it still holds. */
export async function claim(
  runner: StatementRunner,
  { source, keyScope = null }: Binding,
  expected: Arguments,
  { rows, token, leaseMs, floor, queuesAfter }: ClaimRequest,
): Promise<Claim> {
  const { payloadKind } = runner.outbox.layout;
  const result = { state: 'owned' as OutboxState, leased: [] as ClaimedRow[], setAside: new Set<string>() };
  const missed = new Map<string, Miss>();

  async function write(part: readonly Row[]): Promise<void> {
    const some = missed.size > 0 ? part.filter(({ key }) => !missed.has(key)) : part;
    if (some.length === 0 || result.state !== 'owned') return;
    const [reply] = await runner.runLocked<Reply>(claimRows, {
      ...expected,
      ...versionsOf(some),
      keys: plainArray(some.map(({ key }) => key)),
      wanted: plainArray(some.map(({ wanted }) => (wanted ? 't' : 'f'))),
      positions: plainArray(some.map(({ position }) => position ?? 0)),
      newKeys: plainArray([...queuesAfter.keys()]),
      after: plainArray(Array.from(queuesAfter.values(), (position) => position ?? LOWEST)),
      token,
      leaseMs,
      floor,
    });
    result.state = reply?.state ?? 'changed';
    if (reply?.state !== 'owned') return;

    const origin = {
      source,
      keyScope,
      outboxUid: runner.outbox.uid,
      payloadKind,
      unsubscribedAt: reply.unsubscribedAt,
    };
    const [locked, changed, setAside] = [new Set(reply.locked), new Set(reply.changed), new Set(reply.setAside)];
    const base = BigInt(reply.base ?? 0);
    const ctids = (reply.ctids ?? '').split(' ').values();
    for (const [index, row] of some.entries()) {
      const { key } = row;
      if (missed.has(key)) continue;
      if (locked.has(index + 1) || changed.has(index + 1)) {
        const cause = locked.has(index + 1) ? 'locked' : 'changed';
        missed.set(key, {
          row,
          cause,
          reason: `another transaction ${cause === 'locked' ? 'holds a lock on' : 'has just changed'} a pending row`,
        });
        continue;
      }
      if (!row.wanted || setAside.has(index + 1)) {
        result.setAside.add(key);
        continue;
      }
      const read = row as ReadRow;
      const sequence = read.sequence ?? String(base + BigInt(index + 1));
      result.leased.push({
        row: read,
        sequence,
        ctid: ctids.next().value as string,
        xmin: reply.xmin,
        event: read.digest !== null && read.problem === null ? new ClaimedEvent(read, sequence, origin) : undefined,
      });
    }
  }

  await isolating(rows, write, async (row, error) => {
    missed.set(row.key, { row, cause: 'refused', reason: refusal(error) });
  });
  return { ...result, missed };
}
