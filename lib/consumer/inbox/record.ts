import { hash } from 'node:crypto';
import { OutboxError } from '../../errors.ts';
import { badEvent, isStorableText } from '../../producer/json.ts';
import { explainTable, selectText, type Transaction } from '../../producer/transaction.ts';
import { DEFAULT_INBOX, inboxTables } from './tables.ts';

const MAX_KEY_LENGTH = 256;

/** What the inbox reads of an event. Every event that the relay sends has this shape. */
export interface EventIdentity {
  readonly id: string;
  readonly source: string;
  readonly subject?: string;
  readonly aggregatetype?: string;
  readonly sequence?: string;
}

export interface InboxOptions {
  /** Each name gets every event once. Changing it makes old events new again. */
  readonly consumer: string;
  /** The inbox's table. @default 'inbox' */
  readonly inbox?: string;
  /** Skip an event if a later one of its aggregate has been applied. For events that carry whole state. @default false */
  readonly skipStale?: boolean;
}

export interface Delivery extends InboxOptions {
  readonly event: EventIdentity;
}

/**
 * Notes the event in the caller's transaction, and tells whether to apply it. A duplicate that races it waits here
 * until that transaction ends.
 */
export async function recordEvent(tx: Transaction, delivery: Delivery): Promise<boolean> {
  return (await recordingTransaction(tx, delivery)) !== undefined;
}

/** The id of the transaction that now holds the event's record, or undefined if the event is to be skipped. */
export async function recordingTransaction(tx: Transaction, delivery: Delivery): Promise<string | undefined> {
  const { consumer, event, inbox = DEFAULT_INBOX, skipStale } = delivery;
  assertConsumer(consumer);
  assertIdentity(event);
  const { events, sequences } = inboxTables(inbox);
  let text = `insert into ${events} (consumer, source, id) values ($1::text, $2::text, $3::text) on conflict do nothing`;
  const values = [consumer, event.source, event.id].map(fitted);

  if (skipStale && event.subject) {
    text = `with recorded as (${text} returning consumer)
      insert into ${sequences} as newest (consumer, aggregate, sequence)
      select consumer, decode($4::text, 'hex'), $5::text::numeric from recorded
      on conflict (consumer, aggregate) do update set sequence = excluded.sequence, processed_at = now()
      where newest.sequence <= excluded.sequence`;
    values.push(hash('sha256', JSON.stringify([event.source, event.aggregatetype, event.subject])), sequenceOf(event));
  }
  try {
    return await selectText(tx, `${text} returning pg_current_xact_id()::text`, values);
  } catch (error) {
    throw explainTable(error, inbox, 'inbox');
  }
}

/** An index entry holds about 2,700 bytes. A digest is longer than any key that is kept whole, so the two never meet. */
function fitted(key: string): string {
  return key.length <= MAX_KEY_LENGTH ? key : hash('sha256', key).padStart(MAX_KEY_LENGTH + 1, '#');
}

const isKey = (value: unknown): boolean => isStorableText(value) && value !== '';

export function assertConsumer(consumer: string): void {
  if (!isKey(consumer))
    throw new OutboxError('BAD_SETTING', 'The consumer has no name.', 'Set one, such as "billing".');
}

export function assertIdentity(event: EventIdentity): void {
  const missing = (['id', 'source'] as const).find((field) => !isKey(event?.[field]));
  if (missing) {
    throw badEvent(
      `The event's ${missing} is missing or is not text, so a repeat of it could not be told.`,
      'Pass the CloudEvent that the relay sent.',
    );
  }
  if ('detail-type' in event) {
    throw badEvent("This is EventBridge's envelope, whose id changes with every send.", 'Pass its detail.');
  }
}

function sequenceOf({ sequence = '' }: EventIdentity): string {
  if (/^\d{1,100}$/.test(sequence)) return sequence;
  throw badEvent('The event has no sequence of digits.', 'Use skipStale only for events from the relay.');
}
