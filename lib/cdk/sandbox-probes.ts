import { Aws, CfnCondition, CfnOutput, CfnResource, Fn, RemovalPolicies, type Stack } from 'aws-cdk-lib';
import { CfnEventBus } from 'aws-cdk-lib/aws-eventsv2';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { Subscription } from './consumer/subscription.ts';
import { acknowledge } from './grants.ts';

const V2_REGIONS = [
  ...['us-east-1', 'us-east-2', 'us-west-2', 'eu-west-1', 'eu-central-1', 'eu-north-1', 'eu-south-2', 'ap-east-1'],
  ...['ap-northeast-1', 'ap-south-1', 'ap-southeast-1', 'ap-southeast-2', 'ap-southeast-5', 'ap-southeast-7'],
];

/** What the smoke test needs to try AWS's own behaviour: a topic, and a V2 bus with a consumer's subscriber. */
export function createProbeTargets(stack: Stack, source: string): void {
  new CfnOutput(stack, 'TopicArn', { value: new Topic(stack, 'Topic', { enforceSSL: true }).topicArn });

  const v2 = new Construct(stack, 'V2');
  const eventBusArn = new CfnEventBus(v2, 'Bus', { name: stack.stackName }).attrEventBusArn;
  const queue = new Queue(v2, 'Queue', { fifo: true, enforceSSL: true });
  acknowledge(queue, { SQS3: 'It holds only test events.' });
  const { subscriber } = new Subscription(v2, 'Subscription', { eventBusArn, pattern: { source: [source] }, queue });
  RemovalPolicies.of(v2).destroy();

  const expression = Fn.conditionOr(...V2_REGIONS.map((region) => Fn.conditionEquals(Aws.REGION, region)));
  const condition = new CfnCondition(stack, 'HasV2Buses', { expression });
  for (const each of v2.node.findAll()) if (CfnResource.isCfnResource(each)) each.cfnOptions.condition = condition;
  new CfnOutput(stack, 'V2BusArn', { value: eventBusArn, condition });
  new CfnOutput(stack, 'V2SubscriberArn', { value: subscriber.attrSubscriberArn, condition });
  new CfnOutput(stack, 'V2QueueUrl', { value: queue.queueUrl, condition });
}
