import type { CloudFormationCustomResourceEvent, Context } from 'aws-lambda';
import type * as z from 'zod';
import { codeOf, messageOf, OutboxError } from '../errors.ts';
import { withDeadline } from '../waiting.ts';
import { type Invocation, withInvocation } from './invocation.ts';
import { type Environment, fromEnvironment } from './settings.ts';

const RESERVE_MS = 30_000;
/** CloudFormation waits for an hour, and one more invocation can take a quarter of it. */
const LAST_START_MS = 40 * 60_000;
/** What this very deployment makes, a permission or a rule, can take this long to be in force. */
const SETTLING_MS = 60_000;
const DENIED = /AccessDenied|is not authorized/;
/** An answer to CloudFormation holds 4,096 bytes in all. */
const MAX_REASON_BYTES = 2000;

type ResourceEvent = CloudFormationCustomResourceEvent & { PhysicalResourceId?: string; StartedAt?: number };
type Attributes = Record<string, string>;
type Reply = { PhysicalResourceId: string; StartedAt: number } | { IsComplete: boolean; Data?: Attributes };

export interface Step extends Invocation {
  /** Tells this resource from every other, one that replaces it included. */
  readonly owner: string;
  /** True while it is worth waiting for the rest of the deployment. */
  readonly justStarted: boolean;
}

export interface Resource<Settings> {
  /** When this changes, CloudFormation deletes the resource with the old settings once the update has succeeded. */
  identify(settings: Settings): string;
  /** Returns the resource's attributes, or undefined to be called again. `previous` is set on an update or a rollback. */
  apply(settings: Settings, previous: Settings | undefined, step: Step): Promise<Attributes | undefined>;
  /** A failure here is logged, and never keeps a stack from being deleted. */
  remove?(settings: Settings, step: Step): Promise<void>;
}

/**
 * A handler for both roles in the CDK's provider framework. The first call only names the resource; the framework then
 * calls again, with that answer merged into the event, until the work is complete.
 */
export function customResource<Schema extends z.ZodObject<{ name: z.ZodString }>>(
  schema: Schema,
  resource: Resource<z.output<Schema>>,
): (event: ResourceEvent, context: Context) => Promise<Reply> {
  const read = (properties: Partial<Environment>): z.output<Schema> => fromEnvironment(schema, properties);

  /** A rollback names the settings that have just failed, and must not fail on them too. */
  function previousOf(event: ResourceEvent): z.output<Schema> | undefined {
    try {
      return event.RequestType === 'Update' ? read(event.OldResourceProperties) : undefined;
    } catch {
      return undefined;
    }
  }

  async function carryOn(event: ResourceEvent, startedAt: number, step: Step): Promise<Reply> {
    const Data = await resource.apply(read(event.ResourceProperties), previousOf(event), step).catch((error) => {
      if (step.justStarted && DENIED.test(messageOf(error))) return undefined;
      throw error;
    });
    if (Data || Date.now() - startedAt < LAST_START_MS) return { IsComplete: Data !== undefined, Data };
    throw new OutboxError(
      'MIGRATION_UNFINISHED',
      'The migration needs longer than CloudFormation will wait.',
      'Its progress is kept: deploy again, or finish it first with "outbox-relay migrate".',
    );
  }

  return async (event, context) => {
    const { StartedAt, StackId, LogicalResourceId, ResourceProperties } = event;
    if (StartedAt === undefined) {
      const PhysicalResourceId =
        event.RequestType === 'Delete' ? event.PhysicalResourceId : resource.identify(read(ResourceProperties));
      return { PhysicalResourceId, StartedAt: Date.now() };
    }

    const name = ResourceProperties.OUTBOX_NAME;
    return withInvocation(context, { name, reserveMs: RESERVE_MS }, async (invocation) => {
      const owner = `${StackId}/${LogicalResourceId}/${event.PhysicalResourceId}`;
      const step = { ...invocation, owner, justStarted: Date.now() - StartedAt < SETTLING_MS };
      // A statement cannot always be cancelled, and a function that timed out would give no reason.
      const inTime = <Result>(work: () => Promise<Result>): Promise<Result> =>
        withDeadline(context.getRemainingTimeInMillis() - RESERVE_MS / 3, work);

      if (event.RequestType !== 'Delete') return inTime(() => carryOn(event, StartedAt, step));
      await inTime(async () => resource.remove?.(read(ResourceProperties), step)).catch((error) =>
        step.log.error('Something was left behind in the database', { reason: messageOf(error) }),
      );
      return { IsComplete: true };
    }).catch((error) => Promise.reject(briefly(error)));
  };
}

/** CloudFormation replaces a long answer with its own complaint, and the provider repeats every line after the first. */
function briefly(error: unknown): Error {
  const reason = Buffer.from(messageOf(error).replace(/\s+/g, ' ')).toString('utf8', 0, MAX_REASON_BYTES);
  return Object.assign(new Error(reason), { code: codeOf(error) });
}
