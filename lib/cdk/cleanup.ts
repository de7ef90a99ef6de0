import { Duration } from 'aws-cdk-lib';
import type { AlarmProps } from 'aws-cdk-lib/aws-cloudwatch';
import type { Role } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Schedule, ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import { LambdaInvoke } from 'aws-cdk-lib/aws-scheduler-targets';
import type { Construct } from 'constructs';
import { above } from './alarms.ts';
import { acknowledge, serviceRole } from './grants.ts';

const DAY = Duration.days(1);

export function schedulerRole(scope: Construct, id: string): Role {
  const role = serviceRole(scope, id, 'scheduler.amazonaws.com');
  acknowledge(role, { IAM5: 'The wildcard stands for the versions of the scheduled functions.' });
  return role;
}

/** Lambda's two default retries are what carries on a cleanup that ran out of time. */
export function scheduleDaily(scope: Construct, id: string, cleanup: IFunction, role: Role): Schedule {
  const target = new LambdaInvoke(cleanup, { role });
  const schedule = new Schedule(scope, id, { schedule: ScheduleExpression.rate(DAY), target });
  schedule.node.addDependency(role);
  return schedule;
}

/** An alarm's condition: Lambda's own count of the runs that it gave up on, which also covers crashes and throttling. */
export const givenUp = (cleanup: IFunction): AlarmProps =>
  above(cleanup.metric('AsyncEventsDropped', { statistic: 'Sum', period: DAY }), 0);
