export { OutboxError } from './errors.ts';
export type { Log } from './log.ts';
export { type MigrateOptions, migrate } from './migrate.ts';
export type { Observer } from './relay/journal.ts';
export type { RelaySummary } from './relay/relay.ts';
export { type RelayOptions, runRelay } from './run.ts';
export { connect } from './store/connect.ts';
export type { Mapping } from './store/mapping.ts';
export type { MigrateResult } from './store/migrations/migrate.ts';
