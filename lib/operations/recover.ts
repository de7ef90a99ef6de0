import { type Recovery, recoverCapture } from '../capture/lifecycle/recover.ts';
import type { Context } from './context.ts';

/** A new slot waits for every open transaction, so the admin function gives it nearly all of its own time. */
const ADMIN_MS = 240_000;

export function recover({ outbox, deployment }: Context): Promise<Recovery> {
  return recoverCapture(outbox, { signal: deployment && AbortSignal.timeout(ADMIN_MS) });
}
