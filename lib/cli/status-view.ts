import { printable } from '../errors.ts';
import type { Diagnoses } from '../operations/status/diagnosis.ts';
import type { Health } from '../operations/status/health.ts';
import type { Overview } from '../operations/status/overview.ts';
import type { Status } from '../operations/status/status.ts';
import { age, boundTo, count, number, rate, size, someOf } from '../operations/wording.ts';
import { columns, styled, wrapped } from './output.ts';

/** The full block is left out, so that one line's bars do not run into the next line's. */
const BARS = '▁▂▃▄▅▆▇';
const LABEL_WIDTH = 10;
const VALUE_WIDTH = 12;
/** The backlog's trend is taken over this long, so that one uneven second does not swing the estimate. */
const TREND_MS = 15_000;
const SHOWN_OUTBOXES = 10;
const COLOURS = { ok: 'green', warning: 'yellow', problem: 'red' } as const;

/** An outbox's own figures, or the totals of a pattern. */
type Figures = Health & Pick<Status, 'eventsPerSecond'> & Partial<Pick<Status, 'averageLagSeconds' | 'relays'>>;

/** Nothing if a table could not be counted, since a trend would take that for a drain. */
export function figuresOf(result: Status | Overview): Figures | undefined {
  if ('outboxes' in result) return result.totals.uncounted === 0 ? result.totals : undefined;
  return result.counted ? result : undefined;
}

export interface Sample {
  readonly atMs: number;
  readonly status: Figures;
}

const orDash = (seconds: number): string => (seconds > 0 ? age(seconds) : '-');

const GAUGES: readonly [label: string, read: (status: Figures) => number, format: (value: number) => string][] = [
  ['Pending', (status) => status.pending, number],
  ['Stale', (status) => status.stale, number],
  ['Parked', (status) => status.parked, number],
  ['Oldest', (status) => status.oldestPendingSeconds, orDash],
  ['Lag', (status) => status.averageLagSeconds ?? 0, orDash],
  ['Rate', (status) => status.eventsPerSecond, rate],
  ['Relays', (status) => status.relays?.length ?? 0, number],
];

/** Scaled from zero, so that a small wobble looks small. Only zero gets the lowest bar. */
export function sparkline(values: readonly number[]): string {
  const top = Math.max(...values);
  return values.map((value) => BARS[value > 0 ? Math.ceil((value / top) * (BARS.length - 1)) : 0]).join('');
}

/** From how fast the backlog really shrinks, which takes in new events as the relays' own rate does not. */
export function timeToDrain(samples: readonly Sample[]): string {
  const last = samples.at(-1);
  const first = last && (samples.findLast(({ atMs }) => last.atMs - atMs >= TREND_MS) ?? samples[0]);
  if (!first || !last || first === last) return '…';
  const { pending, stale, eventsPerSecond } = last.status;
  if (pending === 0) return 'empty';
  if (stale === 0 && pending <= 2 * eventsPerSecond) return 'keeping up';
  const shrinkage = first.status.pending - pending;
  if (shrinkage <= 0) return shrinkage < 0 ? 'growing' : 'not moving';
  return age(Math.max(((pending / shrinkage) * (last.atMs - first.atMs)) / 1000, 1));
}

const figure = (label: string, value: string): string =>
  `  ${styled('dim', label.padEnd(LABEL_WIDTH))}${styled('bold', value.padStart(VALUE_WIDTH))}`;

const captureLines = ({ state, lagSeconds, retainedWalBytes }: NonNullable<Status['capture']>): string[] => [
  figure('Capture', state),
  figure('Behind by', orDash(lagSeconds)),
  figure('WAL kept', size(retainedWalBytes)),
];

/** Each diagnosis with its next step, unless that is the command `running`. Ready for the terminal. */
export function diagnosisLines({ diagnosis, otherDiagnoses }: Diagnoses, running?: readonly string[]): string[] {
  return [diagnosis, ...otherDiagnoses].flatMap(({ level, text, remedy, next, command }, index) => [
    ...wrapped(index > 0 ? `Also: ${text}` : text).map((line) => styled(COLOURS[level], line)),
    ...(remedy ? wrapped(remedy) : []),
    ...(command && String(next) !== String(running) ? [printable(`Next: ${command}`)] : []),
  ]);
}

