import { Alarm, type AlarmProps, ComparisonOperator } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';

/** An alarm for a value above its threshold, which tells `topic` when it starts and when it ends. */
export function notifyingAlarm(scope: Construct, id: string, props: AlarmProps, topic: ITopic | undefined): Alarm {
  const alarm = new Alarm(scope, id, { comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD, ...props });
  if (topic) {
    alarm.addAlarmAction(new SnsAction(topic));
    alarm.addOkAction(new SnsAction(topic));
  }
  return alarm;
}
