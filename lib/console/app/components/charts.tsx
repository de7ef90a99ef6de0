import { useEffect, useRef } from 'preact/hooks';
import UPlot from 'uplot';
import type { OutboxSummary } from '../../../operations/status/overview.ts';
import { age, number, rate } from '../../../operations/wording.ts';
import { clock, compact } from '../format.ts';

const WINDOW_SECONDS = 900;
/** A longer silence, as of a hidden tab or an outage, is drawn as a gap. */
const GAP_SECONDS = 20;

export interface Sample {
  readonly seconds: number;
  /** One for each chart; none in a gap. */
  readonly values: readonly number[];
}

const histories = new Map<string, readonly Sample[]>();

/** Adds a sample to what this tab has seen under `key`, unless it has it, and returns the last quarter of an hour. */
export function record(key: string, at: number, values: readonly number[]): readonly Sample[] {
  const seconds = at / 1000;
  const samples = (histories.get(key) ?? []).filter((sample) => sample.seconds > seconds - WINDOW_SECONDS);
  const [before, last] = [samples.at(-2), samples.at(-1)];
  if (last && seconds <= last.seconds) return samples;
  // Polls of a slow database are far apart, and that is no gap.
  const usual = before && last ? last.seconds - before.seconds : Number.POSITIVE_INFINITY;
  if (last && seconds - last.seconds > Math.max(GAP_SECONDS, 3 * usual))
    samples.push({ seconds: last.seconds + 1, values: [] });
  samples.push({ seconds, values });
  histories.set(key, samples);
  return samples;
}

const HEIGHT = 132;
/** The time axis spans at least this, so that the first samples do not stretch across it. */
const MIN_SPAN_SECONDS = 60;
/** Seconds that read as round ages. None is over three times the one before, so that an axis always has ticks. */
const AGE_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200].concat(
  [1, 2, 5, 10, 30, 90, 200, 500, 1000, 3000, 9000].map((days) => days * 86_400),
);
const FONT = '11px Inter, system-ui, sans-serif';

interface Series {
  readonly title: string;
  readonly hint: string;
  format(value: number): string;
  /** A short form, for the axis. */
  tick(value: number): string;
  /** The distances that ticks may have. */
  readonly steps?: number[];
  /** The least top of the axis, which keeps a small wobble small. */
  readonly floor: number;
}

const SERIES: readonly Series[] = [
  { title: 'Backlog', hint: 'Events due and not yet published', format: number, tick: compact, floor: 10 },
  { title: 'Throughput', hint: 'Events published each second', format: rate, tick: compact, floor: 10 },
  { title: 'Oldest pending', hint: 'How long it has waited', format: age, tick: age, steps: AGE_STEPS, floor: 4 },
];

/** One value for each series. */
export const chartValues = (
  figures: Pick<Extract<OutboxSummary, { counted: true }>, 'pending' | 'eventsPerSecond' | 'oldestPendingSeconds'>,
) => [figures.pending, figures.eventsPerSecond, figures.oldestPendingSeconds];

const timeRange = (first = 0, last = 0): [number, number] => [Math.min(first, last - MIN_SPAN_SECONDS), last];

/** Measured, because the font is whichever the reader's machine has. */
function axisWidth(labels: readonly string[]): number {
  const context = new OffscreenCanvas(1, 1).getContext('2d') as OffscreenCanvasRenderingContext2D;
  context.font = FONT;
  return Math.ceil(Math.max(56, ...labels.map((label) => context.measureText(label).width))) + 8;
}

function options(
  frame: HTMLElement,
  { tick, steps, floor }: Series,
  onHover: (index?: number | null) => void,
): UPlot.Options {
  // A canvas knows no CSS variables, so the frame carries the colours.
  const colour = (property: 'color' | 'caretColor' | 'outlineColor' | 'columnRuleColor') => () =>
    getComputedStyle(frame)[property];
  const axis = { stroke: colour('caretColor'), font: FONT, ticks: { show: false } };
  return {
    width: frame.clientWidth,
    height: HEIGHT,
    padding: [8, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { size: 7 } },
    scales: {
      x: { range: ({ data: [times] }) => timeRange(times[0], times[times.length - 1]) },
      y: { range: (_, _min, max) => [0, Math.max(floor, (max ?? 0) * 1.15)] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 80,
        grid: { show: false },
        values: (_, ticks) => ticks.map((at) => clock(at * 1000)),
      },
      {
        ...axis,
        size: (_, labels) => axisWidth(labels ?? []),
        space: 28,
        ...(steps && { incrs: steps }),
        grid: { stroke: colour('outlineColor'), width: 1 },
        values: (_, ticks) => ticks.map((value) => tick(value)),
      },
    ],
    series: [
      {},
      {
        stroke: colour('color'),
        fill: colour('columnRuleColor'),
        width: 2,
        points: { show: true, size: 6, fill: colour('color'), filter: ({ data: [times] }) => [times.length - 1] },
      },
    ],
    hooks: { setCursor: [({ cursor }) => onHover(cursor.idx)] },
  };
}

interface Props {
  readonly samples: readonly Sample[];
  /** Goes before the latest figures. */
  readonly prefix?: string;
}

function Chart({ series, index, samples, prefix }: Props & { series: Series; index: number }) {
  const latest = samples.at(-1)?.values[index];
  const frame = useRef<HTMLDivElement>(null);
  const hint = useRef<HTMLSpanElement>(null);
  const plot = useRef<UPlot | undefined>(undefined);
  useEffect(() => {
    const element = frame.current as HTMLElement;
    const onHover = (point?: number | null): void => {
      const [at, value] = (plot.current?.data ?? []).map((column) => column[point ?? -1]);
      if (hint.current)
        hint.current.textContent = at && value != null ? `${series.format(value)} at ${clock(at * 1000)}` : series.hint;
    };
    const chart = new UPlot(options(element, series, onHover), [[], []], element);
    plot.current = chart;
    const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    const listening = new AbortController();
    const redraw = () => chart.redraw();
    addEventListener('theme', redraw, listening);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw, listening);
    onHover();
    return () => {
      listening.abort();
      observer.disconnect();
      chart.destroy();
    };
  }, [series]);
  useEffect(() => {
    plot.current?.setData([samples.map(({ seconds }) => seconds), samples.map(({ values }) => values[index] ?? null)]);
  }, [samples, index]);

  return (
    <figure class="card chart">
      <figcaption>
        <h2>{series.title}</h2>
        <strong>{latest === undefined ? '?' : [prefix, series.format(latest)]}</strong>
        <span ref={hint} />
      </figcaption>
      <div ref={frame} class="plot" aria-hidden="true" />
    </figure>
  );
}

export const Charts = (props: Props) => (
  <div class="charts">
    {SERIES.map((series, index) => (
      <Chart key={series.title} series={series} index={index} {...props} />
    ))}
  </div>
);