/** Lines that are ready for the terminal. With `history`, each figure has a sparkline that fits `width`. */
export function statusLines(
  status: Status | Overview,
  history?: { samples: readonly Sample[]; width: number },
): string[] {
  if ('outboxes' in status) return overviewLines(status);
  const { table, binding, capture } = status;
  const shown = history?.samples.slice(-Math.max(history.width - LABEL_WIDTH - VALUE_WIDTH - 5, 1));
  const gauges = GAUGES.map(([label, read, format]) => {
    if (!status.counted) return figure(label, '?');
    const trend = shown ? `  ${styled('cyan', sparkline(shown.map((sample) => read(sample.status))))}` : '';
    return figure(label, format(read(status))) + trend;
  });
  return [
    styled('bold', table) + printable(binding ? ` → ${boundTo(binding)}` : ' (not bound to a destination yet)'),
    '',
    ...gauges,
    ...(capture ? captureLines(capture) : []),
    ...(history && status.counted ? [figure('Drains in', timeToDrain(history.samples))] : []),
    '',
    ...diagnosisLines(status, history && ['status', '--watch']),
  ];
}

export const countsLine = ({ pending, stale, parked, eventsPerSecond }: Figures): string =>
  `${number(pending)} pending, ${number(stale)} stale, ${number(parked)} parked, ${number(eventsPerSecond)}/s`;

export function totalsLine({ table, totals }: Overview): string {
  const { outboxes, uncounted, paused, problems } = totals;
  const figures =
    uncounted > 0 ? `at least ${countsLine(totals)}, with ${number(uncounted)} not counted` : countsLine(totals);
  return `${table}: ${count(outboxes, 'outbox')} (${number(problems)} with a problem, ${number(paused)} paused), ${figures}`;
}

/** One line of totals, the worst outboxes, and what to do about the first. */
function overviewLines(overview: Overview): string[] {
  const { outboxes, unmigrated, totals } = overview;
  const notable = outboxes.filter(({ diagnosis, pending }) => diagnosis.level !== 'ok' || pending !== 0);
  const shown = notable.slice(0, SHOWN_OUTBOXES);
  const [heading = '', ...rows] = columns([
    ['TABLE', 'PENDING', 'PARKED', 'OLDEST', 'DIAGNOSIS'],
    ...shown.map(({ table, counted, pending, parked, oldestPendingSeconds, diagnosis, otherDiagnoses }) => [
      table,
      ...(counted ? [number(pending), number(parked), orDash(oldestPendingSeconds)] : ['?', '?', '?']),
      diagnosis.text +
        (otherDiagnoses.length > 0 ? ` Also: ${otherDiagnoses.map(({ cause }) => cause).join(', ')}.` : ''),
    ]),
  ]);
  const [worst] = shown;
  const remarks = [
    notable.length > shown.length && `And ${number(notable.length - shown.length)} more, which --json lists.`,
    totals.outboxes > outboxes.length &&
      `Only in the totals, because the reply is full: ${count(totals.outboxes - outboxes.length, 'outbox')}.`,
    totals.outboxes === 0 && 'No migrated table matches the pattern.',
    totals.unmigrated > 0 && `Not migrated, so not relayed: ${someOf(unmigrated, 5, totals.unmigrated)}.`,
    worst?.diagnosis.remedy && `${worst.table}: ${worst.diagnosis.remedy}`,
    worst?.diagnosis.command && `Next: ${worst.diagnosis.command}`,
  ].flatMap((line) => (line ? printable(line) : []));
  return [
    styled('bold', totalsLine(overview)),
    ...(worst ? ['', styled('dim', heading)] : []),
    ...shown.map(({ diagnosis }, index) => styled(COLOURS[diagnosis.level], rows[index] ?? '')),
    ...(remarks.length > 0 ? ['', ...remarks] : []),
  ];
}
