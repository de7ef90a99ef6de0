import type { Destination } from '../../destinations/destination.ts';
import { SEQUENCE_DIGITS } from '../../event/event.ts';
import type { Binding } from '../../store/binding.ts';
import type { Outbox } from '../../store/outbox.ts';
import { number } from '../wording.ts';
import type { FoundRow } from './describe.ts';

/** What a consumer would receive, as text, or why that cannot be shown. */
export type AsSent = { readonly body: string } | { readonly unavailable: string };

export const tooLarge = ({ bytes, nameBytes }: FoundRow): AsSent => ({
  unavailable: `It is too large to show (${number(Math.max(bytes, nameBytes))} bytes).`,
});

/** The destination's own code builds the message, with no call to the service. */
export function asSent(destination: Destination, outbox: Outbox, binding: Binding, row: FoundRow): AsSent {
  const { summary, contents } = row;
  if (!contents) return tooLarge(row);
  if (contents.problem) return { unavailable: `It cannot be sent: ${contents.problem}` };
  const entry = destination.prepare({
    ...contents,
    source: binding.source,
    keyScope: binding.keyScope ?? null,
    outboxUid: outbox.uid,
    time: summary.createdAt,
    sequence: summary.sequence ?? '0'.repeat(SEQUENCE_DIGITS),
    epoch: '0',
    payloadKind: outbox.layout.payloadKind,
  });
  return 'kind' in entry ? { unavailable: `It cannot be sent: ${entry.reason}` } : { body: entry.body };
}
