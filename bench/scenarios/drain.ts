import { writeFileSync } from 'node:fs';
import { lambda } from '../contenders/lambda.ts';
import { library } from '../contenders/library.ts';
import { onProductSender } from '../contenders/peer.ts';
import { peers } from '../contenders/peers.ts';
import { pgq } from '../contenders/pgq.ts';
import { command, previous } from '../contenders/product.ts';
import type { Bench } from '../harness/bench.ts';
import { ROUND_TRIP_MS } from '../harness/bus.ts';
import { drainChart } from '../harness/chart.ts';
import { againstPrevious, CLOCK, drainColumns, drainEach, fastestPeer, printLead } from '../harness/drain.ts';
import { figure, printTable, printTarget } from '../harness/report.ts';
import { median } from '../harness/statistics.ts';

export const title = 'a backlog, beside every peer';

const ROUNDS = 5;

export async function run(bench: Bench): Promise<void> {
  const setting = `Payloads of 420 B, ten events an aggregate, and a loopback bus with a ${ROUND_TRIP_MS} ms round trip.`;
  console.log(
    `${setting} Slow peers get a smaller backlog.\n${CLOCK}\nArriving/s stops it at the last arrival.`,
    'The µs are CPU time an event. WAL is bytes an event, to write it and to relay it, between checkpoints.\n',
  );
  const conditions = { events: bench.scaled(100_000) };
  const results = await drainEach(bench, [command, lambda, library, previous, ...peers, pgq], conditions);
  const fastest = fastestPeer(results);
  const borrowed = fastest ? await drainEach(bench, [onProductSender(fastest.contender)], conditions) : [];
  printTable([...results, ...borrowed].map((result) => ({ Relay: result.contender.name, ...drainColumns(result) })));

  printLead(results);
  // The two are closer than one run can tell, so they meet again.
  const ratios = [againstPrevious(results)];
  while (ratios.length < ROUNDS) ratios.push(againstPrevious(await drainEach(bench, [command, previous], conditions)));
  printTarget(`the command against that of 0.2.0, median of ${ratios.map(figure).join(', ')}`, median(ratios), {
    atLeast: 1,
    unit: 'x',
  });
  const bundle = results.find(({ contender }) => contender === lambda);
  printTarget('peak memory of the Lambda bundle', bundle?.peakMegabytes, { atMost: 256, unit: ' MB' });
  const charted = [...results, ...borrowed].filter(({ contender }) => contender !== pgq);
  if (bench.options.chart) writeFileSync(bench.options.chart, drainChart(charted, setting));
}
