import {
  type Alarm,
  type AlarmProps,
  ComparisonOperator,
  type Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import type { MetricName } from '../../metrics.ts';
import { isPattern } from '../../table/pattern.ts';
import { above, alarmsOf } from '../alarms.ts';
import { givenUp } from '../schedules.ts';
import { paceOf } from './pace.ts';
import type { DeploymentSettings } from './settings.ts';

export interface OutboxAlarms {
  readonly stale: Alarm;
  readonly silent: Alarm;
  readonly lag: Alarm;
  readonly errors: Alarm;
  readonly parked: Alarm;
  /** Absent when rows are kept for ever. */
  readonly cleanup?: Alarm;
  /** Present with a pattern. */
  readonly unserved?: Alarm;
  /** These three exist with `capture`. */
  readonly retainedWal?: Alarm;
  readonly slotLost?: Alarm;
  readonly captureLag?: Alarm;
}

export interface Watched extends Construct {
  readonly cleanupFunction?: IFunction;
  metric(name: MetricName): Metric;
}

/** `flags` are those by which the command finds this outbox. */
export function createAlarms(
  relay: Watched,
  settings: DeploymentSettings,
  flags: string,
  topic?: ITopic,
): OutboxAlarms {
  const { interval, staleSeconds, lagSeconds, captureSeconds } = paceOf(settings);
  const { parkedEvents, retainedWalBytes } = settings.alarmThresholds;
  const create = alarmsOf(relay, topic);
  const alarm = (id: string, condition: AlarmProps, meaning: string, command = 'status'): Alarm =>
    create(id, condition, meaning, `run: outbox-relay ${command} ${flags}`);
  // A gauge that stops arriving keeps its alarm's state: silence must not read as recovery.
  const gauge = (name: MetricName, threshold = 0): AlarmProps => ({
    ...above(relay.metric(name), threshold),
    datapointsToAlarm: 1,
    evaluationPeriods: 2,
    treatMissingData: TreatMissingData.IGNORE,
  });
  const sustained = (name: MetricName, threshold = 0): AlarmProps => ({
    ...above(relay.metric(name), threshold),
    datapointsToAlarm: 3,
    evaluationPeriods: 5,
  });
  const silence = {
    metric: relay.metric('PendingCount').with({ statistic: 'SampleCount' }),
    comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
    threshold: 1,
    evaluationPeriods: 3,
    treatMissingData: TreatMissingData.BREACHING,
  };
  // A new tenant's table is unserved for a while, until it is migrated or adopted.
  const longUnserved = { ...gauge('UnservedTables'), datapointsToAlarm: 10, evaluationPeriods: 10 };

  const parked = 'An event cannot be sent, and holds back the later ones of its aggregate.';
  const cleanup = 'Cleanup keeps failing or has fallen behind, so the table is growing.';
  const unserved =
    'A table matches the pattern, but is not migrated or cannot be read, so its events are not published.';
  const wal = `The replication slot retains over ${Math.round(retainedWalBytes / 2 ** 20)} MiB of WAL, which can fill the database's disk.`;
  const slotLost = 'The replication slot is gone, so new events are not being captured.';
  const captureLag = 'Capture has fallen behind the WAL, so new events are not reaching the outbox.';
  return {
    stale: alarm('StaleAlarm', gauge('StaleCount'), `Events have waited over ${staleSeconds} s to be published.`),
    silent: alarm(
      'SilentAlarm',
      silence,
      'The relay reports nothing: it is not running, or cannot reach the database.',
    ),
    lag: alarm('LagAlarm', sustained('RelayLag', lagSeconds), `Events keep going out more than ${lagSeconds} s late.`),
    errors: alarm('ErrorsAlarm', sustained('PublishErrors'), 'Calls to the destination or the database keep failing.'),
    parked: alarm('ParkedAlarm', gauge('ParkedCount', parkedEvents), parked, 'list --parked'),
    ...(relay.cleanupFunction && {
      cleanup: alarm('CleanupAlarm', givenUp(relay.cleanupFunction, interval), cleanup, 'doctor'),
    }),
    ...(isPattern(settings.table) && { unserved: alarm('UnservedAlarm', longUnserved, unserved) }),
    ...(settings.capture && {
      retainedWal: alarm('WalAlarm', gauge('RetainedWalBytes', retainedWalBytes), wal),
      slotLost: alarm('SlotAlarm', gauge('SlotLost'), slotLost, 'doctor'),
      captureLag: alarm('CaptureAlarm', gauge('CaptureLag', captureSeconds), captureLag),
    }),
  };
}
