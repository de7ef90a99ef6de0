import { setTimeout as sleep } from 'node:timers/promises';
import type { Contender } from '../contenders/contender.ts';
import type { Bench, Database } from './bench.ts';
import { startBus } from './bus.ts';
import { measureEach } from './each.ts';
import { now, orderOf, verify } from './ledger.ts';
import { startRelay } from './relay.ts';
import { aggregatesOf, payloadOf, randomNumbers } from './rows.ts';
import { percentile } from './statistics.ts';

const EVENTS_PER_SECOND = 200;
const WRITERS = 8;
/** Writers repeat their pattern of aggregates and pauses after this many events. */
const PATTERN = 4000;

export const LATENCY =
  `Writers commit one event at a time, ${EVENTS_PER_SECOND} a second at random moments. ` +
  'Latency runs from the answer to the commit until the event reaches the bus.';

export interface Latency {
  events: number;
  /** Events a second that the writers reached. */
  rate: number;
  p50: number;
  p99: number;
  worst: number;
  reordered: number;
}

/** A relay at work, and a service that writes to its table. */
export interface Live extends AsyncDisposable {
  /** Commits one event, and returns its latency. */
  single(): Promise<number>;
  /** Commits events until `end` settles. */
  stream(end: Promise<unknown>, eventsPerSecond?: number): Promise<Latency>;
}

/** Starts a contender on a database where it is installed, and waits until it has relayed a first event. */
export async function goLive(bench: Bench, contender: Contender, { sql, url }: Database): Promise<Live> {
  const aggregates = aggregatesOf({ events: PATTERN });
  const pauses = randomNumbers('pauses', PATTERN).map((random) => -Math.log(1 - random) * 1000);
  const payload = payloadOf();
  const commits: number[] = [];
  let written = 0;
  // An aggregate always has the same writer, so its events commit in the order of their numbers.
  const writers = Array.from({ length: WRITERS }, () => Promise.resolve());

  function write(): void {
    const n = written++;
    const aggregate = aggregates[n % PATTERN];
    writers[aggregate % WRITERS] = writers[aggregate % WRITERS].then(async () => {
      await sql.unsafe(contender.insert, [[n], [aggregate], payload], { prepare: true });
      commits[n] = now();
    });
  }

  const bus = await startBus();
  const relay = await startRelay(bench, contender, url, bus);

  async function latenciesFrom(first: number) {
    await Promise.all(writers);
    await relay.during(bus.arrived(written));
    const traffic = await bus.traffic(written);
    verify(traffic, contender.kind === 'product');
    const latencies = commits.slice(first).map((at, index) => traffic.arrivals.get(first + index) - at);
    return { latencies, reordered: traffic.reordered };
  }

  const live: Live = {
    async single() {
      write();
      return (await latenciesFrom(written - 1)).latencies[0];
    },
    async stream(end, eventsPerSecond = EVENTS_PER_SECOND) {
      const [first, start] = [written, now()];
      let ended = false;
      Promise.allSettled([end]).then(() => (ended = true));
      for (let due = start; !ended; due += pauses[written % PATTERN] / eventsPerSecond) {
        if (due > now()) await sleep(due - now());
        write();
      }
      await Promise.all([end, ...writers]);
      const rate = ((written - first) * 1000) / (now() - start);
      const { latencies, reordered } = await latenciesFrom(first);
      const [p50, p99, worst] = [50, 99, 100].map((percent) => percentile(latencies, percent));
      return { events: latencies.length, rate, p50, p99, worst, reordered };
    },
    async [Symbol.asyncDispose]() {
      await relay[Symbol.asyncDispose]();
      await bus[Symbol.asyncDispose]();
    },
  };
  await live.single().catch(async (error) => {
    await live[Symbol.asyncDispose]();
    throw error;
  });
  return live;
}

/** Measures each contender that `--only` leaves in, after a fifth as long of warming up. */
export function latencyOfEach(
  bench: Bench,
  contenders: Contender[],
  eventsPerSecond?: number,
): Promise<Map<Contender, Latency>> {
  const duration = bench.scaled(10_000, 500);
  return measureEach(bench, contenders, async (contender) => {
    await using database = await bench.database();
    await contender.install(database);
    await using live = await goLive(bench, contender, database);
    await live.stream(sleep(duration / 5), eventsPerSecond);
    return await live.stream(sleep(duration), eventsPerSecond);
  });
}

/** The columns that every table of latencies has. */
export function latencyColumns({ events, rate, p50, p99, worst, reordered }: Latency) {
  const order = orderOf(reordered);
  return { Events: events, 'Written/s': rate, 'p50 ms': p50, 'p99 ms': p99, 'Worst ms': worst, Order: order };
}
