/** The first key of every advisory lock that we take. The second is an outbox's number, 0 to migrate or -1 for capture. */
export const LOCK_SPACE = 1869968482;

/** An expression. Whoever numbers an outbox's rows or takes it over holds this lock, which no writer needs. */
export const lockOutbox = (number: number | string): string => `pg_advisory_xact_lock(${LOCK_SPACE}, ${number})`;
