import { type Contents, envelope } from '../event/envelope.ts';
import type { OutboxEvent } from '../event/event.ts';
import { toResources } from '../event/raw.ts';
import type { Entry, Failure, Verdict } from './destination.ts';
import { entryFailure, UNANSWERED } from './failures.ts';
import { escapeJson } from './message.ts';

/** A mebibyte, less room for the envelope that EventBridge adds: its targets have the same limit. */
export const MAX_BUS_BYTES = 1_048_576 - 4096;
const MAX_TYPE_LENGTH = 128;
const TIME_BYTES = 14;

/** An entry of the classic bus or the V2 bus, with its fields as the request holds them. */
export interface BusEntry extends Entry {
  readonly fields: object;
}

/** An entry's `Detail`, and its `Resources` where that is a bare payload. */
export interface Detail {
  readonly body: string;
  readonly resources?: string[];
}

/** It is escaped as for a queue, which is what most rules and subscribers deliver to. */
export function detailOf(contents: Contents, bare: string | undefined, dataref?: string): Detail {
  const resources = bare && !dataref ? toResources(contents) : undefined;
  return { body: escapeJson(resources && bare ? bare : envelope(contents, dataref)), resources };
}

export function typeFailure({ type }: OutboxEvent): Failure | undefined {
  const length = type.length > MAX_TYPE_LENGTH ? [...type].length : type.length;
  if (length <= MAX_TYPE_LENGTH) return undefined;
  const reason = `The event type has ${length} characters, and EventBridge takes 1 to ${MAX_TYPE_LENGTH}`;
  return { kind: 'refused', reason };
}

/** The size of an entry, by the classic bus's documented formula. */
export function entryBytes({ source, type }: OutboxEvent, { body, resources }: Detail): number {
  const resourceBytes = resources ? Buffer.byteLength(resources.join('')) : 0;
  return TIME_BYTES + Buffer.byteLength(body) + Buffer.byteLength(source) + Buffer.byteLength(type) + resourceBytes;
}

/** Undefined before 1970, which leaves the time to the bus. */
export function epochSeconds({ time }: OutboxEvent): number | undefined {
  const ms = Date.parse(time);
  return ms >= 0 ? ms / 1000 : undefined;
}

interface Result {
  readonly EventId?: string;
  readonly SuccessCode?: string;
  readonly ErrorCode?: string;
  readonly ErrorMessage?: string;
}

/** Results match entries by position alone, so a list of another length proves nothing about any of them. */
export function busVerdicts(count: number, results: readonly Result[] = []): Verdict[] | Failure {
  if (results.length !== count) {
    return { kind: 'unavailable', reason: `The reply had ${results.length} results for ${count} entries` };
  }
  return results.map(({ EventId, SuccessCode, ErrorCode, ErrorMessage }) => {
    if (ErrorCode) return entryFailure(ErrorCode, ErrorMessage);
    return EventId || SuccessCode ? 'accepted' : UNANSWERED;
  });
}
