import { now } from './ledger.ts';
import { median } from './statistics.ts';

export async function elapsedMs(work: () => Promise<unknown>): Promise<number> {
  const start = now();
  await work();
  return now() - start;
}

export async function medianMs(runs: number, work: () => Promise<unknown>): Promise<number> {
  const times = [];
  while (times.length < runs) times.push(await elapsedMs(work));
  return median(times);
}
