import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { codeOf, messageOf, OutboxError } from '../../errors.ts';
import { trueOrFalse } from '../../settings.ts';
import { type Binding, bind, moveBinding } from '../../store/binding.ts';
import { type Entry, recordChange } from '../../store/journal.ts';
import { examineDestination } from '../destination.ts';
import { text } from '../fields.ts';
import { defineOperation } from '../operation.ts';
import { readStates, type State, storePolicy } from '../state.ts';
import { gatherEvidence } from '../status/evidence.ts';
import { type Context, tableOf } from '../target.ts';
import { age, boundTo, count, sentence, someOf } from '../wording.ts';
import { entryOf, journalled, type Outcome, readRecorded } from './change.ts';
import { reasonOf, whyHalted } from './explain.ts';
import { openGroup } from './pause.ts';

const CUTOVER = 'This relay will send from now on. The old one must be stopped, or the two will split the events.';

export const previewResume = defineOperation({
  access: 'look',
  request: z.strictObject({ rebind: trueOrFalse.optional() }),
  async run(target, { rebind }) {
    const { members, table } = await openGroup(target);
    const held = (await gatherEvidence(members)).filter(({ facts }) => facts.paused);
    const one = target.isPattern ? undefined : held[0]?.facts;
    const replace = (one?.waitingBinding && one.binding) ?? undefined;
    if (replace && one?.relays.length && !rebind) {
      const problem = `A running relay sends this outbox to ${boundTo(replace)}, so this may not be the database that you mean.`;
      throw new OutboxError('BOUND_ELSEWHERE', problem, 'Stop that relay, or add --rebind to take the outbox from it.');
    }
    const pending = held.reduce((sum, { counts }) => sum + (counts.pending ?? 0), 0);
    const oldestPendingSeconds = Math.max(0, ...held.map(({ counts }) => counts.oldestPendingSeconds ?? 0));
    const counted = held.every(({ counts }) => counts.counted);
    const cutover = held.some(({ facts }) => facts.cutover);
    const reasons = new Set(held.flatMap(({ facts }) => facts.pause?.reason ?? []));
    const sentences = [
      pending > 0 && `Waiting: ${count(pending, 'event')}, the oldest for ${age(oldestPendingSeconds)}.`,
      counted ? pending === 0 && 'Nothing is waiting.' : 'A table is locked or broken, so its events were not counted.',
      reasons.size > 0 && sentence(`It was paused with the reason: ${someOf([...reasons])}`),
      replace && one?.waitingBinding
        ? `Events will go to ${boundTo(one.waitingBinding)} from now on, and no longer to ${boundTo(replace)}.`
        : cutover && CUTOVER,
    ];
    const consequence = sentences.filter(Boolean).join(' ');
    const selection = someOf(held.map(({ facts }) => facts.table));
    const shown = Object.fromEntries(
      held.flatMap(({ member, facts: { pause } }) => (pause ? [[member.outbox.layout.number, pause.since]] : [])),
    );
    const request = { change: randomUUID(), shown, replace };
    return { table, rows: held.length, selection, consequence, request, cutover, pending, oldestPendingSeconds };
  },
});

export const resume = defineOperation({
  access: 'change',
  summary: 'show the backlog, then let the relays send again',
  request: z.strictObject({
    ...journalled,
    /** When each pause that the operator was shown began, by outbox number. No other is lifted. */
    shown: z.record(z.string(), text).optional(),
    /** The binding that the operator was shown, and agreed to replace with the stack's. */
    replace: z.strictObject({ source: text, to: text }).optional(),
  }),
  async run(target, { shown, replace, ...request }): Promise<Outcome> {
    const { members, outboxes } = await openGroup(target);
    const deployment = members[0]?.deployment;
    const unsubscribed = deployment && (await examineDestination(deployment));
    const states = await readStates(outboxes);
    const entry = entryOf(target, 'resume', request);
    const leftAlone: string[] = [];
    for (const member of members) {
      const { number } = member.outbox.layout;
      const pause = states.get(number)?.pause;
      const skip = (why: string): number => leftAlone.push(`Skipped ${tableOf(member.outbox)}. ${why}`);
      if (pause && shown && shown[number] !== pause.since) {
        skip(sentence(`It was paused again meanwhile${reasonOf(pause)}`));
        continue;
      }
      await resumeOne(member, pause, target.isPattern ? undefined : replace, entry).catch((error: unknown) => {
        if (!target.isPattern) throw error;
        const elsewhere = codeOf(error) === 'BOUND_ELSEWHERE';
        skip(elsewhere ? 'It is bound elsewhere. Resume it by its own name.' : messageOf(error));
      });
    }

    const recorded = await readRecorded(outboxes, entry.change);
    const resumed = members.filter(({ outbox }) => recorded.has(outbox.layout.number));
    const waiting = unsubscribed ? `Events are still held back. ${unsubscribed}` : await whyHalted(resumed);
    const one = resumed.length > 0 ? 'Resumed.' : leftAlone.length > 0 ? 'Not resumed.' : 'It is not paused.';
    const summary = target.isPattern ? `Resumed ${count(resumed.length, 'outbox')}.` : one;
    return { done: true, changed: resumed.length, summary, leftAlone, waiting };
  },
});

/**
 * Through a stack, the outbox is bound to it before the pause is lifted, so that no event goes to the old destination
 * in between. That also records the cutover as done, so a later deployment does not pause again.
 */
async function resumeOne(
  { outbox, deployment }: Context,
  pause: State['pause'] | undefined,
  replace: Binding | undefined,
  entry: Entry,
): Promise<void> {
  if (deployment) {
    if (replace) await moveBinding(outbox, replace, deployment, entry);
    await bind(outbox, deployment);
    await storePolicy(outbox, deployment);
  }
  if (!pause) return;
  await outbox.query(
    `with changed as (
      update outbox_relay.outboxes set paused_at = null, pause_cause = null, pause_reason = null
      where number = $1 and paused_at = $2::text::timestamptz returning ${outbox.announcement})
    ${recordChange('$1', '$3')}`,
    [outbox.layout.number, pause.since, JSON.stringify(entry)],
  );
}
