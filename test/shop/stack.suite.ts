import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EventBridgeV2Client, PutEventsCommand } from '@aws-sdk/client-eventbridgev2';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { CfnEventBus } from 'aws-cdk-lib/aws-eventsv2';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { DatabaseInstance, DatabaseInstanceEngine } from 'aws-cdk-lib/aws-rds';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { AwsSolutionsChecks } from 'cdk-nag';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { ShopStack } from '../../examples/shop/aws/stack.ts';
import { awsClient } from '../../lib/aws/client.ts';
import { OutboxConsumer } from '../../lib/cdk/index.ts';
import { eventNamed } from '../consumer/fixtures.ts';
import { deadline, event, open, standIn } from '../destinations/fixtures.ts';
import { routing } from '../support/aws/routing.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { deployment } from '../support/lambda/deployment.ts';
import { readTemplate } from '../support/lambda/template.ts';
import { createOutbox } from '../support/outbox.ts';

const directory = mkdtempSync(join(tmpdir(), 'outbox-shop-stack-'));
afterAll(() => rmSync(directory, { recursive: true }));
const context = { '@aws-cdk/core:validateAgainstDefaultRules': true };
const app = new App({ outdir: directory, context });
new ShopStack(app, 'Shop');
const json = app.synth().getStackByName('Shop').template;
const { one, all, allows } = readTemplate(json);

test('a consumer is wired from bus to rule to queue to function, with partial batch responses', () => {
  const [queue, deadLetters] = ['Queue', 'DeadLetters'].map((id) => one('AWS::SQS::Queue', `paymentConsumer${id}`));
  expect(one('AWS::Events::Rule', 'paymentConsumer')).toMatchObject({
    EventBusName: one('AWS::Events::EventBus').id,
    EventPattern: { source: ['order', 'payment', 'shipping'], 'detail-type': ['payment.charge', 'payment.refund'] },
    Targets: [{ Arn: `${queue.id}.Arn`, DeadLetterConfig: { Arn: `${deadLetters.id}.Arn` } }],
  });
  expect(queue).toMatchObject({
    VisibilityTimeout: 180,
    RedrivePolicy: { deadLetterTargetArn: `${deadLetters.id}.Arn` },
  });
  expect(one('AWS::Lambda::EventSourceMapping', 'paymentConsumer')).toMatchObject({
    EventSourceArn: `${queue.id}.Arn`,
    FunctionName: one('AWS::Lambda::Function', 'paymentFunction').id,
    FunctionResponseTypes: ['ReportBatchItemFailures'],
  });
  expect(allows('paymentFunction', 'sqs:DeleteMessage', `${queue.id}.Arn`)).toBe(true);
  expect(one('AWS::Scheduler::Schedule', 'paymentConsumer').ScheduleExpression).toBe('rate(45 minutes)');
  expect(
    all('AWS::CloudWatch::Alarm', 'paymentConsumer').map(({ MetricName, Dimensions }) => [
      MetricName,
      Dimensions[0].Value,
    ]),
  ).toEqual([
    ['ApproximateNumberOfMessagesVisible', `${deadLetters.id}.QueueName`],
    ['ApproximateAgeOfOldestMessage', `${queue.id}.QueueName`],
    ['IdReused', one('AWS::Lambda::Function', 'paymentFunction').id],
    ['AsyncEventsDropped', one('AWS::Lambda::Function', 'paymentConsumerCleanup').id],
  ]);
});

test("the stack's own functions make the inbox, handle a command and prune", async () => {
  const { sql, url } = await createOutbox();
  const aws = await startStandIn();
  onTestFinished(aws.close);
  const { hostname, port, pathname } = new URL(url);
  const local = JSON.stringify(json).replaceAll(
    '"payment_service"',
    `"${pathname.slice(1)}","OUTBOX_DATABASE_SSLMODE":"disable"`,
  );
  const secret = aws.setSecret('payment', { username: 'postgres', password: 'unused' });
  const attributes = {
    'AWS::RDS::DBInstance': () => ({ 'Endpoint.Address': hostname, 'Endpoint.Port': port }),
    'AWS::SecretsManager::SecretTargetAttachment': () => ({ Ref: secret }),
  };
  const stack = deployment({ directory, template: JSON.parse(local), aws, attributes });
  onTestFinished(stack.stop);
  aws.intercept(stack.enforceRoles);

  await stack.request('paymentConsumer', 'Create');
  const payment = await stack.start('paymentFunction');
  await sql`insert into accounts values ('ann', 100)`;
  const charge = eventNamed('A1', { type: 'payment.charge', data: { customer: 'ann', cents: 30 } });
  const body = JSON.stringify({ 'detail-type': charge.type, detail: charge });
  const Records = [body, body, 'junk'].map((body, n) => ({ messageId: `m${n}`, eventSource: 'aws:sqs', body }));
  expect(await payment.invoke({ Records })).toEqual({ batchItemFailures: [{ itemIdentifier: 'm2' }] });
  expect([...(await sql`select cents, event_type from accounts, outbox`.values())]).toEqual([[70, 'payment.charged']]);

  await sql`insert into inbox values ('c', 's', 'old', now() - interval '61 days'), ('c', 's', 'new', now())`;
  expect(await (await stack.start('paymentConsumerCleanup')).invoke({})).toEqual({ deleted: 1 });
});

