import { lambda } from '../contenders/lambda.ts';
import { fastPeers } from '../contenders/peers.ts';
import { command, previous } from '../contenders/product.ts';
import type { Bench } from '../harness/bench.ts';
import { againstPrevious, drainColumns, drainEach, printLead } from '../harness/drain.ts';
import { printTable, printTarget } from '../harness/report.ts';

export const title = 'a backlog in which each event had a transaction of its own';

export async function run(bench: Bench): Promise<void> {
  const conditions = { events: bench.scaled(100_000), perTransaction: 1 };
  const results = await drainEach(bench, [command, lambda, previous, ...fastPeers], conditions);
  printTable(results.map((result) => ({ Relay: result.contender.name, ...drainColumns(result) })));
  printLead(results);
  printTarget('the command against that of 0.2.0', againstPrevious(results), { atLeast: 1, unit: 'x' });
}
