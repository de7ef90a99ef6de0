import type { Outbox } from '../../store/outbox.ts';
import { type RowState, statesOf } from '../../table/row-state.ts';
import { MAX_IDS } from '../fields.ts';
import { findRows } from '../rows/find.ts';
import { HASH_JOINS } from '../rows/query.ts';
import { type Selection, spellingsOf } from '../rows/selection.ts';
import { diagnose } from '../status/diagnosis.ts';
import { gatherEvidence } from '../status/evidence.ts';
import type { Context } from '../target.ts';
import { count } from '../wording.ts';

export interface Skipped {
  readonly id: string;
  readonly state: RowState | 'missing';
}

const HALTS = ['stopped', 'locked', 'paused', 'bound-elsewhere', 'destination', 'no-subscriber', 'no-relay'];

const WHY_SKIPPED: Readonly<Record<Skipped['state'], string>> = {
  missing: 'there is no such event',
  sending: 'a relay has leased it, so it may be in flight',
  published: 'it is published already',
  discarded: 'it is discarded; "replay --id ID" brings it back',
  withdrawn: 'its status means neither pending nor published',
  pending: 'it is pending; "show ID" says what it waits for',
  delayed: 'it is not due yet',
  retrying: 'it has failed, and is being tried again',
  parked: 'it is parked',
};

/** Accounts for the events that a finished change was shown or given by name, and did not change. */
export async function explainLeftAlone(
  outbox: Outbox,
  change: string,
  { ids, states = [] }: Selection,
  { busy, gone }: { busy: number; gone: number },
): Promise<{ leftAlone: string[]; skipped: Skipped[] }> {
  const skipped = ids ? await findSkipped(outbox, change, ids) : [];
  const wanted = new Set<string>([...states, ...(states.includes('pending') ? ['parked', 'retrying'] : [])]);
  const why = (state: Skipped['state']): string =>
    wanted.has(state) ? 'it is locked, does not match the filters, or has changed meanwhile' : WHY_SKIPPED[state];
  const leftAlone = [
    ...skipped.map(({ id, state }) => `Left ${id} alone: ${why(state)}.`),
    !ids && gone > 0 && `Left ${count(gone, 'event')} alone that had changed or gone since the count.`,
    busy > 0 &&
      `${count(busy, 'event')} could not be changed while a relay or a transaction held a row. A pause makes the relays release theirs.`,
  ];
  return { leftAlone: leftAlone.filter((line) => line !== false), skipped };
}

async function findSkipped(outbox: Outbox, change: string, named: readonly string[]): Promise<Skipped[]> {
  const without = (ids: readonly string[], others: readonly { id: string }[]): string[] => {
    const known = new Set(others.map(({ id }) => id));
    return ids.filter((id) => !spellingsOf(id).some((spelling) => known.has(spelling)));
  };
  const changed = await outbox.query<{ id: string }>(
    'select unnest(event_ids) as id from outbox_relay.history where outbox = $1 and change = $2',
    [outbox.layout.number, change],
  );
  const ids = without([...new Set(named)], changed);
  if (ids.length === 0) return [];
  const found = (await findRows(outbox, { ids }, MAX_IDS)).map(({ summary: { id, state } }) => ({ id, state }));
  return [...found, ...without(ids, found).map((id) => ({ id, state: 'missing' as const }))];
}

/** Why the outboxes send nothing now, in the words of `status`, if one of them does not. */
export async function whyHalted(members: readonly Context[]): Promise<string | null> {
  for (const evidence of await gatherEvidence(members)) {
    const { diagnosis, otherDiagnoses } = diagnose(evidence, null);
    const halt = [diagnosis, ...otherDiagnoses].find(({ cause }) => HALTS.includes(cause));
    if (halt)
      return `Events will not go out yet${members.length > 1 ? ` from ${evidence.facts.table}` : ''}. ${halt.text}`;
  }
  return null;
}

export const reasonOf = ({ reason }: { reason: string | null }): string => (reason ? `: ${reason}` : '');

/** Why events will not go out yet after a change of rows, if they will not. */
export async function whyWaiting(outbox: Outbox, change: string): Promise<string | null> {
  const { layout } = outbox;
  const { id, key, queued } = layout.row('t');
  const { parked, delayed } = statesOf(layout);
  const text = `with parked as materialized (
      select ${key} as key, min(t.relay_queue_position) as position from ${layout.relation} t where ${parked} group by 1
    ), changed as materialized (
      select unnest(event_ids) as id from outbox_relay.history where outbox = ${layout.number} and change = $1)
    select (
        select count(*)::float8 from ${layout.relation} t join parked on parked.key = ${key}
        where exists (select from parked) and ${queued} and t.relay_parked_at is null
          and (t.relay_queue_position < parked.position) is not true and ${id} in (select id from changed)) as behind,
      (select count(*)::float8 from ${layout.relation} t where ${delayed} and ${id} in (select id from changed)) as delayed`;
  const [held] = await outbox.query<{ behind: number; delayed: number }>(text, [change], HASH_JOINS);
  const reasons = [
    await whyHalted([{ outbox }]),
    held?.behind && `${count(held.behind, 'event')} will wait behind a parked event of the same aggregate.`,
    held?.delayed && `${count(held.delayed, 'event')} will wait for the time that the writer set.`,
  ];
  return reasons.filter(Boolean).join(' ') || null;
}
