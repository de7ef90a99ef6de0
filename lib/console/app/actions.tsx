import { milliseconds } from '../../duration.ts';
import { messageOf } from '../../errors.ts';
import type { Outcome, Preview } from '../../operations/changes/change.ts';
import { searchAll } from '../../operations/erase/search.ts';
import { type Entry, restOf } from '../../operations/history/entry.ts';
import type { RequestInput } from '../../operations/perform.ts';
import type { RowSummary } from '../../operations/rows/describe.ts';
import { type ChangeName, finish, requestToContinue } from '../../operations/steps.ts';
import { count, number, someOf } from '../../operations/wording.ts';
import { askOf, nameOf, type OutboxRef } from './api.ts';
import type { Action, Controls, Plan } from './components/action-dialog.tsx';
import { Text } from './components/basics.tsx';
import { localTime, zoneAt } from './format.ts';

const CHANGES = {
  retry: { verb: 'Retry', past: 'Retried', noun: 'event', preview: 'previewRetry' },
  discard: { verb: 'Discard', past: 'Discarded', noun: 'event', preview: 'previewDiscard' },
  replay: { verb: 'Replay', past: 'Replayed', noun: 'event', preview: 'previewReplay' },
  pause: { verb: 'Pause', past: 'Paused', noun: 'outbox', preview: 'previewPause' },
  resume: { verb: 'Resume', past: 'Resumed', noun: 'outbox', preview: 'previewResume' },
} as const;
type Name = keyof typeof CHANGES;

const LABELS = {
  ids: 'Event id',
  cause: 'Cause',
  aggregateType: 'Aggregate type',
  aggregate: 'Aggregate id',
  type: 'Type',
  since: 'From',
  until: 'Until',
};

function describe(name: string, value: string | string[]): string {
  if (Array.isArray(value)) return someOf(value, 3);
  if (name !== 'since' && name !== 'until') return value;
  return milliseconds(value) ? `${value} ago` : `${localTime(value)} ${zoneAt(value)}`;
}

/** Names the outboxes and each filter. */
export function scopeOf(outboxes: readonly OutboxRef[], filters: object = {}): Action['scope'] {
  const given = Object.entries(LABELS).map(([name, label]) => {
    const value = filters[name as keyof object];
    return [label, value && <Text>{describe(name, value)}</Text>];
  });
  return { Outbox: <Text>{someOf(outboxes.map(nameOf), 20)}</Text>, ...Object.fromEntries(given) };
}

export const reasonIn = (form: FormData): string | undefined => String(form.get('reason')).trim() || undefined;

/** One outbox and one selection. An action may have several, and makes them in turn. */
interface Part {
  readonly outbox: OutboxRef;
  readonly filters?: object;
}
type Previewed = Part & Pick<Preview<object>, 'rows' | 'consequence' | 'request'>;

/** Runs the previews' requests. Running them again continues, since a request never repeats anything. */
function planOf(name: Name, parts: readonly Previewed[]): Plan {
  const { verb, past, noun } = CHANGES[name];
  const several = new Set(parts.map(({ outbox }) => outbox)).size > 1;
  const about = ({ outbox }: Part, line: string): string => (several ? `${nameOf(outbox)}: ${line}` : line);
  const due = parts.filter(({ rows }) => rows > 0);
  const total = due.reduce((sum, { rows }) => sum + rows, 0);
  const outcomes = new Map<Part, Outcome & { busy?: number }>();
  // Rows that were locked can be tried again.
  const isDone = (part: Part): boolean => outcomes.get(part)?.done === true && !outcomes.get(part)?.busy;
  const changed = (): number => [...outcomes.values()].reduce((sum, outcome) => sum + outcome.changed, 0);

  async function run({ form, signal, onProgress }: Controls): Promise<Outcome> {
    const failures: string[] = [];
    for (const part of due.filter((part) => !isDone(part))) {
      if (signal.aborted) break;
      const track = (outcome: Outcome): void => {
        outcomes.set(part, outcome);
        onProgress(changed());
      };
      const request = { reason: reasonIn(form), ...part.request } as RequestInput<ChangeName>;
      // One outbox's failure holds back no other.
      await finish(askOf(part.outbox), name, request, { signal, onProgress: track }).catch((error) =>
        several ? failures.push(about(part, messageOf(error))) : Promise.reject(error),
      );
    }
    const remarks = [...outcomes].flatMap(([part, { leftAlone, waiting }]) =>
      [...leftAlone, ...(waiting ? [waiting] : [])].map((line) => about(part, line)),
    );
    return {
      done: due.every(isDone),
      changed: changed(),
      summary: (due.length === 1 && outcomes.get(due[0] as Part)?.summary) || `${past} ${count(changed(), noun)}.`,
      leftAlone: [...new Set([...failures, ...remarks])],
      waiting: null,
    };
  }
  const told = noun === 'event' ? due : parts;
  const alike = new Set(told.map(({ consequence }) => consequence)).size === 1;
  return {
    question: total > 0 ? `${verb} ${count(total, noun)}?` : `There is nothing to ${name}.`,
    consequences: [...new Set(told.map((part) => (alike ? part.consequence : about(part, part.consequence))))],
    total,
    run,
  };
}

