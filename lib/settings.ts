import * as z from 'zod';
import { milliseconds } from './duration.ts';
import { OutboxError } from './errors.ts';

export function duration(min: string, max: string, example: string): z.ZodString {
  const error = `use a duration from ${min} to ${max} with a unit (ms, s, m, h or d), such as ${example}`;
  const within = (text: string): boolean =>
    milliseconds(text) >= milliseconds(min) && milliseconds(text) <= milliseconds(max);
  return z.string({ error }).refine(within, { error });
}

const matching = (pattern: RegExp, error: string): z.ZodString => z.string({ error }).regex(pattern, { error });
const RATE = 'use a number of events a second above zero';
const RETENTION = 'use a duration with a unit (s, m, h or d), such as 7d, or "forever"';

/** Every setting of one outbox. The construct, the handlers and the command each pick theirs from here. */
export const settings = z.object({
  table: matching(/^[^\0]+$/, 'use [schema.]name as the catalogue spells it').default('outbox'),
  source: matching(
    /^(?!aws\.)[^\s\p{Cc}]{1,256}$/u,
    'name the service, such as "shop": 1 to 256 characters, no spaces, not starting with "aws."',
  ),
  to: matching(
    /^(stdout|(eventbridge|eventbridgev2|sqs):\S+)$/,
    'use eventbridge:BUS, eventbridgev2:ARN, sqs:URL or stdout',
  ),
  format: z.enum(['cloudevents', 'raw'], { error: 'use cloudevents or raw' }).default('cloudevents'),
  payloadBucket: matching(/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/, 'use the name of an S3 bucket').optional(),
  lease: duration('1s', '1h', '30s').default('30s'),
  maxRate: z.coerce.number({ error: RATE }).positive({ error: RATE }).optional(),
  // No default: rows published before adoption are deleted only under a retention that someone stated.
  retention: z.union([z.literal('forever'), duration('0s', '36500d', '7d')], { error: RETENTION }).optional(),
});

/** What `migrate` is told beside the table's name and mapping. */
export const migrationChoices = {
  existing: z.enum(['publish', 'skip'], { error: 'use publish or skip' }).optional(),
  capture: z.literal('log', { error: 'use log, or leave it out to poll the table' }).optional(),
};

/** Checks `input`, and reports every mistake at once. `label` spells a key the way the user typed it. */
export function parseSettings<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  label: (key: string) => string = (key) => key,
): z.output<Schema> {
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return result.data;
  const mistakes = result.error.issues.map(({ path, input, message }) => {
    const received = input === undefined ? 'is missing' : `is ${JSON.stringify(input)}`;
    return `${label(path.join('.'))} ${received}: ${message}`;
  });
  throw new OutboxError('BAD_SETTING', `${mistakes.join('; ')}.`, 'Nothing was changed.');
}
