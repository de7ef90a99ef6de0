import { printable } from './errors.ts';

export type LogFields = Record<string, string | number | boolean | null | undefined>;

/** What the library needs of a logger. Powertools' Logger and `console` both fit. */
export interface Log {
  info(message: string, fields: LogFields): void;
  warn(message: string, fields: LogFields): void;
  error(message: string, fields: LogFields): void;
}

const writer =
  (level: string) =>
  (message: string, fields: LogFields): void => {
    const line = JSON.stringify({ level, message, timestamp: new Date().toISOString(), ...fields });
    process.stderr.write(`${printable(line)}\n`);
  };

/** JSON lines on standard error, which leaves standard output to events and reports. */
export const stderrLog: Log = { info: writer('INFO'), warn: writer('WARN'), error: writer('ERROR') };

const REPEAT_AFTER_MS = 10_000;
const MAX_VARIANTS = 5;

/**
 * For faults, which may touch thousands of events at once. In ten seconds a message is written once for each of its
 * first few different fields. `times` counts it since it was last written.
 */
export function throttled(log: Log): Log {
  const recent = new Map<string, { until: number; variants: Set<string>; times: number }>();
  const write =
    (level: keyof Log) =>
    (message: string, fields: LogFields): void => {
      const now = performance.now();
      const last = recent.get(message);
      const window =
        last && now < last.until
          ? last
          : { until: now + REPEAT_AFTER_MS, variants: new Set<string>(), times: last?.times ?? 0 };
      recent.set(message, window);
      window.times += 1;
      const variant = JSON.stringify(fields);
      if (window.variants.size >= MAX_VARIANTS || window.variants.has(variant)) return;
      window.variants.add(variant);
      log[level](message, { ...fields, times: window.times });
      window.times = 0;
    };
  return { info: write('info'), warn: write('warn'), error: write('error') };
}
