import { Duration } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Schedule, ScheduleExpression, ScheduleTargetInput } from 'aws-cdk-lib/aws-scheduler';
import { LambdaInvoke } from 'aws-cdk-lib/aws-scheduler-targets';
import { Construct } from 'constructs';
import { scheduleDaily, schedulerRole } from '../cleanup.ts';

interface SchedulesProps {
  readonly relayFunction: IFunction;
  readonly cleanupFunction?: IFunction;
  readonly workers: number;
  readonly interval: Duration;
}

/** Starts each of the relay's workers at every interval, and cleanup once a day. */
export class Schedules extends Construct {
  readonly relay: readonly Schedule[];
  readonly cleanup?: Schedule;

  constructor(scope: Construct, id: string, { relayFunction, cleanupFunction, workers, interval }: SchedulesProps) {
    super(scope, id);
    const role = schedulerRole(this, 'Role');

    // A tick that is missed is replaced by the next. Retries would only arrive in a heap after an outage.
    const noRetry = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };
    relayFunction.configureAsyncInvoke(noRetry);
    this.relay = Array.from({ length: workers }, (_, index) => {
      const input = ScheduleTargetInput.fromObject({ worker: index + 1 });
      return new Schedule(this, `Worker${index + 1}`, {
        schedule: ScheduleExpression.rate(interval),
        target: new LambdaInvoke(relayFunction, { role, input, ...noRetry }),
      });
    });
    for (const schedule of this.relay) schedule.node.addDependency(role);
    this.cleanup = cleanupFunction && scheduleDaily(this, 'Cleanup', cleanupFunction, role);
  }
}
