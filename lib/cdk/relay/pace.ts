import { Duration } from 'aws-cdk-lib';
import { CAPTURE_LAG_LIMIT_SECONDS } from '../../capture/status.ts';
import { milliseconds } from '../../duration.ts';
import { leastRunSeconds } from '../../lambda/settings.ts';
import type { DeploymentSettings } from './settings.ts';

/** A schedule fires anywhere within its minute. */
const JITTER_SECONDS = 60;
/** Time for a successor to start, and for the relay to finish what is in flight. */
const HAND_OVER_SECONDS = 60;
const LAMBDA_LIMIT_SECONDS = 900;

/** How often the relay is started, and every limit that follows from that. */
export interface Pace {
  readonly interval: Duration;
  readonly timeout: Duration;
  readonly staleSeconds: number;
  readonly lagSeconds: number;
  readonly captureSeconds: number;
}

export function paceOf({ table, drainEvery, alarmThresholds }: DeploymentSettings): Pace {
  const intervalSeconds = milliseconds(drainEvery ?? '1m') / 1000;
  const longestGap = intervalSeconds + JITTER_SECONDS;
  // The longest that no relay runs when all is well.
  const idleSeconds = drainEvery ? longestGap : 0;
  const runSeconds = leastRunSeconds({ table, drain: drainEvery !== undefined }) + longestGap;
  return {
    interval: Duration.minutes(intervalSeconds / 60),
    timeout: Duration.seconds(Math.min(runSeconds + HAND_OVER_SECONDS, LAMBDA_LIMIT_SECONDS)),
    staleSeconds: alarmThresholds.staleSeconds + idleSeconds,
    lagSeconds: alarmThresholds.lagSeconds + idleSeconds,
    captureSeconds: CAPTURE_LAG_LIMIT_SECONDS + idleSeconds,
  };
}
