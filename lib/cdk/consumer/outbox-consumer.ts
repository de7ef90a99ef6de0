import { Duration, Stack } from 'aws-cdk-lib';
import { Rule } from 'aws-cdk-lib/aws-events';
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import { EventSourceMapping, type IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { Queue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { DEFAULT_INBOX, inboxTables } from '../../consumer/inbox/tables.ts';
import { PAYLOAD_BUCKET_VARIABLE } from '../../consumer/large-payloads.ts';
import { type Environment, toEnvironment } from '../../lambda/settings.ts';
import { DatabaseAccess } from '../database-access.ts';
import { bundledFunction, createLogGroup } from '../function.ts';
import { allowReadingObjects } from '../grants.ts';
import { Migration } from '../migration.ts';
import { asText, checkProps } from '../mistakes.ts';
import { CLEANUP_MINUTES, schedule, schedulerRole } from '../schedules.ts';
import { type ConsumerAlarms, createConsumerAlarms } from './alarms.ts';
import { consumerRules, type OutboxConsumerProps } from './props.ts';
import { createQueues } from './queues.ts';
import { Subscription } from './subscription.ts';

/** Brings events to your function by way of a queue, and keeps the function's inbox. */
export class OutboxConsumer extends Construct {
  /** Present with a classic bus. */
  readonly rule?: Rule;
  /** Present with a V2 bus. */
  readonly subscription?: Subscription;
  /** A standard queue behind a classic bus, and otherwise a FIFO queue. */
  readonly queue: Queue;
  /** Holds what the handler kept failing on, and what the rule could not deliver. */
  readonly deadLetterQueue: Queue;
  readonly eventSource: EventSourceMapping;
  readonly access: DatabaseAccess;
  readonly logGroup: ILogGroup;
  readonly migration?: Migration;
  /** Absent when the inbox is kept for ever. */
  readonly cleanupFunction?: IFunction;
  readonly alarms: ConsumerAlarms;

  constructor(
    scope: Construct,
    id: string,
    private readonly props: OutboxConsumerProps,
  ) {
    super(scope, id);
    checkProps(`OutboxConsumer "${id}"`, props, consumerRules(Stack.of(this), props));
    const { bus, sources, types, handler, inbox: table = DEFAULT_INBOX, retention, maxAttempts } = props;
    // Refuses a bad name now, and not halfway through a deployment.
    inboxTables(table);

    const isClassic = bus && !('eventBusV2Arn' in bus);
    const { queue, deadLetterQueue } = createQueues(this, { handler, fifo: !isClassic, maxAttempts });
    this.queue = queue;
    this.deadLetterQueue = deadLetterQueue;
    const pattern = { source: sources?.slice(), detailType: types?.slice() };
    if (isClassic) {
      const targets = [new SqsQueue(queue, { deadLetterQueue })];
      this.rule = new Rule(this, 'Rule', { eventBus: bus, eventPattern: pattern, targets });
    } else if (bus) {
      this.subscription = new Subscription(this, 'Subscription', { eventBusArn: bus.eventBusV2Arn, pattern, queue });
    }
    this.eventSource = this.connectHandler();

    this.access = new DatabaseAccess(this, 'Access', props);
    this.logGroup = createLogGroup(this);
    const settings = toEnvironment({ name: `${Stack.of(this).stackName}/${id}`, table });
    if (props.migrate !== false) {
      const { access, logGroup } = this;
      this.migration = new Migration(this, 'Migration', { bundle: 'inbox-migration', access, logGroup, settings });
      this.eventSource.node.addDependency(this.migration.resource);
    }
    if (retention !== 'forever') {
      this.cleanupFunction = this.createCleanup({
        ...settings,
        ...toEnvironment({ retention: asText<string | undefined>(retention) }),
      });
    }
    this.alarms = createConsumerAlarms(this, props);
  }

  private connectHandler(): EventSourceMapping {
    const { handler, payloadBucket, maxConcurrency = 10 } = this.props;
    this.queue.grantConsumeMessages(handler);
    if (payloadBucket) handler.addEnvironment(PAYLOAD_BUCKET_VARIABLE, payloadBucket.bucketName);
    allowReadingObjects(handler, payloadBucket);
    return new EventSourceMapping(this, 'EventSource', {
      target: handler,
      eventSourceArn: this.queue.queueArn,
      // Without this, Lambda ignores the list of failures and deletes the whole batch.
      reportBatchItemFailures: true,
      maxConcurrency,
    });
  }

  private createCleanup(environment: Environment): IFunction {
    const cleanup = bundledFunction(this, 'Cleanup', {
      bundle: 'inbox-cleanup',
      description: 'Deletes inbox rows that are past retention',
      access: this.access,
      logGroup: this.logGroup,
      timeout: Duration.minutes(15),
      environment,
    });
    if (this.migration) cleanup.node.addDependency(this.migration.resource);
    schedule(this, 'Schedule', schedulerRole(this, 'ScheduleRole'), cleanup, CLEANUP_MINUTES);
    return cleanup;
  }
}
