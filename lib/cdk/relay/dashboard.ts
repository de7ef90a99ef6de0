import { Duration, Stack } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import type { OutboxAlarms, Watched } from './alarms.ts';
import type { Pace } from './pace.ts';

const ID = 'OutboxDashboard';
const FULL_WIDTH = 24;

interface Shown extends Watched {
  readonly outboxName: string;
  readonly alarms: OutboxAlarms;
  readonly logGroup: ILogGroup;
}

/** One for each stack: the state of every alarm, then a section for each outbox. */
export class OutboxDashboard extends cloudwatch.Dashboard {
  /** The first widget reads this at synthesis, when every outbox has added its own. */
  private readonly alarms: cloudwatch.IAlarm[] = [];

  static of(scope: Construct): OutboxDashboard {
    const stack = Stack.of(scope);
    return (stack.node.tryFindChild(ID) as OutboxDashboard | undefined) ?? new OutboxDashboard(stack);
  }

  private constructor(stack: Stack) {
    super(stack, ID, { defaultInterval: Duration.hours(3) });
    const sortBy = cloudwatch.AlarmStatusWidgetSortBy.STATE_UPDATED_TIMESTAMP;
    this.addWidgets(
      new cloudwatch.AlarmStatusWidget({ title: 'Alarms', alarms: this.alarms, width: FULL_WIDTH, sortBy }),
    );
  }

  addOutbox(relay: Shown, pace: Pace): this {
    const { outboxName: name, alarms, logGroup } = relay;
    const metric = relay.metric.bind(relay);
    const graph = (title: string, left: cloudwatch.IMetric[], line?: number): cloudwatch.GraphWidget =>
      new cloudwatch.GraphWidget({
        title,
        left,
        width: FULL_WIDTH / 3,
        leftYAxis: { min: 0 },
        leftAnnotations: line === undefined ? [] : [{ value: line, label: 'alarm', color: cloudwatch.Color.RED }],
      });
    const lags = ['p50', 'p99', 'Maximum'].map((statistic) => metric('RelayLag').with({ statistic, label: statistic }));

    this.alarms.push(...Object.values(alarms));
    this.addWidgets(new cloudwatch.TextWidget({ markdown: `## \`${name}\``, width: FULL_WIDTH, height: 1 }));
    this.addWidgets(
      graph('Stale events', [metric('StaleCount')], 0),
      graph('Age of the oldest pending event', [metric('OldestPendingAge')], pace.staleSeconds),
      graph('Lag', lags, pace.lagSeconds),
      graph('Throughput and backlog', [metric('Published'), metric('PendingCount')]),
      graph('Errors', [metric('PublishErrors')], 0),
      new cloudwatch.AlarmWidget({ title: 'Parked events', alarm: alarms.parked, width: FULL_WIDTH / 3 }),
      ...Object.entries({ 'Retained WAL': alarms.retainedWal, 'Capture lag': alarms.captureLag }).flatMap(
        ([title, alarm]) => (alarm ? [new cloudwatch.AlarmWidget({ title, alarm, width: FULL_WIDTH / 2 })] : []),
      ),
    );
    this.addWidgets(
      new cloudwatch.LogQueryWidget({
        title: 'Recent warnings and errors',
        logGroupNames: [logGroup.logGroupName],
        queryLines: [
          'fields @timestamp, level, message, table, code, reason',
          "filter level in ['WARN', 'ERROR']",
          'sort @timestamp desc',
          'limit 20',
        ],
        width: FULL_WIDTH,
      }),
    );
    return this;
  }
}
