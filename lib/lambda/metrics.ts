import { Metrics } from '@aws-lambda-powertools/metrics';
import { METRIC_DIMENSION, METRIC_NAMESPACE, METRICS, type MetricName } from '../metrics.ts';
import { type GaugeOptions, pauseAfter, readGauges } from '../monitoring/gauges.ts';
import type { Sql } from '../postgres/connect.ts';
import { sleep } from '../waiting.ts';
import { withDatabase } from './database.ts';
import type { DatabaseSettings } from './settings.ts';

const EVERY_MS = 20_000;

interface HealthOptions extends GaugeOptions {
  readonly name: string;
}

type MetricValues = { readonly [Name in MetricName]?: number | readonly number[] };

/** Writes one record to standard output, from which CloudWatch takes the metrics. It needs no network. */
export function emitMetrics(outbox: string, values: MetricValues): void {
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE });
  metrics.clearDefaultDimensions();
  metrics.setDefaultDimensions({ [METRIC_DIMENSION]: outbox });
  for (const name of Object.keys(values) as MetricName[]) {
    for (const value of [values[name] ?? []].flat()) metrics.addMetric(name, METRICS[name].unit, value);
  }
  metrics.publishStoredMetrics();
}

/** Reports the backlog at least once, however soon `signal` aborts, on a connection that no claim waits for. */
export async function keepReportingHealth(
  options: HealthOptions & DatabaseSettings,
  signal: AbortSignal,
): Promise<void> {
  const readings = async (sql: Sql): Promise<void> => {
    do {
      const started = performance.now();
      await reportHealth(sql, options);
      await sleep(Math.max(EVERY_MS, pauseAfter(performance.now() - started)), signal);
    } while (!signal.aborted);
  };
  do {
    // The relay reports a login that fails.
    await withDatabase(options, { connections: 1 }, readings).catch(() => sleep(EVERY_MS, signal));
  } while (!signal.aborted);
}

export async function reportHealth(sql: Sql, options: HealthOptions): Promise<void> {
  const gauges = await readGauges(sql, options);
  if (Object.keys(gauges).length > 0) emitMetrics(options.name, gauges);
}