describe('a consumer that keeps order', () => {
  const stack = new Stack(new App({ outdir: join(directory, 'other'), context }));
  const vpc = new Vpc(stack, 'Vpc');
  const database = new DatabaseInstance(stack, 'Database', {
    vpc,
    engine: DatabaseInstanceEngine.POSTGRES,
    storageEncrypted: true,
  });
  const code = Code.fromInline('exports.handler = () => {}');
  const handlerOf = (id, timeout) =>
    new LambdaFunction(stack, `${id}Handler`, {
      code,
      timeout,
      handler: 'index.handler',
      runtime: Runtime.NODEJS_24_X,
    });
  const common = { vpc, database, databaseName: 'billing', migrate: false, retention: 'forever' };
  const consumer = (id, { timeout, ...props }) =>
    new OutboxConsumer(stack, id, { ...common, handler: handlerOf(id, timeout), ...props });
  const bus = { eventBusV2Arn: new CfnEventBus(stack, 'Bus', { name: 'bus' }).attrEventBusArn };
  const consumers = [
    consumer('Direct', { bus: false, payloadBucket: Bucket.fromBucketName(stack, 'Payloads', 'payloads') }),
    consumer('Billing', { bus, sources: ['shop'], types: ['paid'], timeout: Duration.minutes(15) }),
    consumer('Audit', { bus, sources: ['shop'] }),
  ];
  const template = readTemplate(Template.fromStack(stack).toJSON());
  const { one, all, allows } = template;

  test('with no bus has a FIFO queue, on which a failing event holds its aggregate for as long as it can', () => {
    const [queue, deadLetters] = ['Queue', 'DeadLetters'].map((id) => one('AWS::SQS::Queue', `Direct${id}`));
    expect([queue, deadLetters]).toMatchObject([
      { FifoQueue: true, DeduplicationScope: 'messageGroup', RedrivePolicy: { maxReceiveCount: 1000 } },
      { FifoQueue: true },
    ]);
    expect(one('AWS::Lambda::EventSourceMapping', 'Direct')).toMatchObject({
      EventSourceArn: `${queue.id}.Arn`,
      FunctionResponseTypes: ['ReportBatchItemFailures'],
    });
    expect([...all('AWS::Events::Rule'), ...all('AWS::EventsV2::Subscriber', 'Direct')]).toEqual([]);
    const slow = one('AWS::SQS::Queue', 'BillingQueue');
    expect(slow.VisibilityTimeout * slow.RedrivePolicy.maxReceiveCount).toBe(slow.MessageRetentionPeriod / 2);
  });

  test('on a V2 bus has a FIFO subscriber, whose failures raise an alarm', () => {
    const queues = ['Queue', 'SubscriptionUndeliveredFifo'].map((id) => one('AWS::SQS::Queue', `Billing${id}`).id);
    const [billing, audit] = ['Billing', 'Audit'].map((id) => one('AWS::EventsV2::Subscriber', id));
    expect(billing).toMatchObject({
      Type: 'FIFO',
      FilterConfiguration: { Filters: [{ Scope: 'DATA', Pattern: '{"source":["shop"],"detail-type":["paid"]}' }] },
      InvokeConfiguration: { TargetArn: `${queues[0]}.Arn` },
      RetryPolicy: { MaxEventAgeInSeconds: 86_400 },
      OnFailureConfiguration: { Arn: `${queues[1]}.Arn` },
    });
    expect(audit.FilterConfiguration.Filters[0].Pattern).toBe('{"source":["shop"]}');
    const policy = one('AWS::IAM::Policy', 'BillingSubscription');
    expect(policy.PolicyDocument.Statement).toEqual([
      { Effect: 'Allow', Action: 'sqs:SendMessage', Resource: queues.map((id) => `${id}.Arn`) },
    ]);
    const [trust] = one('AWS::IAM::Role', 'BillingSubscription').AssumeRolePolicyDocument.Statement;
    expect(trust.Condition.StringEquals).toHaveProperty(['aws:SourceAccount']);
    expect(template.json.Resources[billing.id].DependsOn).toContain(policy.id);
    expect(template.json.Resources[audit.id].DependsOn).toContain(billing.id);
    const { Metrics } = one('AWS::CloudWatch::Alarm', 'BillingUndelivered');
    expect(Metrics.map(({ MetricStat }) => MetricStat?.Metric.Dimensions[0].Value)).toContain(`${queues[1]}.QueueName`);
    const Dimensions = [
      { Name: 'EventBus', Value: billing.EventBusArn },
      { Name: 'Subscriber', Value: `${billing.id}.SubscriberArn` },
    ];
    expect(one('AWS::CloudWatch::Alarm', 'BillingBacklog')).toMatchObject({ Dimensions, Threshold: 900_000 });
    expect(one('AWS::CloudWatch::Alarm', 'BillingDeliveryFailures').Metrics.slice(1)).toMatchObject(
      Array(3).fill({ MetricStat: { Metric: { Namespace: 'AWS/EventsV2', Dimensions } } }),
    );
  });

  test("on a V2 bus is held up by no event, the relay's or another publisher's", async () => {
    const aws = await standIn();
    const { addSubscriber, queued } = routing(aws);
    const attributes = { 'AWS::SQS::Queue': (id) => ({ Arn: `arn:aws:sqs:us-east-1:123456789012:${id}` }) };
    const properties = readTemplate(template.json, attributes).one('AWS::EventsV2::Subscriber', 'Billing');
    const subscriber = addSubscriber(properties);
    const EventBusArn = aws.createBusV2(properties.EventBusArn);

    const client = awsClient(EventBridgeV2Client, {});
    onTestFinished(client.close);
    const byHand = [undefined, { EventGroupId: 'Zoë 1' }, { EventGroupId: 'Zoë 1' }];
    const Entries = byHand.map((SystemMetadata) => ({
      Source: 'shop',
      DetailType: 'paid',
      Detail: '{}',
      SystemMetadata,
    }));
    await client.call(new PutEventsCommand({ EventBusArn, Entries }), deadline());
    for (const format of ['cloudevents', 'raw', 'cloudevents-batch']) {
      const { send } = await open(`eventbridgev2:${EventBusArn}`, { format });
      await send(event({ id: format, type: 'paid', payload: '{"s": "\ufffe\uffff"}' }), event({ type: 'unwanted' }));
    }

    await subscriber.idle;
    expect(subscriber.failure).toBeUndefined();
    const messages = queued(`${aws.url}/123456789012/${one('AWS::SQS::Queue', 'BillingQueue').id}`);
    const [alone, first, second, ...relayed] = messages.map(({ group }) => group);
    expect([alone === first, first === second, relayed]).toEqual([false, true, Array(3).fill('order:A')]);
    for (const { body } of messages.slice(3)) expect(JSON.stringify(JSON.parse(body))).toContain('\ufffe\uffff');
  });

  test('keeps a queue that is replaced or removed, with the events in it', () => {
    const queues = all('AWS::SQS::Queue').map(({ id }) => template.json.Resources[id]);
    const kept = { UpdateReplacePolicy: 'Retain', DeletionPolicy: 'RetainExceptOnCreate' };
    expect(queues).toMatchObject(Array(10).fill(kept));
  });

  test('passes cdk-nag', () => {
    expect(consumers.flatMap((each) => new AwsSolutionsChecks().validateScope(each).violations)).toEqual([]);
  });

  test('lets its handler read the payload bucket, and can leave out migration and pruning', () => {
    expect(one('AWS::Lambda::Function', 'Direct').Environment.Variables).toEqual({ OUTBOX_PAYLOAD_BUCKET: 'payloads' });
    expect(allows('DirectHandler', 's3:GetObject', 'arn:aws:s3:::payloads/key')).toBe(true);
    expect(allows('DirectHandler', 's3:PutObject', 'arn:aws:s3:::payloads/key')).toBe(false);
  });
});

