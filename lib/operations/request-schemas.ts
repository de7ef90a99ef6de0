import * as z from 'zod';
import { settings } from '../settings.ts';

export const MAX_IDS = 1000;
const MAX_PAGE = 1000;
export const MAX_REPLAY_BATCH = 2000;
export const LISTED_STATES = ['pending', 'parked', 'delayed', 'discarded'] as const;

const TEXT = 'use 1 to 10,000 characters of text';
const text = z.string({ error: TEXT }).regex(/^[^\0\p{Cs}]{1,10000}$/u, { error: TEXT });
const ids = z
  .array(text)
  .min(1)
  .max(MAX_IDS, { error: `name at most ${MAX_IDS} events at a time` });
const POSITION = 'use the value that the page before gave';
const position = z
  .string({ error: POSITION })
  .refine((value) => /^-?\d{1,19}$/.test(value) && BigInt.asIntN(64, BigInt(value)) === BigInt(value), POSITION);
const instant = z.iso.datetime({
  offset: true,
  error: 'use a time with its zone, such as 2027-01-02T09:30:00Z, or an age, such as 2h',
});
const moment = z.strictObject({ time: instant, order: position, sequence: position });
const worklist = z.strictObject({ id: z.uuid(), size: z.int().min(0), position: z.int().min(0) }).optional();
const PAGE = `use a whole number from 1 to ${MAX_PAGE}`;

const filters = { type: text.optional(), aggregate: text.optional(), aggregateType: text.optional() };
const unpublished = { ...filters, ids: ids.optional(), parked: z.boolean().optional() };
const history = { ...filters, ids: ids.optional(), since: instant.optional(), until: instant.optional() };

/** How a replay keeps pace with the relays, handed from each step to the next. */
const pace = z.strictObject({
  batch: z.int().min(1).max(MAX_REPLAY_BATCH),
  keys: z.array(position).max(MAX_REPLAY_BATCH),
  lastOrder: position.nullable(),
  stalls: z.int().min(0),
  worklist,
});

/** What may be asked of each operation. It is all data: no request holds SQL or names a table. */
export const REQUESTS = {
  status: z.strictObject({}),
  list: z.strictObject({
    ...filters,
    state: z.enum(LISTED_STATES).default('pending'),
    after: position.optional(),
    limit: z.coerce.number(PAGE).int(PAGE).min(1, PAGE).max(MAX_PAGE, PAGE).default(50),
  }),
  show: z.strictObject({ id: text }),
  doctor: z.strictObject({ to: settings.shape.to.optional() }),
  previewDiscard: z.strictObject(unpublished),
  previewReplay: z.strictObject(history),
  retry: z.strictObject({ ...filters, ids: ids.optional(), asOf: moment.optional(), worklist }),
  discard: z.strictObject({ ...unpublished, asOf: moment, worklist }),
  replay: z.strictObject({ ...history, asOf: moment, pace: pace.optional() }),
  recover: z.strictObject({}),
  pause: z.strictObject({ reason: text.optional() }),
  resume: z.strictObject({
    /** The binding that the operator was shown, and agreed to replace with the stack's. */
    replace: z.strictObject({ source: text, to: text }).optional(),
  }),
  cleanup: z.strictObject({
    retention: settings.shape.retention,
    archiveBucket: settings.shape.payloadBucket,
    archive: z.boolean().default(true),
  }),
};

export type OperationName = keyof typeof REQUESTS;
export type Request<Name extends OperationName> = z.output<(typeof REQUESTS)[Name]>;
export type RequestInput<Name extends OperationName> = z.input<(typeof REQUESTS)[Name]>;
export type Pace = z.output<typeof pace>;

export interface Filters {
  readonly ids?: readonly string[];
  readonly type?: string;
  readonly aggregate?: string;
  readonly aggregateType?: string;
}

/** A request's filters, as the store names them. */
export function conditionsOf({ ids, type, aggregate, aggregateType }: Filters): Omit<Filters, 'aggregate'> & {
  aggregateId?: string;
} {
  return { ids, type, aggregateId: aggregate, aggregateType };
}
