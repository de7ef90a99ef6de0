import type { Amended } from '../operations/retry-discard.ts';
import { count } from '../operations/wording.ts';
import { EXIT, report, withProgress } from './output.ts';
import type { TargetFlags } from './target.ts';

type Progress = Partial<Pick<Amended, 'asOf' | 'worklist'>>;

const WHY_SKIPPED: Readonly<Record<Amended['skipped'][number]['state'], string>> = {
  missing: 'there is no such event',
  sending: 'a relay holds it, so it may be on its way',
  published: 'it is published already',
  discarded: 'it is discarded; "replay --id ID" brings it back',
  withdrawn: 'its status means neither pending nor published',
  pending: 'it is pending; "show ID" says what it waits for',
  delayed: 'it is not due yet',
  retrying: 'it is locked, does not match the filters, or has just failed again',
  parked: 'it is locked, does not match the filters, or has just been parked',
};

/** Takes a retry or a discard through its steps, and reports whatever it left alone. */
export async function amendInSteps(
  verb: 'Retried' | 'Discarded',
  flags: TargetFlags,
  step: (progress: Progress) => Promise<Amended>,
): Promise<void> {
  let changed = 0;
  const { busy, skipped } = await withProgress(async (show) => {
    for (let progress: Progress = {}; ; ) {
      const result = await step(progress);
      changed += result.changed;
      if (result.done) return result;
      progress = { asOf: result.asOf, worklist: result.worklist };
      show(`${verb} ${count(changed, 'event')} so far…`);
    }
  });
  const advice = 'Run the command again; "pause" first makes the relays let go.';
  report(flags, { [verb.toLowerCase()]: changed, busy, skipped }, [
    `${verb} ${count(changed, 'event')}.`,
    ...skipped.map(({ id, state }) => `Left ${id} alone: ${WHY_SKIPPED[state]}.`),
    ...(busy > 0
      ? [`${count(busy, 'event')} could not be changed while held by a relay or a transaction. ${advice}`]
      : []),
  ]);
  if (busy > 0 || skipped.length > 0) process.exitCode = EXIT.attention;
}
