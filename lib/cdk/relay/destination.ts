import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { EndpointService } from '../endpoints.ts';
import { allow, allowDecrypting, allowEncrypting } from '../grants.ts';

/** A classic bus, a standard or FIFO queue, or the ARN of a V2 bus. */
export type Destination = IEventBus | IQueue | { readonly eventBusV2Arn: string };

/** What a stack needs to know of a destination, in one shape for every kind. */
export interface Route {
  /** The `to` setting. */
  readonly to: string;
  readonly endpoint: EndpointService;
  /** The permission to see that it exists, and who listens. */
  grantInspect(grantee: IGrantable): void;
  grantSend(grantee: IGrantable): void;
}

export function routeTo(destination: Destination, key: IKey | undefined): Route {
  if ('queueUrl' in destination) return toQueue(destination, key ?? destination.encryptionMasterKey);
  if ('eventBusV2Arn' in destination) return toBus(destination.eventBusV2Arn, V2_BUS, key);
  // By ARN, so that a restored copy is not taken to be bound to another account's bus of the same name.
  return toBus(destination.eventBusArn, CLASSIC_BUS, key);
}

function toQueue({ queueUrl, queueArn }: IQueue, key: IKey | undefined): Route {
  return {
    to: `sqs:${queueUrl}`,
    endpoint: 'sqs',
    grantInspect: (grantee) => allow(grantee, ['sqs:GetQueueAttributes'], [queueArn]),
    grantSend(grantee) {
      allow(grantee, ['sqs:GetQueueAttributes', 'sqs:SendMessage'], [queueArn]);
      allowEncrypting(grantee, key);
    },
  };
}

const CLASSIC_BUS = { scheme: 'eventbridge', endpoint: 'events', list: 'events:ListRules' } as const;
const V2_BUS = { scheme: 'eventbridgev2', endpoint: 'eventsv2', list: 'events:ListSubscribers' } as const;

function toBus(arn: string, kind: typeof CLASSIC_BUS | typeof V2_BUS, key: IKey | undefined): Route {
  return {
    to: `${kind.scheme}:${arn}`,
    endpoint: kind.endpoint,
    grantInspect(grantee) {
      allow(grantee, ['events:DescribeEventBus'], [arn]);
      allow(grantee, [kind.list], ['*']);
      // A bus's key also encrypts its rules, and the V2 API denies even a description without it.
      allowDecrypting(grantee, key);
    },
    grantSend(grantee) {
      allow(grantee, ['events:DescribeEventBus', 'events:PutEvents'], [arn]);
      allowEncrypting(grantee, key);
    },
  };
}
