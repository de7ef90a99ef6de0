import { Duration } from 'aws-cdk-lib';
import { milliseconds } from '../../duration.ts';
import { leastRunSeconds } from '../../lambda/settings.ts';
import { STALE_SECONDS } from '../../operations/status/health.ts';
import type { DeploymentSettings } from './settings.ts';

const LAG_SECONDS = 30;
/** A schedule fires anywhere within its minute. */
const JITTER_SECONDS = 60;
/** Time for a successor to start, and for the relay to finish what is in flight. */
const HAND_OVER_SECONDS = 60;
const LAMBDA_LIMIT_SECONDS = 900;

/** How often the relay is started, and every limit that follows from that. */
export interface Pace {
  readonly interval: Duration;
  readonly timeout: Duration;
  /** The longest that no relay runs when all is well. */
  readonly idleSeconds: number;
  readonly staleSeconds: number;
  readonly lagSeconds: number;
}

export function paceOf({ table, drainEvery, alarmThresholds }: DeploymentSettings): Pace {
  const { staleSeconds = STALE_SECONDS, lagSeconds = LAG_SECONDS } = alarmThresholds ?? {};
  const intervalSeconds = milliseconds(drainEvery ?? '1m') / 1000;
  const longestGap = intervalSeconds + JITTER_SECONDS;
  const idleSeconds = drainEvery ? longestGap : 0;
  const runSeconds = leastRunSeconds({ table, drain: drainEvery !== undefined }) + longestGap;
  return {
    interval: Duration.minutes(intervalSeconds / 60),
    timeout: Duration.seconds(Math.min(runSeconds + HAND_OVER_SECONDS, LAMBDA_LIMIT_SECONDS)),
    idleSeconds,
    staleSeconds: staleSeconds + idleSeconds,
    lagSeconds: lagSeconds + idleSeconds,
  };
}
