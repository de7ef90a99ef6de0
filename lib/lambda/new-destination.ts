import { parseAddress } from '../destinations/address.ts';
import { openDestination } from '../destinations/open.ts';
import { messageOf, OutboxError } from '../errors.ts';
import { followUpdate, holdForCutover, type Stack } from '../operations/cutover.ts';
import { type Binding, readBinding } from '../store/binding.ts';
import type { Outbox } from '../store/outbox.ts';
import { clearPause, setPaused } from '../store/state.ts';
import { withDeadline } from '../waiting.ts';

const CHECK_TIMEOUT_MS = 15_000;
const NO_RULE =
  'the bus had no enabled rule when the stack was deployed, and would drop every event. Add one, then resume.';

/** `deaf`: a classic bus with no rule, which acknowledges events and keeps none. A queue and the V2 bus keep theirs. */
export type Reception = 'listening' | 'deaf';

/** Throws the reason if a relay could never publish there. */
export async function examineDestination({ source, to }: Binding): Promise<Reception> {
  const destination = await openDestination({ source, to });
  try {
    return await withDeadline(CHECK_TIMEOUT_MS, async (signal) => {
      await destination.check(signal);
      const findings = parseAddress(to).kind === 'eventbridge' ? await destination.inspect?.(signal) : undefined;
      return findings?.length ? 'deaf' : 'listening';
    });
  } catch (error) {
    if (error instanceof OutboxError) throw error;
    throw new OutboxError(
      'DESTINATION_UNREACHABLE',
      `${to} cannot be reached: ${messageOf(error)}`,
      'Check that the subnets have a NAT gateway, or a VPC endpoint for this service.',
    );
  } finally {
    destination.close();
  }
}

/** Ties the outbox to the stack, before the stack's relay runs. Resolves to why it is paused, if it is. */
export async function tieToStack(
  outbox: Outbox,
  stack: Stack,
  previous: Binding | undefined,
  reception: Reception | undefined,
): Promise<string | undefined> {
  const bound = await readBinding(outbox);
  const held = await (previous ? followUpdate(outbox, previous, stack) : holdForCutover(outbox, stack));
  const heldForRule = `Paused: ${NO_RULE}`;

  // Whoever publishes to that bus already has chosen to.
  if (reception === 'deaf' && bound?.to !== stack.to) {
    if (held) return held === heldForRule ? held : `${held} Also, ${NO_RULE}`;
    await setPaused(outbox, NO_RULE);
    return heldForRule;
  }
  // A move to a deaf bus that is rolled back must not leave the outbox paused. The binding keeps events from that bus.
  if (reception === 'listening' && bound && held === heldForRule) return void (await clearPause(outbox));
  return held;
}
