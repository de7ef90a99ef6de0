import { type Duration, type Stack, Token, TokenComparison } from 'aws-cdk-lib';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { alarmTopicRule } from '../alarms.ts';
import { type DatabaseProps, databaseRules } from '../database-props.ts';
import type { Rule } from '../mistakes.ts';
import { mostAttempts, QUEUE_DAYS } from './queues.ts';

export interface OutboxConsumerProps extends DatabaseProps {
  /**
   * A classic bus in this stack's account and region, which keeps no order, or a V2 bus, which does. With `false`,
   * `queue` is a FIFO queue to give a relay as its destination.
   */
  readonly bus: IEventBus | { readonly eventBusV2Arn: string } | false;
  /** The `source` of each outbox to listen to. Required with a bus. */
  readonly sources?: readonly string[];
  /** The event types that the handler takes. @default all */
  readonly types?: readonly string[];
  /** Your function, made with `createHandler`. Its access to the database is yours to set up. */
  readonly handler: LambdaFunction;
  /** The producer's bucket for large payloads, which the handler may then read. @default such events fail */
  readonly payloadBucket?: IBucket;

  /** `[schema.]name` of the inbox. @default 'inbox' */
  readonly inbox?: string;
  /** False leaves making the inbox to you. @default true */
  readonly migrate?: boolean;
  /** How long a repeat is recognised, for every consumer that shares the inbox. @default 60 days */
  readonly retention?: Duration | 'forever';

  /** Deliveries of an event before it becomes a dead letter. @default 10, or on a FIFO queue the most allowed */
  readonly maxAttempts?: number;
  /** Invocations at once, each with a database connection. From 2 to 1,000. @default 10 */
  readonly maxConcurrency?: number;
  /** The age of the oldest waiting event at which an alarm starts. @default 15 minutes */
  readonly maxAge?: Duration;
  /** Told when an alarm starts and ends. @default the alarms notify nobody */
  readonly alarmTopic?: ITopic;
}

export function consumerRules(stack: Stack, props: OutboxConsumerProps): Rule[] {
  const { bus, handler, sources, types, retention } = props;
  const range = (prop: 'maxAttempts' | 'maxConcurrency', least: number, most: number): Rule => {
    const value = props[prop] ?? least;
    return [!(Number.isInteger(value) && value >= least && value <= most), prop, `use ${least} to ${most}`];
  };
  // A rule names its bus by name alone, so with a V2 bus or one elsewhere it would listen to another, and hear nothing.
  const classic = bus && !('eventBusV2Arn' in bus) ? bus : undefined;
  const isElsewhere = (key: 'account' | 'region'): boolean =>
    Token.compareStrings(classic?.env?.[key] ?? stack[key], stack[key]) === TokenComparison.DIFFERENT;
  const isBrief = typeof retention === 'object' && retention.toDays({ integral: false }) <= QUEUE_DAYS;
  return [
    ...databaseRules(props),
    alarmTopicRule(stack, props.alarmTopic),
    [!bus && bus !== false, 'bus', 'give the bus that the relay publishes to, or false for a queue with no bus'],
    [classic && !classic.eventBusName, 'bus', 'it is not a classic bus, so give a V2 bus as { eventBusV2Arn }'],
    [
      isElsewhere('account') || isElsewhere('region'),
      'bus',
      'it is in another account or region, so forward its events here',
    ],
    [!handler, 'handler', 'give your function'],
    [bus !== false && !sources?.length, 'sources', 'name the source of each outbox to listen to'],
    [
      bus === false && (sources || types),
      'bus',
      'sources and types need a bus, as a queue gets all that is sent to it',
    ],
    [types?.length === 0, 'types', 'name some, or leave it out to take all'],
    range('maxAttempts', 1, mostAttempts(handler)),
    range('maxConcurrency', 2, 1000),
    [isBrief, 'retention', `use more than the ${QUEUE_DAYS} days that a repeat can wait in the queue`],
  ];
}
