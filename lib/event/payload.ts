import { isUtf8 } from 'node:buffer';
import type { OutboxEvent } from './event.ts';

/** A row's payload by what it holds, whatever the column's type. */
export type Payload =
  { readonly kind: 'json' | 'text'; readonly content: string } | { readonly kind: 'bytes'; readonly content: Buffer };

/** The largest payload that can be sent, by way of S3. */
export const MAX_PAYLOAD_BYTES = 32 * 1_048_576;

export const CONTENT_TYPES = {
  json: 'application/json',
  text: 'text/plain; charset=utf-8',
  bytes: 'application/octet-stream',
} as const;

/** The value of a JSON text, or undefined if it is not one. */
export function jsonValue(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function payloadOf({ payload, payloadKind, largePayload }: OutboxEvent): Payload | undefined {
  if (largePayload) {
    const { kind, body } = largePayload;
    return kind === 'bytes' ? { kind, content: body } : { kind, content: body.toString() };
  }
  if (payload === null) return undefined;
  if (payloadKind === 'json') return { kind: 'json', content: payload };
  if (payloadKind === 'text') return { kind: jsonValue(payload) === undefined ? 'text' : 'json', content: payload };
  const bytes = Buffer.from(payload, 'base64');
  const text = isUtf8(bytes) ? bytes.toString() : '';
  return jsonValue(text) === undefined ? { kind: 'bytes', content: bytes } : { kind: 'json', content: text };
}
