import { Duration } from 'aws-cdk-lib';
import { milliseconds } from '../duration.ts';

/** As the settings spell a duration. Text, such as "forever", stays as it is. */
export const textOf = (value: Duration | string | undefined): string | undefined =>
  typeof value === 'object' ? `${value.toMilliseconds() / 1000}s` : value;

export const durationOf = (text: string | undefined): Duration | undefined =>
  text === undefined ? undefined : Duration.millis(Math.round(milliseconds(text)));
