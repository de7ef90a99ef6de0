import { Duration } from 'aws-cdk-lib';
import { type Alarm, Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { Queue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { ID_REUSED_METRIC, METRIC_NAMESPACE } from '../../metrics.ts';
import { above, alarmsOf } from '../alarms.ts';
import { givenUp } from '../schedules.ts';
import type { OutboxConsumerProps } from './props.ts';
import { secondsBetweenAttempts } from './queues.ts';
import type { Subscription } from './subscription.ts';

export interface ConsumerAlarms {
  readonly deadLetters: Alarm;
  readonly age: Alarm;
  readonly idReused: Alarm;
  /** These three exist with a V2 bus. */
  readonly deliveryFailures?: Alarm;
  readonly backlog?: Alarm;
  readonly undelivered?: Alarm;
  /** Absent when the inbox is kept for ever. */
  readonly cleanup?: Alarm;
}

interface Watched extends Construct {
  readonly queue: Queue;
  readonly deadLetterQueue: Queue;
  readonly subscription?: Subscription;
  readonly cleanupFunction?: IFunction;
  readonly logGroup: ILogGroup;
}

export function createConsumerAlarms(consumer: Watched, props: OutboxConsumerProps): ConsumerAlarms {
  const { handler, alarmTopic, maxAge = Duration.minutes(15) } = props;
  const { queue, deadLetterQueue, subscription, cleanupFunction, logGroup } = consumer;
  const alarm = alarmsOf(consumer, alarmTopic);
  const searchLog = (text: string): string => `search the log of the function ${handler.functionName} for "${text}"`;

  const checkSubscriber = `check that the subscriber ${subscription?.subscriber.name} may send to its queue, then turn on its log.`;
  const reused = new Metric({
    namespace: METRIC_NAMESPACE,
    metricName: ID_REUSED_METRIC.name,
    dimensionsMap: { [ID_REUSED_METRIC.dimension]: handler.functionName },
    statistic: 'Sum',
    // Each attempt reports once, and the alarm must not clear between two.
    period: Duration.minutes(Math.ceil(secondsBetweenAttempts(handler) / 30)),
  });
  return {
    deadLetters: alarm(
      'DeadLettersAlarm',
      above(deadLetterQueue.metricApproximateNumberOfMessagesVisible(), 0),
      'Events could not be applied, or a saga is stuck.',
      `${searchLog('An event failed')}. Fix the cause, then redrive the queue ${deadLetterQueue.queueName}.`,
    ),
    age: alarm(
      'AgeAlarm',
      above(queue.metricApproximateAgeOfOldestMessage(), maxAge.toSeconds()),
      `Events have waited over ${maxAge.toHumanString()} in the queue ${queue.queueName}.`,
      `${searchLog('An event failed')}. If none did, check the function for throttles and timeouts.`,
    ),
    idReused: alarm(
      'IdReusedAlarm',
      above(reused, 0),
      "A new event has the source and id of an earlier one, as after a restore of the producer's database. " +
        'It is not applied, and on a FIFO queue it blocks its aggregate.',
      `${searchLog('ID_REUSED')}, which names the event and how to let it through.`,
    ),
    ...(subscription && {
      deliveryFailures: alarm(
        'DeliveryFailuresAlarm',
        { ...above(subscription.metricFailures(), 0), datapointsToAlarm: 3, evaluationPeriods: 4 },
        'The bus keeps failing to deliver an event, which holds up every aggregate.',
        checkSubscriber,
      ),
      backlog: alarm(
        'BacklogAlarm',
        above(subscription.metric('ApproximateBacklogAge', 'Maximum'), maxAge.toMilliseconds()),
        `Events have waited over ${maxAge.toHumanString()} on the bus.`,
        checkSubscriber,
      ),
      undelivered: alarm(
        'UndeliveredAlarm',
        above(subscription.metricUndelivered(), 0),
        'The bus gave up delivering events.',
        `read the ids and errors in the queue ${subscription.undeliveredQueue.queueName}. Fix the cause, then replay them.`,
      ),
    }),
    cleanup:
      cleanupFunction &&
      alarm(
        'CleanupAlarm',
        givenUp(cleanupFunction),
        'Three of the last four runs of pruning failed or did not finish, so the inbox is growing.',
        `search the log group ${logGroup.logGroupName} for "The invocation failed".`,
      ),
  };
}
