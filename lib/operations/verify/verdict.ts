import type { Sql } from '../../postgres/connect.ts';
import type { Ask, Request } from '../perform.ts';
import { isCleaned, type Omitted } from '../published.ts';
import { count, number } from '../wording.ts';
import type { Changed } from './changed.ts';
import { type Comparison, compareWithInbox, type PublishedEvent } from './inbox.ts';
import type { Verified } from './verify.ts';

export interface Verdict extends Omitted, Changed {
  /** True only if every event of the period was compared, and is in the inbox. */
  readonly ok: boolean;
  readonly compared: number;
  readonly missingCount: number;
  /** Events that the inbox lacks, and whose records pruning may have deleted. */
  readonly unknown: number;
  readonly since: string | null;
  readonly until: string;
  readonly prunedUntil: string | null;
  readonly emptyInbox: boolean;
  /** All of this as sentences. */
  readonly lines: readonly string[];
}

/** Takes every step of `verify`. `inbox` is the inbox's database, if it is not the outbox's. */
export async function verifyAll(
  ask: Ask,
  request: Request<'verify'>,
  inbox: Sql | undefined,
  onPage: (missing: readonly PublishedEvent[], compared: number) => Promise<void>,
): Promise<Verdict> {
  const total = { compared: 0, missingCount: 0, unknown: 0 };
  let step: Verified;
  let comparison: Comparison;
  let after: Verified['next'] = null;
  do {
    step = await ask('verify', { ...request, inboxElsewhere: inbox !== undefined, after: after ?? undefined });
    const { result, source } = step;
    comparison =
      'events' in result ? await compareWithInbox(inbox as Sql, { ...request, source }, result.events) : result;
    total.compared += step.compared;
    total.missingCount += comparison.missing.length;
    total.unknown += comparison.unknown;
    await onPage(comparison.missing, total.compared);
    after = step.next;
  } while (after);

  const { compared, missingCount, unknown } = total;
  const { prunedUntil, empty: emptyInbox } = comparison;
  const omitted = step.omitted as Omitted & Changed;
  const { cleanedBefore, unpublished, moved, erased } = omitted;
  const { consumer, until } = request;
  // With no --since the period is what cleanup has left, unless that is nothing.
  const cut = isCleaned(omitted, request.since ?? until);
  const since = request.since ?? cleanedBefore;
  const ok = missingCount + unknown + moved === 0 && !cut;
  const lines = [
    `Compared ${count(compared, 'event')} published ${request.since ? `from ${since} and ` : ''}before ${until} with the inbox of "${consumer}".`,
    missingCount > 0 && `Missing: ${number(missingCount)}.`,
    unknown > 0 &&
      `Not known: ${number(unknown)}, whose records pruning may have deleted. It has reached ${prunedUntil}, so choose a later --since.`,
    cleanedBefore &&
      (cut || !request.since) &&
      `Not compared: any events that cleanup has deleted, which were published before ${cleanedBefore}.${cut ? ' That cuts into the period.' : ''}`,
    moved > 0 &&
      `Not compared: ${count(moved, 'event')} that a replay has moved out of the period. After the relay has sent them, choose a later --until.`,
    erased > 0 && `Not compared: any events of ${count(erased, 'erased aggregate')}, which "history" names.`,
    unpublished > 0 && `Not compared: ${count(unpublished, 'unpublished event')} (pending, parked or discarded).`,
    emptyInbox && 'The inbox is empty. If the consumer has a database of its own, set INBOX_DATABASE_URL.',
    ok && compared > 0 && 'The inbox has every event that was compared.',
  ].filter((line) => typeof line === 'string');
  return { ok, ...total, ...omitted, since, until, prunedUntil, emptyInbox, lines };
}
