import * as z from 'zod';
import { RETAINED_WAL_LIMIT_BYTES } from '../../capture/status.ts';
import { milliseconds } from '../../duration.ts';
import { flag, migrationOptions } from '../../lambda/settings.ts';
import { STALE_SECONDS } from '../../operations/status/health.ts';
import { duration, matching, setting, settings } from '../../settings.ts';
import { mappingSchema } from '../../table/mapping.ts';
import { isPattern } from '../../table/pattern.ts';
import type { Rule } from '../mistakes.ts';

export function whole(min: number, max: number): z.ZodInt {
  const error = `use a whole number from ${min} to ${max}`;
  return z.int({ error }).min(min, { error }).max(max, { error });
}

export const object = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> =>
  z.strictObject(shape, { error: `use an object with the keys ${Object.keys(shape).join(', ')}` });

const threshold = (min: number, max: number, fallback: number, description: string): z.ZodDefault<z.ZodInt> =>
  setting(whole(min, max).default(fallback), description);

/** The settings that the construct and the config file spell alike. */
export const deploymentSettings = z.object({
  name: setting(
    matching(/^[\w.-]{1,64}$/, 'use 1 to 64 letters, digits, dots, hyphens and underscores'),
    "Names the outbox in metrics and for --outbox. The construct's id, if the prop is left out",
  ),
  ...settings.omit({ to: true, payloadBucket: true }).shape,
  mapping: mappingSchema.optional(),
  ...migrationOptions,
  dashboard: flag("Whether the outbox is on the stack's dashboard", true),
  workers: setting(whole(1, 32).default(1), 'How many functions relay at once, up to 32. They share maxRate equally'),
  memorySize: setting(
    whole(256, 10_240).optional(),
    "The relay function's megabytes, which also set its share of a CPU",
    {
      unset: '256, or 512 with capture',
    },
  ),
  drainEvery: setting(
    duration('1m', '4h', '5m')
      .refine((text) => !(milliseconds(text) % 60_000), { error: 'use whole minutes' })
      .optional(),
    'Drains the outbox this often, and runs nothing in between. Whole minutes, up to 4h',
    { unset: 'always running' },
  ),
  payloadRetention: setting(
    duration('1d', '3650d', '30d')
      .refine((text) => !(milliseconds(text) % milliseconds('1d')), { error: 'use whole days' })
      .optional(),
    "How long the stack's own bucket keeps a large payload. It must exceed the time that an event can wait in buses and queues",
    { unset: '400d' },
  ),
  alarmThresholds: object({
    staleSeconds: threshold(1, 86_400, STALE_SECONDS, 'The wait after which a pending event is stale'),
    lagSeconds: threshold(1, 86_400, 30, 'The lag above which the lag alarm fires'),
    parkedEvents: threshold(0, 1_000_000, 0, 'The count of parked events above which their alarm fires'),
    retainedWalBytes: threshold(1, 2 ** 50, RETAINED_WAL_LIMIT_BYTES, 'The retained WAL above which its alarm fires'),
  }).prefault({}),
});

export type DeploymentSettings = z.output<typeof deploymentSettings>;

type Choices = { readonly [Key in keyof DeploymentSettings | 'archiveBucket' | 'payloadBucket']?: unknown };

/** The rules that a config file and the construct share. The relay would refuse a destination only once deployed. */
export function deploymentRules(choices: Choices, to?: { readonly kind: string; readonly fifo?: boolean }): Rule[] {
  const { table, order, format, retention, archiveBucket, payloadRetention, payloadBucket, adoptMatches } = choices;
  const many = typeof table === 'string' && isPattern(table);
  const keepsOrder = to?.fifo || to?.kind === 'eventbridgev2';
  const isManual = choices.migrate === false;
  const giveToMigrate = 'migrate is false, so give this to "outbox-relay migrate" instead';
  return [
    [order === 'relaxed' && keepsOrder, 'order', 'it would defeat this destination, which keeps order'],
    [
      format === 'cloudevents-batch' && to?.kind === 'eventbridge',
      'format',
      'a classic bus cannot carry an array, so use a V2 bus, a queue or a topic',
    ],
    [
      retention === 'forever' && archiveBucket,
      'archiveBucket',
      'with retention "forever" nothing is archived, so remove one',
    ],
    [
      payloadRetention && payloadBucket !== undefined,
      'payloadRetention',
      'it is for the bucket that the stack makes, so give yours a lifecycle rule',
    ],
    [many && choices.capture, 'capture', 'each table of a pattern would need a replication slot, so poll them'],
    [adoptMatches && (!many || isManual), 'adoptMatches', 'it needs a pattern as table, and migrate left on'],
    [isManual && choices.mapping, 'mapping', giveToMigrate],
    [isManual && choices.existing, 'existing', giveToMigrate],
    [isManual && choices.commitOrder === false, 'commitOrder', giveToMigrate],
  ];
}
