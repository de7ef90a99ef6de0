import { Stack, Token } from 'aws-cdk-lib';
import { Alarm, type AlarmProps, ComparisonOperator, type IMetric, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { AnyPrincipal, PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { isOtherRegion, type Rule, warn } from './mistakes.ts';

const NO_TOPIC = 'The alarms notify nobody. Set alarmTopic (alarmEmail or alarmTopicArn in a config file).';
/** What SNS allows the topic's own account until a policy replaces the default one. */
const DEFAULT_ACTIONS = [
  'sns:GetTopicAttributes',
  'sns:SetTopicAttributes',
  'sns:AddPermission',
  'sns:RemovePermission',
  'sns:DeleteTopic',
  'sns:Subscribe',
  'sns:ListSubscriptionsByTopic',
  'sns:Publish',
];

/** The description is read in an email, so it must stand alone: it says what is wrong, and what to do first. */
type CreateAlarm = (id: string, condition: AlarmProps, meaning: string, firstStep: string) => Alarm;

/** Makes the alarms of `scope`, for values above their thresholds. Each tells `topic` when it starts and when it ends. */
export function alarmsOf(scope: Construct, topic: ITopic | undefined): CreateAlarm {
  if (topic) admitAlarms(scope, topic);
  else warn(scope, 'noAlarmTopic', NO_TOPIC);
  return (id, condition, meaning, firstStep) => {
    const alarm = new Alarm(scope, id, {
      alarmDescription: `${meaning} First ${firstStep}`,
      comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
      ...condition,
    });
    if (topic) {
      alarm.addAlarmAction(new SnsAction(topic));
      alarm.addOkAction(new SnsAction(topic));
    }
    return alarm;
  };
}

/** The condition for a metric that reports nothing while all is well, as that of an empty queue does. */
export function above(metric: IMetric, threshold: number): AlarmProps {
  return { metric, threshold, evaluationPeriods: 1, treatMissingData: TreatMissingData.NOT_BREACHING };
}

export const alarmTopicRule = (scope: Construct, topic: ITopic | undefined): Rule => [
  isOtherRegion(scope, topic?.env.region),
  'alarmTopic',
  `it is in ${topic?.env.region}, and an alarm can notify only its own Region, so use a topic in ${Stack.of(scope).region}`,
];

/** Lets the alarms of `scope` publish to `topic` and use its key, where the app owns those. The CDK drops repeats. */
function admitAlarms(scope: Construct, topic: ITopic): void {
  const owner = Stack.of(topic).account;
  // Another stack's token would make the two stacks depend on each other.
  const account = Token.isUnresolved(Stack.of(scope).account) ? owner : Stack.of(scope).account;
  const resources = [topic.topicArn];
  if (!topic.node.tryFindChild('Policy')) {
    const conditions = { StringEquals: { 'AWS:SourceOwner': owner } };
    const principals = [new AnyPrincipal()];
    topic.addToResourcePolicy(new PolicyStatement({ principals, actions: DEFAULT_ACTIONS, resources, conditions }));
  }
  const alarms = {
    principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
    conditions: { StringEquals: { 'aws:SourceAccount': account } },
  };
  topic.addToResourcePolicy(new PolicyStatement({ ...alarms, actions: ['sns:Publish'], resources }));
  topic.masterKey?.addToResourcePolicy(
    new PolicyStatement({ ...alarms, actions: ['kms:Decrypt', 'kms:GenerateDataKey*'], resources: ['*'] }),
  );
}