test('every mistake in the props is reported at once', () => {
  const props = { database: {}, sources: [], maxConcurrency: 1, retention: Duration.days(7) };
  expect(() => new OutboxConsumer(new Stack(), 'Billing', props)).toThrow(
    /database is wrong.*databaseName.*bus is missing.*handler is missing.*sources is wrong.*maxConcurrency is 1.*retention is 7 days/s,
  );
  const slow = {
    database: {},
    bus: false,
    types: ['paid'],
    handler: { timeout: Duration.minutes(15) },
    maxAttempts: 300,
  };
  expect(() => new OutboxConsumer(new Stack(), 'Billing', slow)).toThrow(/types need a bus.*is 300: use 1 to 112/s);
});

test('a bus that a rule of this stack could not listen to is refused', () => {
  const stack = new Stack(undefined, 'Shop', { env: { account: '111111111111', region: 'eu-west-1' } });
  const imported = (place) => EventBus.fromEventBusArn(stack, place, `arn:aws:events:${place}:event-bus/default`);
  const consumerOf = (bus) => () => new OutboxConsumer(stack, `Of${bus.node.id}`, { database: {}, bus });
  expect(consumerOf(imported('eu-west-1:222222222222'))).toThrow('another account or region');
  expect(consumerOf(imported('us-east-1:111111111111'))).toThrow('another account or region');
  expect(consumerOf(imported('eu-west-1:111111111111'))).toThrow(/^(?!.*bus is)/s);
  expect(consumerOf(new CfnEventBus(stack, 'V2', { name: 'bus' }))).toThrow('not a classic bus');
});
