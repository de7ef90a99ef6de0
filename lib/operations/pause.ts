import { bind } from '../store/binding.ts';
import { clearPause, moveBinding, setPaused, storePolicy } from '../store/state.ts';
import type { Context } from './context.ts';
import type { Request } from './request-schemas.ts';

export async function pause({ outbox }: Context, { reason }: Request<'pause'>): Promise<{ changed: boolean }> {
  return { changed: await setPaused(outbox, reason ?? null) };
}

/**
 * Through a stack, the outbox is bound to it before the pause is lifted, so that no event goes to the old destination
 * in between. That also records the cutover as done: a later deployment will not pause again.
 */
export async function resume(
  { outbox, deployment }: Context,
  { replace }: Request<'resume'>,
): Promise<{ changed: true }> {
  if (deployment) {
    if (replace) await moveBinding(outbox, replace, deployment);
    await bind(outbox, deployment);
    await storePolicy(outbox, deployment);
  }
  await clearPause(outbox);
  return { changed: true };
}
