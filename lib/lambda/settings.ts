import * as z from 'zod';
import { fromText, migrationChoices, parseSettings, setting, settings, trueOrFalse } from '../settings.ts';
import { isPattern } from '../table/pattern.ts';

const text = z.string({ error: 'the stack sets this' }).min(1);

/** A secret supplies only the user and password: its host is never a proxy's, and its database name may be absent. */
export const databaseSettings = z.object({
  databaseHost: text,
  databasePort: z.int(),
  databaseName: text,
  databaseSecret: text.optional(),
  databaseIamUser: text.optional(),
  databaseCa: text.optional(),
  databaseSslmode: z.enum(['verify-full', 'disable']).optional(),
});

/** How the stack relays and cleans up. */
export const stackSettings = settings.extend({
  archiveBucket: text.optional(),
  staleSeconds: z.number().positive().optional(),
});

/** What every function of one outbox is told. `name` is the dimension of its metrics. */
export const functionSettings = databaseSettings.extend({ ...stackSettings.shape, name: text });

export const relayFunctionSettings = functionSettings.extend({ drain: z.boolean().default(false) });

/**
 * How long a working relay is left to run before the next invocation replaces it. A new relay's first use of each outbox
 * costs the database some milliseconds, which for hundreds of outboxes is too much to pay every minute.
 */
export function leastRunSeconds({ table, drain }: { readonly table: string; readonly drain: boolean }): number {
  return isPattern(table) && !drain ? 600 : 0;
}

export const adminFunctionSettings = functionSettings.extend({ access: z.enum(['look', 'change', 'repair', 'erase']) });

/** The migration function's environment. Its other settings come with each event. */
export const ownerSettings = databaseSettings.extend({
  name: text,
  table: settings.shape.table,
  migrationSecret: text.optional(),
});

export const flag = (description: string, fallback: boolean): z.ZodDefault<z.ZodBoolean> =>
  setting(trueOrFalse.default(fallback), description);

/** The props and config keys that the migration acts on, beside the mapping. */
export const migrationOptions = {
  ...migrationChoices,
  // With its default, removing `commitOrder: false` from a stack, or rolling it back, restores the trigger.
  commitOrder: flag(
    'False leaves out the commit-order trigger, for writers that always lock the aggregate first',
    true,
  ),
  migrate: flag('False leaves the schema to you, and the deployment only checks it', true),
  adoptMatches: flag('With a pattern, whether the stack adopts matching tables that are not migrated', false),
  repair: flag("Whether operators can be granted the right to replace a parked event's payload", false),
  erase: flag("Whether operators can be granted the right to erase an aggregate's events", false),
};

export const migrationSettings = functionSettings.extend({
  ...ownerSettings.shape,
  ...migrationOptions,
  /** As JSON. */
  mapping: text.optional(),
  /** The flags by which the command finds this outbox. */
  flags: text,
});

/** What `OutboxConsumer` tells the functions that make and prune an inbox. */
export const inboxSettings = databaseSettings.extend({ name: text, table: text, retention: settings.shape.retention });

export type DatabaseSettings = z.output<typeof databaseSettings>;
export type OwnerSettings = z.output<typeof ownerSettings>;
export type MigrationSettings = z.output<typeof migrationSettings>;
export type Values = Record<string, string | number | boolean | undefined>;
export type Environment = Record<string, string>;

const variableOf = (key: string): string => `OUTBOX_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`;

/** Settings as a function's environment: `maxRate` becomes `OUTBOX_MAX_RATE`. */
export function toEnvironment(values: Values): Environment {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([key, value]) => [variableOf(key), String(value)]));
}

export function fromEnvironment<Schema extends z.ZodObject>(
  schema: Schema,
  environment: Partial<Environment> = process.env,
): z.output<Schema> {
  const values = Object.keys(schema.shape).map((key) => [key, environment[variableOf(key)]]);
  return parseSettings(schema, fromText(schema, Object.fromEntries(values)), variableOf);
}
