import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { allow, allowDecrypting, allowEncrypting } from '../grants.ts';

/** A classic bus, a standard or FIFO queue or topic, or the ARN of a V2 bus. */
export type Destination = IEventBus | IQueue | ITopic | { readonly eventBusV2Arn: string };

/** A destination in one shape for every kind. */
export interface Route {
  readonly kind: keyof typeof ACTIONS;
  /** The `to` setting. */
  readonly to: string;
  readonly arn: string;
  readonly region?: string;
  readonly fifo?: boolean;
  readonly key?: IKey;
}

/** A bus's list action takes no resource. */
const ACTIONS = {
  eventbridge: { send: 'events:PutEvents', inspect: ['events:DescribeEventBus'], list: 'events:ListRules' },
  eventbridgev2: { send: 'events:PutEvents', inspect: ['events:DescribeEventBus'], list: 'events:ListSubscribers' },
  sqs: { send: 'sqs:SendMessage', inspect: ['sqs:GetQueueAttributes'], list: undefined },
  sns: { send: 'sns:Publish', inspect: ['sns:GetTopicAttributes', 'sns:ListSubscriptionsByTopic'], list: undefined },
};

export function routeTo(destination: Destination, key: IKey | undefined): Route {
  if ('eventBusV2Arn' in destination) {
    const arn = destination.eventBusV2Arn;
    const region = /^arn:[^:]*:events:([^:]+)/.exec(arn)?.[1];
    return { kind: 'eventbridgev2', to: `eventbridgev2:${arn}`, arn, region, key };
  }
  const region = destination.env?.region;
  if ('queueUrl' in destination) {
    const { queueUrl, queueArn: arn, fifo, encryptionMasterKey } = destination;
    return { kind: 'sqs', to: `sqs:${queueUrl}`, arn, region, fifo, key: key ?? encryptionMasterKey };
  }
  if ('topicArn' in destination) {
    const { topicArn: arn, fifo, masterKey } = destination;
    return { kind: 'sns', to: `sns:${arn}`, arn, region, fifo, key: key ?? masterKey };
  }
  // By ARN, so that a restored copy is not taken to be bound to another account's bus of the same name.
  const arn = destination.eventBusArn;
  return { kind: 'eventbridge', to: `eventbridge:${arn}`, arn, region, key };
}

/** Allows checking that the destination exists and has subscribers. */
export function allowInspecting(grantee: IGrantable, { kind, arn, key }: Route): void {
  const { inspect, list } = ACTIONS[kind];
  allow(grantee, inspect, [arn]);
  if (!list) return;
  allow(grantee, [list], ['*']);
  // A bus's key also encrypts its rules, and the V2 API denies even a description without it.
  allowDecrypting(grantee, key);
}

/** A bus then takes only events whose source is like one of `sources`. */
export function allowSending(grantee: IGrantable, { kind, arn, key }: Route, sources: readonly string[]): void {
  // The classic bus gives IAM a call's sources as a set, and an empty set would pass.
  const ofSources = { 'ForAllValues:StringLike': { 'events:source': sources }, Null: { 'events:source': 'false' } };
  allow(grantee, [ACTIONS[kind].send], [arn], kind.startsWith('eventbridge') ? ofSources : undefined);
  if (key && kind === 'sns') allow(grantee, ['kms:Decrypt', 'kms:GenerateDataKey*'], [key.keyArn]);
  else allowEncrypting(grantee, key);
}
