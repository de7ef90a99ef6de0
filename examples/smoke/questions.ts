import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { CloudWatchClient, GetMetricStatisticsCommand } from '@aws-sdk/client-cloudwatch';
import { DescribeRegionsCommand, EC2Client } from '@aws-sdk/client-ec2';
import { LambdaClient, UpdateFunctionConfigurationCommand } from '@aws-sdk/client-lambda';
import { GetTopicAttributesCommand, SNSClient, SubscribeCommand, UnsubscribeCommand } from '@aws-sdk/client-sns';
import { awsClient } from '../../lib/aws/client.ts';
import { openDestination } from '../../lib/destinations/open.ts';
import { messageOf, printable } from '../../lib/errors.ts';
import { deadline } from './queue.ts';

const RDS_ROOTS = new URL('../../lib/postgres/rds-global-bundle.pem', import.meta.url);
const WRITER_TIMEOUT_SECONDS = 60;

/** Something that AWS's documentation leaves open. */
export interface Question {
  readonly claim: string;
  /** True if the relay does not depend on the answer. */
  readonly optional?: boolean;
  /** Resolves to true, or to what was seen instead. */
  ask(): Promise<true | string>;
}

/** Prints each answer, and resolves to whether all that the relay depends on holds. */
export async function answer(questions: readonly Question[]): Promise<boolean> {
  let holds = true;
  for (const { claim, optional, ask } of questions) {
    const [word, detail] = await ask().then(
      (seen) => (seen === true ? ['yes', ''] : ['no', `: ${seen}`]),
      (error: unknown) => ['error', `: ${messageOf(error)}`],
    );
    console.log(printable(`  ${word?.padEnd(7)}${claim}${optional ? ' (not relied on)' : ''}${detail}`));
    holds &&= word === 'yes' || optional === true;
  }
  return holds;
}

async function isSoon(patienceMs: number, test: () => Promise<boolean>): Promise<boolean> {
  for (const until = Date.now() + patienceMs; Date.now() < until; await sleep(250)) if (await test()) return true;
  return false;
}

/** The relay takes a count above zero for a subscriber, so one that lags would let events be marked and lost. */
export const subscriptionCount = (TopicArn: string, queueArn: string, patienceMs: number): Question => ({
  claim: "a topic's count of subscriptions falls as soon as the last has gone",
  async ask() {
    const sns = awsClient(SNSClient, {});
    const isCounted = async (): Promise<boolean> => {
      const { Attributes } = await sns.call(new GetTopicAttributesCommand({ TopicArn }), deadline());
      return Number(Attributes?.SubscriptionsConfirmed) > 0;
    };
    try {
      const subscribe = new SubscribeCommand({ TopicArn, Protocol: 'sqs', Endpoint: queueArn });
      const { SubscriptionArn } = await sns.call(subscribe, deadline());
      const wasCounted = await isSoon(patienceMs, isCounted);
      await sns.call(new UnsubscribeCommand({ SubscriptionArn }), deadline());
      if (!wasCounted) throw new Error('the subscription was never counted');
      const goneAt = Date.now();
      if (!(await isCounted())) return true;
      const fell = await isSoon(patienceMs, async () => !(await isCounted()));
      return `it lagged by ${fell ? '' : 'over '}${Date.now() - goneAt} ms`;
    } finally {
      sns.close();
    }
  },
});

/** The relay takes another creation time for another bus, and sends again. The first reading is taken at once. */
export function defaultBusIdentity(): Question {
  async function identity(): Promise<string> {
    const bus = await openDestination({ to: 'eventbridge:default', assumeSubscribers: true });
    return bus.check(deadline()).finally(bus.close);
  }
  const first = identity();
  first.catch(() => {});
  return {
    claim: "the default bus's creation time stays the same",
    async ask() {
      const [before, after] = [await first, await identity()];
      return before === after || `${before} became ${after}`;
    },
  };
}

/** A consumer's alarms on failed deliveries and on the backlog read these. They would stay quiet without them. */
export function subscriberMetrics(EventBus: string, Subscriber: string, patienceMs: number): Question[] {
  const units = { EventDeliveryAttempts: 'Count', EventsDelivered: 'Count', ApproximateBacklogAge: 'Milliseconds' };
  const Dimensions = Object.entries({ EventBus, Subscriber }).map(([Name, Value]) => ({ Name, Value }));
  return Object.entries(units).map(([MetricName, unit]) => ({
    claim: `CloudWatch has the V2 subscriber's ${MetricName}, with the unit ${unit}`,
    async ask() {
      const cloudWatch = awsClient(CloudWatchClient, {});
      let seen: string | undefined;
      const isReported = async (): Promise<boolean> => {
        const lastHour = { StartTime: new Date(Date.now() - 3_600_000), EndTime: new Date(), Period: 60 };
        const metric = { Namespace: 'AWS/EventsV2', MetricName, Dimensions };
        const read = new GetMetricStatisticsCommand({ ...metric, ...lastHour, Statistics: ['Maximum'] });
        seen = (await cloudWatch.call(read, deadline())).Datapoints?.[0]?.Unit;
        return seen !== undefined;
      };
      // A metric takes minutes to appear.
      await isSoon(5 * patienceMs, isReported).finally(cloudWatch.close);
      return seen === unit || (seen ? `its unit is ${seen}` : 'it has no data');
    },
  }));
}

export const rdsRoots: Question = {
  claim: "the command's RDS certificates cover every Region",
  optional: true,
  async ask() {
    const ec2 = awsClient(EC2Client, {});
    const { Regions = [] } = await ec2
      .call(new DescribeRegionsCommand({ AllRegions: true }), deadline())
      .finally(ec2.close);
    const subjects = readFileSync(RDS_ROOTS, 'utf8')
      .split(/(?=-----BEGIN)/)
      .map((pem) => new X509Certificate(pem).subject);
    const missing = Regions.map(({ RegionName }) => RegionName).filter(
      (region) => !subjects.some((subject) => subject.includes(` ${region} `)),
    );
    return missing.length === 0 || `there is none for ${missing.join(', ')}`;
  },
};

/** Tried on the sandbox's writer, whose timeout is then put back. */
export const longTimeout = (FunctionName: string, patienceMs: number): Question => ({
  claim: 'Lambda allows a timeout of 30 minutes',
  optional: true,
  async ask() {
    const lambda = awsClient(LambdaClient, {});
    const setTo = (Timeout: number): Promise<Error | undefined> =>
      lambda.call(new UpdateFunctionConfigurationCommand({ FunctionName, Timeout }), deadline()).then(
        () => undefined,
        (error) => error,
      );
    try {
      const refusal = await setTo(1800);
      if (refusal && !/Validation|InvalidParameter/.test(refusal.name)) throw refusal;
      if (refusal) return refusal.message;
      // A function takes one update at a time.
      const restored = await isSoon(patienceMs, async () => !(await setTo(WRITER_TIMEOUT_SECONDS)));
      if (!restored) throw new Error("it does, but the writer's timeout could not be put back");
      return true;
    } finally {
      lambda.close();
    }
  },
});
