/** A claimed row, as the store hands it to a destination. */
export interface OutboxEvent {
  readonly id: string;
  readonly source: string;
  /** Set for an outbox that was first bound under a pattern, whose FIFO ids it keeps apart from other tenants'. */
  readonly keyScope: string | null;
  /** Marks a payload in S3 as this outbox's, for `erase`. */
  readonly outboxUid: string;
  readonly type: string;
  readonly aggregateType: string | null;
  readonly aggregateId: string | null;
  /** RFC 3339 in UTC, with microseconds. */
  readonly time: string;
  /** Nineteen digits, fixed at the first claim. */
  readonly sequence: string;
  /** Part of the deduplication id: the same on every retry, and new after a replay or a time with no subscriber. */
  readonly epoch: string;
  /** The headers column as text, which may or may not be a JSON object. */
  readonly headers: string | null;
  /** The payload column as text (base64 for `bytes`), or null where the column is NULL. */
  readonly payload: string | null;
  readonly payloadKind: PayloadKind;
  /** Takes the place of a `payload` over a mebibyte. `kind` is what it holds, whatever the column's type. */
  readonly largePayload?: { readonly kind: PayloadKind; readonly body: Buffer };
}

/** `json` is known to be valid JSON; `text` and `bytes` may be anything. */
export type PayloadKind = 'json' | 'text' | 'bytes';

/** As wide as the largest bigint, so that sequences compare as strings. */
export const SEQUENCE_DIGITS = 19;
