import type { Entry as Recorded } from '../../store/journal.ts';
import { number, someOf } from '../wording.ts';

/** One change of one outbox. */
export interface Entry extends Pick<Recorded, 'change' | 'operation' | 'selection'> {
  readonly table: string;
  /** When it began. */
  readonly at: string;
  readonly user: string;
  /** With `--stack`. Lambda does not tell a function who invoked it, so this is as the client stated it. */
  readonly awsIdentity: string | null;
  readonly reason: string | null;
  /** The selection in words. */
  readonly description: string;
  /** How many events or outboxes it changed. */
  readonly count: number;
  /** What is needed to continue it. `rows` is how many events the operator was shown. */
  readonly state: { readonly rows?: number; readonly finished?: boolean } | null;
  /** In one event's history: the first 1,000 characters of what a repair replaced, as base64 for `bytea`. */
  readonly oldPayload: string | null;
}

export const authorOf = ({ user, awsIdentity }: Entry): string =>
  awsIdentity ? `${awsIdentity} (stated by the client) as ${user}` : user;

/** How many events a retry, discard or replay may still have to change. */
export const restOf = ({ operation, count, state }: Entry): number =>
  ['retry', 'discard', 'replay'].includes(operation) && !state?.finished ? Math.max((state?.rows ?? 0) - count, 0) : 0;

/** How many it changed, and of how many if it was shown more. */
export const countOf = ({ count, state }: Entry): string =>
  state?.rows && count < state.rows ? `${number(count)} of ${number(state.rows)}` : number(count);

/** What an operator chose, in words, such as: type "paid", parked. */
export function describeSelection(selection: object): string {
  const parts = Object.entries(selection).flatMap(([key, value]) => {
    const name = key.replace(/[A-Z]/g, ' $&').toLowerCase();
    if (value === undefined || value === false) return [];
    if (key === 'ids') return `${value.length === 1 ? 'id' : 'ids'} ${someOf(value, 3)}`;
    return value === true ? name : `${name} ${JSON.stringify(value)}`;
  });
  return parts.join(', ') || 'all';
}
