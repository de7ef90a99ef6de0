import type { Binding } from '../store/binding.ts';
import type { Page } from './list/page.ts';
import type { RowSummary } from './rows/describe.ts';

/** Without Intl, whose first use costs as much as the rest of a `status`. */
export const number = (value: number): string => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');

export const count = (value: number, noun: string): string =>
  `${number(value)} ${noun}${value === 1 ? '' : noun.endsWith('x') ? 'es' : 's'}`;

export function age(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${number(Math.floor(seconds / 86_400))} days`;
}

export const rate = (perSecond: number): string =>
  `${perSecond < 10 ? Number(perSecond.toFixed(1)) : number(perSecond)}/s`;

export const size = (bytes: number): string => `${number(bytes / 2 ** 20)} MiB`;

export const aggregateOf = ({
  aggregateType,
  aggregateId,
}: Pick<RowSummary, 'aggregateType' | 'aggregateId'>): string =>
  aggregateId === null ? '' : [aggregateType, aggregateId].filter(Boolean).join(' ');

/** Stands for the error of an event that was parked by hand. */
export const NO_REASON = 'No reason was stored.';

export const LEVELS = { problem: 'Needs attention', warning: 'Warning', ok: 'Healthy' } as const;

export const boundTo = ({ source, to }: Binding): string => `${to} as "${source}"`;

/** Others' messages may or may not end in a full stop. */
export const sentence = (text: string): string => text.replace(/\.?\s*$/, '.');

/** An id as the last words of a command, where one that starts with a dash would be taken for a flag. */
export const asArgument = (id: string): string[] => (id.startsWith('-') ? ['--', id] : [id]);

export const shortened = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

/** The first few of many names. */
export function someOf(names: readonly string[], shown = 5, total = names.length): string {
  const rest = total > shown ? ` and ${number(total - shown)} more` : '';
  return names.slice(0, shown).join(', ') + rest;
}

/** The times of an event that are worth showing, by label. */
export const timesOf = (
  event: RowSummary & { firstPublishedAt: string | null },
): Record<string, string | null | false> => ({
  Created: event.createdAt,
  Due: event.state === 'delayed' && event.dueAt,
  'Next try': event.retryAt,
  'First published': event.firstPublishedAt !== event.publishedAt && event.firstPublishedAt,
  Published: event.publishedAt,
  Parked: event.parkedAt,
  Discarded: event.discardedAt,
});

function ageOf({ state, dueAt, publishedAt }: RowSummary): string {
  const seconds = (Date.now() - Date.parse((state === 'published' ? publishedAt : dueAt) ?? '')) / 1000;
  if (Number.isNaN(seconds)) return '';
  return state === 'delayed' ? `in ${age(Math.abs(seconds))}` : age(Math.max(seconds, 0));
}

/** Events as the rows of a table, headings first. A column that would be empty is left out. */
export function eventTable(events: readonly RowSummary[]): string[][] {
  const headings = ['ID', 'STATE', 'AGE', 'PUBLISHED', 'TYPE', 'AGGREGATE', 'ERROR'];
  const rows = events.map((event) => [
    event.id,
    event.state,
    ageOf(event),
    event.state === 'published' ? (event.publishedAt?.replace(/\d{3}Z$/, 'Z') ?? '') : '',
    shortened(event.type, 40),
    shortened(aggregateOf(event), 40),
    shortened(event.error ?? '', 100),
  ]);
  const used = headings.map((_, column) => rows.some((row) => row[column]));
  return [headings, ...rows].map((row) => row.filter((_, column) => used[column]));
}

/** Says that a page is not the whole list, and how to reach the rest. */
export function otherPages({ events, total, previous, next, searched }: Page): string[] {
  return [
    total !== null && total > events.length && `Shown: ${number(events.length)} of ${count(total, 'event')}.`,
    searched.timedOut && `The search stopped after ${count(searched.rows, 'row')}, at ${searched.reached}.`,
    previous && `For the previous page, use --before=${shellWord(previous)}`,
    next && `For the next page, use --after=${shellWord(next)}`,
  ].flatMap((line) => line || []);
}

/** A transaction, named by its connection. Never by its SQL, which may hold a payload. */
export interface Holder {
  readonly kind: 'connection' | 'prepared' | 'slot';
  /** A process id, or the name of the prepared transaction or replication slot. */
  readonly name: string;
  readonly user: string | null;
  readonly application: string | null;
  /** Null if this role may not see when it began. */
  readonly seconds: number | null;
}

export function describeHolder({ kind, name, user, application }: Holder): string {
  if (kind === 'slot') return `Replication slot ${name}`;
  const who = [user && `user ${user}`, application].filter(Boolean).join(', ');
  return `${kind === 'prepared' ? 'Prepared transaction' : 'Connection'} ${name}${who && ` (${who})`}`;
}

const shellWord = (word: string): string => (/^[\w.:/=+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** Where a command is to go. */
export interface Aim {
  readonly table?: string;
  readonly stack?: string;
  readonly outbox?: string;
}

/** These need DATABASE_URL, and take no --stack. */
const DIRECT = ['migrate', 'run', 'schema', 'uninstall', 'backfill'];

/** A command to paste, aimed at the same outbox. Its arguments may come from rows, so the shell must not read them. */
export function commandLine([name = '', ...words]: readonly string[], { table, stack, outbox }: Aim): string {
  const target = Object.entries(DIRECT.includes(name) ? { table } : { table, stack, outbox }).flatMap(
    ([flag, value]) => (value ? [`--${flag}`, value] : []),
  );
  const rest = words[0] === '--' ? [...target, ...words] : [...words, ...target];
  return ['outbox-relay', name, ...rest.map(shellWord)].join(' ');
}

/** Gives each command that a text quotes the flags of `aim` that it lacks. Pasted without them, it would go to `outbox`. */
export function aimed(text: string, aim: Aim): string {
  const { table } = aim;
  const quoted = table ? text.replaceAll(`--table ${table}`, () => `--table ${shellWord(table)}`) : text;
  return quoted.replace(/"outbox-relay (\w+)((?:'[^']*'|[^"'])*)"/g, (_, name: string, rest: string) => {
    const lacking = Object.entries(aim).filter(([flag]) => !rest.includes(` --${flag} `));
    const command = commandLine([name], Object.fromEntries(lacking));
    // After -- a flag would be an argument.
    return rest.includes(' -- ') ? `"${command}${rest}"` : `"${command.replace(/^\S+ \S+/, (start) => start + rest)}"`;
  });
}
