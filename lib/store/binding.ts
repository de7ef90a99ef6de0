import { OutboxError } from '../errors.ts';
import type { Outbox } from './outbox.ts';

/** Where an outbox's events go, and under what name. */
export interface Binding {
  readonly source: string;
  readonly to: string;
}

export const sameBinding = (one: Binding, other: Binding): boolean =>
  one.source === other.source && one.to === other.to;

export async function readBinding(outbox: Outbox): Promise<Binding | undefined> {
  const [binding] = await outbox.query<Binding>(
    'select source, destination as to from outbox_relay.outboxes where number = $1 and source is not null',
    [outbox.layout.number],
  );
  return binding;
}

/** Binds an unbound outbox, or with `rebind` any outbox. Throws if it stays bound to something else. */
export async function bind(outbox: Outbox, wanted: Binding, rebind = false): Promise<void> {
  await outbox.query(
    `update outbox_relay.outboxes set source = $2, destination = $3
    where number = $1 and (source is null or $4) and (source, destination) is distinct from ($2, $3)`,
    [outbox.layout.number, wanted.source, wanted.to, rebind],
  );
  await assertBinding(outbox, wanted);
}

export async function assertBinding(outbox: Outbox, wanted: Binding): Promise<void> {
  const bound = await readBinding(outbox);
  if (!bound || sameBinding(bound, wanted)) return;
  throw new OutboxError(
    'BOUND_ELSEWHERE',
    `This outbox is bound to ${bound.to} with source "${bound.source}", not to ${wanted.to} with source "${wanted.source}".`,
    'Use those, or add --rebind to send its events to the new destination from now on.',
  );
}
