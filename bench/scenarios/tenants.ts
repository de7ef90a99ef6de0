import { setTimeout as sleep } from 'node:timers/promises';
import type { Contender } from '../contenders/contender.ts';
import { tenants } from '../contenders/tenants.ts';
import type { Bench, Database } from '../harness/bench.ts';
import { drainInstalled, recorded } from '../harness/drain.ts';
import { now } from '../harness/ledger.ts';
import { goLive } from '../harness/live.ts';
import { figure, printTable, printTarget } from '../harness/report.ts';
import { elapsedMs } from '../harness/timing.ts';

export const title = 'one Lambda bundle for hundreds of outboxes, against one for a single outbox';

async function catalogue({ sql }: Database): Promise<Record<string, number>> {
  const [counts] = await sql`
    select (select count(*)::int from pg_class) as relations, (select count(*)::int from pg_proc) as functions,
           (select count(*)::int from pg_trigger) as triggers`;
  return counts;
}

/** The relay's connections and transactions, asked from another database so that the question does not count. */
async function idleLoad(bench: Bench, { name }: Database, quietMs: number) {
  await using observer = await bench.database();
  const look = async () => {
    const [row] = await observer.sql`
      select (xact_commit + xact_rollback)::int as transactions,
             (select count(*)::int from pg_stat_activity
              where datname = ${name} and backend_type = 'client backend' and application_name <> 'bench') as connections
      from pg_stat_database where datname = ${name}`;
    return { ...row, at: now() };
  };
  await sleep(quietMs);
  const before = await look();
  await sleep(quietMs);
  const after = await look();
  const idleRate = ((after.transactions - before.transactions) * 1000) / (after.at - before.at);
  return { connections: Math.max(before.connections, after.connections), idleRate };
}

async function everyday(bench: Bench, contender: Contender, database: Database, duration: number) {
  await using live = await goLive(bench, contender, database);
  // Before the writers start, whose transactions would reach the statistics up to ten seconds late.
  const { idleRate, connections } = await idleLoad(bench, database, duration);
  await live.stream(sleep(duration), 200, (n) => n);
  const steady = await live.stream(sleep(duration), 200, (n) => n);
  const busy = await idleLoad(bench, database, 0);
  // The next relay would send unmarked events again, under numbers that its own run uses.
  await recorded(database, contender);
  return { idleRate, steady, connections: Math.max(connections, busy.connections), megabytes: live.peakMegabytes() };
}

/** The others' latency over a relay's first seconds, when it has yet to use any of their outboxes. */
async function besideFlood(bench: Bench, contender: Contender, database: Database, count: number, duration: number) {
  const flood = bench.scaled(1_000_000);
  await using live = await goLive(bench, contender, database);
  await live.restart(() => live.bulk(flood, (n) => (n % Math.ceil(flood / 10)) * count));
  await live.started();
  const { p99 } = await live.stream(sleep(duration), 200, (n) => n * count + 1 + (n % (count - 1)));
  return { flood, p99, megabytes: live.peakMegabytes() };
}

async function measure(bench: Bench, count: number) {
  const contender = tenants(count);
  const duration = bench.scaled(5000, 1000);
  await using database = await bench.database();
  await contender.createTables(database);
  const before = await catalogue(database);
  const migrateMs = await elapsedMs(() => contender.install(database));
  const added = Object.entries(await catalogue(database)).map(
    ([kind, total]) => `${figure(total - before[kind])} ${kind}`,
  );
  const usual = await everyday(bench, contender, database, duration);
  const drained = await drainInstalled(bench, contender, database, { events: bench.scaled(100_000) });
  const flooded = count > 1 ? await besideFlood(bench, contender, database, count, duration) : undefined;
  const megabytes = Math.max(usual.megabytes, drained.peakMegabytes, flooded?.megabytes ?? 0);
  return { ...usual, count, migrateMs, added, drained, flooded, megabytes };
}

export async function run(bench: Bench): Promise<void> {
  console.log('Each outbox has a schema of its own. Latency is at 200 events a second, spread over all of them.\n');
  const one = await measure(bench, 1);
  const many = await measure(bench, bench.scaled(500, 3));
  printTable(
    [one, many].map((result) => ({
      Outboxes: result.count,
      'migrate s': result.migrateMs / 1000,
      'Catalogue objects added': result.added.join(', '),
      Connections: result.connections,
      'Idle tx/s': result.idleRate,
      'Peak MB': result.megabytes,
      'p50 ms': result.steady.p50,
      'p99 ms': result.steady.p99,
      'Arriving/s': result.drained.arrivalRate,
      'Events/call': result.drained.events / result.drained.calls,
    })),
  );
  printTarget('connections', many.connections, { atMost: 6, unit: '' });
  printTarget('transactions when idle', many.idleRate, { atMost: 20, unit: '/s' });
  printTarget('peak memory', many.megabytes, { atMost: 256, unit: ' MB' });
  printTarget('p50 against a single outbox', many.steady.p50 / one.steady.p50, { atMost: 2, unit: 'x' });
  const drainShare = (100 * many.drained.arrivalRate) / one.drained.arrivalRate;
  printTarget("a spread backlog's drain against a single outbox", drainShare, { atLeast: 70, unit: '%' });
  printTarget(`others' p99 with ${figure(many.flooded.flood)} waiting in one`, many.flooded.p99, {
    atMost: 250,
    unit: ' ms',
  });
}
