import { type Finding, messageOf, OutboxError } from '../../errors.ts';
import { explainDatabaseError } from '../../postgres/explain.ts';
import type { Cause } from '../status/causes.ts';
import { sentence } from '../wording.ts';

export interface Outcome {
  readonly status: 'ok' | 'warning' | 'failed';
  readonly detail: string;
  readonly remedy?: string;
}

export interface Check extends Outcome {
  readonly name: string;
  /** Under a pattern, the outbox that this is about. */
  readonly table?: string;
  /** Set where `status` gives the same as a diagnosis. */
  readonly cause?: string;
  readonly level?: Cause['level'];
  readonly next?: readonly string[] | null;
}

export const ok = (detail: string): Outcome => ({ status: 'ok', detail });
export const warning = ({ problem, remedy }: Finding): Outcome => ({ status: 'warning', detail: problem, remedy });
export const failed = ({ problem, remedy }: Finding): Outcome => ({ status: 'failed', detail: problem, remedy });
export const orElse = (outcomes: Outcome[], detail: string): Outcome[] =>
  outcomes.length > 0 ? outcomes : [ok(detail)];

/** A check that cannot run has failed. */
export function failure(thrown: unknown): Outcome {
  const error = explainDatabaseError(thrown);
  if (error instanceof OutboxError) return failed(error);
  // Only the database's own errors have a severity.
  const remedy =
    'severity' in Object(error) ? 'Try again.' : 'Check the network route and the service, then try again.';
  return failed({ problem: sentence(messageOf(error)), remedy });
}
