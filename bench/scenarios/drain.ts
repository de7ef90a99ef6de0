import { writeFileSync } from 'node:fs';
import { lambda } from '../contenders/lambda.ts';
import { library } from '../contenders/library.ts';
import { leaseThousand } from '../contenders/loops.ts';
import { peers } from '../contenders/peers.ts';
import { command } from '../contenders/product.ts';
import type { Bench } from '../harness/bench.ts';
import { ROUND_TRIP_MS } from '../harness/bus.ts';
import { drainChart } from '../harness/chart.ts';
import { CLOCK, drainColumns, drainEach } from '../harness/drain.ts';
import { printTable, printTarget } from '../harness/report.ts';

export const title = 'a backlog, beside every peer';

export async function run(bench: Bench): Promise<void> {
  const setting = `Payloads of 420 B, ten events an aggregate, and a loopback bus with a ${ROUND_TRIP_MS} ms round trip.`;
  console.log(
    `${setting} Slow peers get a smaller backlog.\n${CLOCK}\nArriving/s stops it at the last arrival. The µs are CPU time an event.\n`,
  );
  const results = await drainEach(bench, [command, lambda, library, ...peers], { events: bench.scaled(100_000) });
  printTable(results.map((result) => ({ Relay: result.contender.name, ...drainColumns(result) })));

  const rivals = [
    {
      matches: ({ kind, ordered }) => kind !== 'product' && ordered,
      as: 'the fastest peer set to keep order',
      atLeast: 20,
    },
    {
      matches: ({ kind, ordered }) => kind === 'library' && !ordered,
      as: 'the fastest library that keeps none',
      atLeast: 2,
    },
    { matches: (contender) => contender === leaseThousand, as: 'the loop that leases 1,000', atLeast: 1 },
  ];
  const fastestFirst = results.toSorted((a, b) => b.rate - a.rate);
  for (const ours of results.filter(({ contender }) => contender.kind === 'product')) {
    for (const { matches, as, atLeast } of rivals) {
      const rival = fastestFirst.find(({ contender }) => matches(contender));
      printTarget(`${ours.contender.name} against ${as}`, ours.rate / rival?.rate, { atLeast, unit: 'x' });
    }
  }
  if (bench.options.chart) writeFileSync(bench.options.chart, drainChart(results, setting));
}
