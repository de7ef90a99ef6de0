import { age } from '../../operations/wording.ts';

export const duration = (seconds: number | null): string => (seconds ? age(seconds) : '–');
export const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 2 }).format;
export const clock = (ms: number): string => new Date(ms).toLocaleTimeString([], { hourCycle: 'h23' });

/** In the browser's zone, as `2027-01-02 09:30:00`. A time that JavaScript cannot read stays as it is. */
export function localTime(instant: string): string {
  const date = new Date(instant);
  return Number.isNaN(date.getTime()) ? instant : date.toLocaleString('sv');
}

/** The browser's zone at that time, or else now. It tells apart the two hours that read alike when the clocks go back. */
export const zoneAt = (instant = ''): string =>
  new Intl.DateTimeFormat('en', { timeZoneName: 'shortOffset' })
    .formatToParts(Date.parse(instant) || Date.now())
    .at(-1)
    ?.value.replace('GMT', 'UTC') ?? '';

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;
/** Deeper levels are indented no further, or the text would grow with the square of the depth. */
const MAX_INDENT = 32;

export interface Token {
  readonly kind: 'key' | 'string' | 'literal' | 'punctuation';
  readonly text: string;
}

/**
 * Indents JSON by moving its white space only: parsing it would round large numbers and drop repeated keys.
 * Returns undefined for text that is not JSON.
 */
export function formatJson(json: string): Token[] | undefined {
  try {
    JSON.parse(json);
  } catch {
    return undefined;
  }
  let depth = 0;
  const newLine = (change: number): string => {
    depth += change;
    return `\n${'  '.repeat(Math.min(depth, MAX_INDENT))}`;
  };
  const spaced = (text: string): string => {
    if (text === '{' || text === '[') return text + newLine(1);
    if (text === '}' || text === ']') return newLine(-1) + text;
    return text === ',' ? text + newLine(0) : text === ':' ? ': ' : text.replace(/\s/g, '');
  };
  return (json.match(TOKEN) ?? []).map((text, index, all): Token => {
    if (text.startsWith('"')) return { kind: all[index + 1] === ':' ? 'key' : 'string', text };
    return /^[{}[\],:]/.test(text) ? { kind: 'punctuation', text: spaced(text) } : { kind: 'literal', text };
  });
}
