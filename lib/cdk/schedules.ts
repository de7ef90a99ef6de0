import { Duration } from 'aws-cdk-lib';
import type { AlarmProps } from 'aws-cdk-lib/aws-cloudwatch';
import type { Role } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Schedule, ScheduleExpression, ScheduleTargetInput } from 'aws-cdk-lib/aws-scheduler';
import { LambdaInvoke } from 'aws-cdk-lib/aws-scheduler-targets';
import { Construct } from 'constructs';
import { above } from './alarms.ts';
import { acknowledge, serviceRole } from './grants.ts';
import type { Migration } from './migration.ts';

/**
 * Lambda's two default retries carry on a cleanup that ran out of time. Three attempts of 14 minutes and the waits between
 * them take this long, so a run that is behind ends as the next begins.
 */
export const CLEANUP_MINUTES = 45;
const MAINTENANCE_MINUTES = 5;
/** A tick that is missed is replaced by the next. Retries would only arrive in a heap after an outage. */
const NO_RETRY = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };

/** Nothing need run more often than a scheduled drain, which delivers no more than one run of cleanup can delete. */
const every = (minutes: number, relayInterval?: Duration): number => Math.max(minutes, relayInterval?.toMinutes() ?? 0);

export function schedulerRole(scope: Construct, id: string): Role {
  const role = serviceRole(scope, id, 'scheduler.amazonaws.com');
  acknowledge(role, { IAM5: 'The wildcard stands for the versions of the scheduled functions.' });
  return role;
}

/** Starts `target` every so many minutes. With a `tick` as its input, a start that fails is not retried. */
export function schedule(
  scope: Construct,
  id: string,
  role: Role,
  target: IFunction,
  minutes: number,
  tick?: object,
): Schedule {
  const options = tick && { input: ScheduleTargetInput.fromObject(tick), ...NO_RETRY };
  const made = new Schedule(scope, id, {
    schedule: ScheduleExpression.rate(Duration.minutes(minutes)),
    target: new LambdaInvoke(target, { role, ...options }),
  });
  made.node.addDependency(role);
  return made;
}

/**
 * An alarm's condition: Lambda gave up on three of the last four runs, which also covers crashes and throttling. One run that
 * does not finish is only a large backlog.
 */
export function givenUp(cleanup: IFunction, relayInterval?: Duration): AlarmProps {
  const period = Duration.minutes(4 * every(CLEANUP_MINUTES, relayInterval));
  return above(cleanup.metric('AsyncEventsDropped', { statistic: 'Sum', period }), 2);
}

interface SchedulesProps {
  readonly relayFunction: IFunction;
  readonly cleanupFunction?: IFunction;
  /** Given for a pattern, whose tables come and go between deployments. */
  readonly migration?: Migration;
  readonly workers: number;
  readonly interval: Duration;
}

/** Starts each of a relay's workers at every interval, cleanup, and a pattern's maintenance. */
export class Schedules extends Construct {
  readonly relay: readonly Schedule[];
  readonly cleanup?: Schedule;
  readonly maintenance?: Schedule;

  constructor(scope: Construct, id: string, props: SchedulesProps) {
    super(scope, id);
    const { relayFunction, cleanupFunction, migration, workers, interval } = props;
    const role = schedulerRole(this, 'Role');
    const start = (id: string, target: IFunction, minutes: number, tick?: object): Schedule =>
      schedule(this, id, role, target, every(minutes, interval), tick);

    relayFunction.configureAsyncInvoke(NO_RETRY);
    this.relay = Array.from({ length: workers }, (_, index) =>
      start(`Worker${index + 1}`, relayFunction, 1, { worker: index + 1, workers }),
    );
    this.cleanup = cleanupFunction && start('Cleanup', cleanupFunction, CLEANUP_MINUTES);
    if (!migration) return;
    migration.function.configureAsyncInvoke(NO_RETRY);
    this.maintenance = start('Maintenance', migration.function, MAINTENANCE_MINUTES, { maintain: migration.settings });
    this.maintenance.node.addDependency(migration.resource);
  }
}
