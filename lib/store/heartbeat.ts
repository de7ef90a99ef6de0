import type { Format } from '../destinations/destination.ts';
import type { Sql } from '../postgres/connect.ts';
import { sqlFile } from '../postgres/sql-file.ts';
import { MISSED_AFTER_MS } from '../relay/heartbeat.ts';
import type { Beat, Trouble } from '../relay/store.ts';
import type { Binding } from './binding.ts';
import type { Outbox } from './outbox.ts';

const heartbeat = sqlFile<'silentAfterSeconds'>(import.meta.url, 'heartbeat.sql');

/** A relay that has not been seen for this long is taken for dead. */
export const SILENT_AFTER_SECONDS = 10;

/** A place for one relay at a time. */
export interface Slot {
  readonly slot: string;
  readonly revision?: string;
  /** Recorded so that `show` can build the message that the relay sends. */
  readonly format?: Format;
}

/** Resolves to the relay's start, for its next beat, or to nothing once the slot is another relay's on every outbox. */
export async function beat(
  rates: readonly { outbox: Outbox; rate: number }[],
  { slot, revision, format }: Slot,
  { relay, runningMs, stopped }: Omit<Beat, 'eventsPerSecond'>,
  startedAt: string | null,
): Promise<string | undefined> {
  const beats = rates.map(({ outbox, rate }) => ({ outbox: outbox.layout.number, rate }));
  const parameters = [slot, relay, runningMs, stopped, JSON.stringify(beats), revision ?? null, format ?? null];
  const text = heartbeat({ silentAfterSeconds: SILENT_AFTER_SECONDS });
  return (await rates[0]?.outbox.query<{ startedAt: string }>(text, [...parameters, startedAt]))?.[0]?.startedAt;
}

/** Whether a relay of this revision is running in the slot, and started less than `seconds` ago. */
export async function isHeld(
  sql: Sql,
  { slot, revision }: Record<'slot' | 'revision', string>,
  seconds: number,
): Promise<boolean> {
  const held = await sql`
    select from outbox_relay.heartbeats
    where slot = ${slot} and revision = ${revision} and not stopped
      and seen_at between now() - make_interval(secs => ${MISSED_AFTER_MS / 1000}) and now() + interval '1 s'
      and started_at > now() - make_interval(secs => ${seconds})
    limit 1`;
  return held.count > 0;
}

/** The format of the relay that was seen last. */
export async function readFormat(outbox: Outbox): Promise<Format | undefined> {
  const [last] = await outbox.query<{ format: Format | null }>(
    'select format from outbox_relay.heartbeats where outbox = $1 order by seen_at desc limit 1',
    [outbox.layout.number],
  );
  return last?.format ?? undefined;
}

/** Each start of a relay with no slot of its own leaves a row. */
export async function forgetOldBeats(outbox: Outbox): Promise<void> {
  await outbox.query(
    `delete from outbox_relay.heartbeats old where seen_at < now() - interval '1 day'
    and exists (select from outbox_relay.heartbeats later where later.outbox = old.outbox and later.seen_at > old.seen_at)`,
  );
}

export interface TroubleReport {
  readonly outbox: Outbox;
  readonly binding: Binding;
  readonly trouble: Trouble | null;
}

/**
 * A relay may not speak for an outbox that is bound to another source or destination: its command may be mistyped.
 * It may for a tenant that has been renamed since it was bound, which changes the source that a pattern gives it.
 */
export async function reportTrouble(reports: readonly TroubleReport[]): Promise<void> {
  const rows = reports.map(({ outbox, binding, trouble }) => ({
    number: outbox.layout.number,
    ...binding,
    ...trouble,
  }));
  await reports[0]?.outbox.query(
    `update outbox_relay.outboxes o
    set trouble = r.reason, trouble_code = r.code, trouble_at = case when r.reason is not null then now() end
    from json_to_recordset($1::text::json) r(number int, source text, "to" text, "keyScope" text, code text, reason text)
    where o.number = r.number and (o.source is null or o.destination = r."to" and (o.source = r.source or o.key_scope <> r."keyScope"))
      and coalesce(o.trouble, r.reason) is not null`,
    [JSON.stringify(rows)],
  );
}