function change(name: Name, parts: readonly Part[], filters: { ids?: readonly string[] } = {}): Action {
  const outboxes = [...new Set(parts.map(({ outbox }) => outbox))];
  const preview = (part: Part): Promise<Previewed> =>
    askOf(part.outbox)(CHANGES[name].preview, { ...part.filters }).then(
      (preview) => ({ ...part, ...preview }),
      (error) =>
        outboxes.length > 1 ? { ...part, rows: 0, consequence: messageOf(error), request: {} } : Promise.reject(error),
    );
  return {
    verb: CHANGES[name].verb,
    destructive: name === 'discard',
    scope: scopeOf(outboxes, filters),
    async plan() {
      const plan = planOf(name, await Promise.all(parts.map(preview)));
      const moved = (filters.ids?.length ?? 0) - plan.total;
      const note = `${count(moved, 'event')} changed after this page was read, and will be left alone.`;
      return moved > 0 ? { ...plan, consequences: [...plan.consequences, note] } : plan;
    },
  };
}

export const retry = (outbox: OutboxRef, filters: RequestInput<'previewRetry'>): Action =>
  change('retry', [{ outbox, filters }], filters);
export const discard = (outbox: OutboxRef, filters: RequestInput<'previewDiscard'>): Action =>
  change('discard', [{ outbox, filters }], filters);
export const replay = (outbox: OutboxRef, filters: RequestInput<'previewReplay'>): Action =>
  change('replay', [{ outbox, filters }], filters);

const onOutboxes = (name: Name) => (outboxes: readonly OutboxRef[]) =>
  change(
    name,
    outboxes.map((outbox) => ({ outbox })),
  );
export const [pause, resume] = [onOutboxes('pause'), onOutboxes('resume')];

/** The actions for events as they were shown, each with the number of events that it covers. */
export function offersFor(
  outbox: OutboxRef,
  shown: readonly RowSummary[],
  snapshot: string,
): { action: Action; events: number }[] {
  const idsIn = (...states: RowSummary['state'][]) =>
    shown.filter(({ state }) => states.includes(state)).map(({ id }) => id);
  const offer = (name: Name, ...selections: (RequestInput<'previewDiscard'> & { ids: string[] })[]) => {
    const parts = selections.filter(({ ids }) => ids.length > 0).map((filters) => ({ outbox, filters }));
    const ids = selections.flatMap(({ ids }) => ids);
    return ids.length > 0 ? [{ action: change(name, parts, { ids }), events: ids.length }] : [];
  };
  return [
    // A retrying event changes with every attempt.
    ...offer('retry', { ids: idsIn('parked'), snapshot }, { ids: idsIn('retrying') }),
    ...offer('replay', { ids: idsIn('published', 'discarded'), snapshot }),
    // Parked events go last, or those behind them would be sent first.
    ...offer(
      'discard',
      { ids: idsIn('retrying', 'pending', 'sending', 'delayed'), snapshot },
      { ids: idsIn('parked'), parked: true, snapshot },
    ),
  ];
}

/** Goes on with a change that the journal shows as unfinished. */
export function continuation(outbox: OutboxRef, entry: Entry): Action | undefined {
  const { operation, count: done, selection } = entry;
  if (restOf(entry) === 0) return undefined;
  const [name, rows] = [operation as Name, done + restOf(entry)];
  const consequence = `It has changed ${number(done)} of the ${count(rows, 'event')} that it showed. This changes those of the others that are still as they were.`;
  return {
    verb: 'Continue',
    destructive: name === 'discard',
    scope: scopeOf([outbox], selection),
    plan: async () => ({
      ...planOf(name, [{ outbox, rows, consequence, request: requestToContinue(entry) }]),
      question: `Continue the ${name}?`,
    }),
  };
}

const notReached = (places: readonly string[]): string[] =>
  places.length > 0 ? [`Not reached: ${places.join('; ')}.`] : [];

export const erase = (outbox: OutboxRef, chosen: { aggregate: string; aggregateType?: string }): Action => ({
  verb: 'Erase',
  destructive: true,
  scope: scopeOf([outbox], chosen),
  async plan() {
    const ask = askOf(outbox);
    const { rows, consequence, kept, unreached, request } = await searchAll(ask, chosen);
    return {
      question: rows > 0 ? 'Erase this aggregate’s events?' : 'There is nothing to erase.',
      consequences: [...(rows > 0 ? [consequence] : []), ...kept, ...notReached(unreached)],
      total: rows,
      async run({ form, signal, onProgress }) {
        const outcome = await finish(
          ask,
          'erase',
          { ...request, reason: reasonIn(form) },
          { signal, onProgress: ({ changed }) => onProgress(changed) },
        );
        return { ...outcome, leftAlone: [...outcome.leftAlone, ...notReached(outcome.unreached)] };
      },
    };
  },
});
