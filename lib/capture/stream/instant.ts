/** Microseconds since 2000, as PostgreSQL counts time. */
export type Instant = bigint;

export const EPOCH_MS = Date.UTC(2000, 0, 1);
export const INFINITY: Instant = 2n ** 63n - 1n;
const TIMESTAMP = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(?:\.(\d+))?(?:\+00)?$/;

/** Null for what RFC 3339 cannot say, such as infinity. */
export function parseInstant(spelt: Buffer | null): Instant | null {
  const match = spelt && TIMESTAMP.exec(spelt.toString());
  if (!match) return null;
  const [, date, time, fraction = ''] = match;
  return BigInt(Date.parse(`${date}T${time}Z`) - EPOCH_MS) * 1000n + BigInt(fraction.padEnd(6, '0'));
}

export function instantText(instant: Instant): string {
  if (instant === INFINITY) return 'infinity';
  const micros = ((instant % 1000n) + 1000n) % 1000n;
  const date = new Date(EPOCH_MS + Number((instant - micros) / 1000n));
  return date.toISOString().replace('Z', `${String(micros).padStart(3, '0')}Z`);
}
