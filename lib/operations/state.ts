import { secondsBetween, utcText } from '../postgres/time.ts';
import type { Binding } from '../store/binding.ts';
import { SILENT_AFTER_SECONDS } from '../store/heartbeat.ts';
import type { Outbox } from '../store/outbox.ts';

export type PauseCause = 'operator' | 'cutover';

interface Pause {
  readonly cause: PauseCause;
  readonly reason: string | null;
  readonly since: string;
  readonly seconds: number;
}

export interface LiveRelay {
  readonly id: string;
  readonly slot: string;
  readonly runningSeconds: number;
  readonly eventsPerSecond: number;
}

/** What the registry and the heartbeats say of an outbox. */
export interface State {
  readonly binding: Binding | null;
  readonly pause: Pause | null;
  /** Why a relay last said that it cannot send, and how long ago. `code` is an `OutboxError`'s. */
  readonly trouble: { readonly code: string | null; readonly reason: string; readonly seconds: number } | null;
  readonly relays: readonly LiveRelay[];
  /** Where relays divide the outbox: the shares, as I/N, that no live relay owns. */
  readonly unservedShares: readonly string[];
  readonly relayLastSeenSeconds: number | null;
}

export const numbersOf = (outboxes: readonly Outbox[]): number[] => outboxes.map(({ layout }) => layout.number);

const ago = (instant: string): string => secondsBetween(instant, 'now()');

/** A beat from the future is from before the clock stepped back. */
const ALIVE = `not h.stopped and ${ago('h.seen_at')} < ${SILENT_AFTER_SECONDS} and h.seen_at < clock_timestamp() + interval '1 s'`;

/** By outbox number. An outbox that has just been uninstalled is missing. */
export async function readStates(outboxes: readonly Outbox[]): Promise<Map<number, State>> {
  const text = `select o.number,
      case when o.source is not null then json_build_object('source', o.source, 'to', o.destination) end as binding,
      case when o.paused_at is not null then json_build_object('cause', coalesce(o.pause_cause, 'operator'),
        'reason', o.pause_reason, 'since', ${utcText('o.paused_at')}, 'seconds', ${ago('o.paused_at')}) end as pause,
      case when o.trouble is not null then
        json_build_object('code', o.trouble_code, 'reason', o.trouble, 'seconds', ${ago('o.trouble_at')}) end as trouble,
      beats.*, array(
        select concat(share, '/', cardinality(o.owners)) from unnest(o.owners) with ordinality owner(token, share)
        where cardinality(o.owners) > 1 and not exists (
          select from json_array_elements(beats.relays) relay where starts_with(owner.token, relay ->> 'id'))
        order by share) as "unservedShares"
    from outbox_relay.outboxes o, lateral (
      select
        coalesce(json_agg(json_build_object(
            'id', h.relay, 'slot', h.slot, 'runningSeconds', ${ago('h.started_at')}, 'eventsPerSecond', h.events_per_second)
          order by h.slot) filter (where ${ALIVE}), '[]') as relays,
        min(${ago('h.seen_at')}) as "relayLastSeenSeconds"
      from outbox_relay.heartbeats h where h.outbox = o.number) beats
    where o.number = any($1::int[])`;
  const rows = await outboxes[0]?.query<State & { number: number }>(text, [numbersOf(outboxes)]);
  return new Map(rows?.map(({ number, ...state }) => [number, state]));
}

export async function readState(outbox: Outbox): Promise<State> {
  return (await readStates([outbox])).get(outbox.layout.number) as State;
}

/** What the stack that owns an outbox has stated of its history. */
export interface CleanupPolicy {
  readonly retention?: string;
  readonly archiveBucket?: string;
}

export async function readPolicy(outbox: Outbox): Promise<CleanupPolicy> {
  const [row] = await outbox.query<{ policy: CleanupPolicy }>(
    `select json_strip_nulls(json_build_object('retention', retention, 'archiveBucket', archive_bucket)) as policy
    from outbox_relay.outboxes where number = $1`,
    [outbox.layout.number],
  );
  return row?.policy ?? {};
}

export async function storePolicy(outbox: Outbox, { retention, archiveBucket }: CleanupPolicy): Promise<void> {
  await outbox.query('update outbox_relay.outboxes set retention = $2, archive_bucket = $3 where number = $1', [
    outbox.layout.number,
    retention ?? null,
    archiveBucket ?? null,
  ]);
}
