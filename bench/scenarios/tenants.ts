import { setTimeout as sleep } from 'node:timers/promises';
import type { Contender } from '../contenders/contender.ts';
import { tenants } from '../contenders/tenants.ts';
import type { Bench, Database } from '../harness/bench.ts';
import { type Drained, drainInstalled, recorded } from '../harness/drain.ts';
import { now } from '../harness/ledger.ts';
import { goLive } from '../harness/live.ts';
import { figure, printTable, printTarget } from '../harness/report.ts';
import { elapsedMs } from '../harness/timing.ts';

export const title = 'one Lambda bundle for hundreds of outboxes, against one for a single outbox';

/** A relay's first use of each outbox weighs more on a small backlog. */
const BACKLOGS = [100_000, 1_000_000];
/** An idle relay scans all of its outboxes once in this time, so a shorter one would count too few or too many. */
const IDLE_MS = 120_000;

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
  await sleep(quietMs / 8);
  const before = await look();
  await sleep(quietMs);
  const after = await look();
  const idleRate = ((after.transactions - before.transactions) * 1000) / (after.at - before.at);
  return { connections: Math.max(before.connections, after.connections), idleRate };
}

async function everyday(bench: Bench, contender: Contender, database: Database, duration: number) {
  await using live = await goLive(bench, contender, database);
  // Before the writers start, whose transactions would reach the statistics up to ten seconds late.
  const { idleRate, connections } = await idleLoad(bench, database, bench.scaled(IDLE_MS, 1000));
  await live.stream(sleep(duration), 200, (n) => n);
  const steady = await live.stream(sleep(duration), 200, (n) => n);
  const busy = await idleLoad(bench, database, 0);
  const megabytes = live.peakMegabytes();
  await recorded(database, contender);
  await live.restart();
  await live.single();
  const cold = await live.stream(sleep(duration), 200, (n) => n);
  // The next relay would send unmarked events again, under numbers that its own run uses.
  await recorded(database, contender);
  return { idleRate, steady, cold, connections: Math.max(connections, busy.connections), megabytes };
}

/** The others' latency while a running relay starts on the first tenant's backlog. */
async function besideFlood(bench: Bench, contender: Contender, database: Database, count: number, duration: number) {
  const flood = bench.scaled(1_000_000);
  // Otherwise autovacuum would go through the tables that were drained before.
  await database.sql`vacuum analyze`;
  await using live = await goLive(bench, contender, database);
  const pauseAt = (time: Date | null) =>
    database.sql`update outbox_relay.outboxes set paused_at = ${time} where relation = 'tenant_0.outbox'::regclass`;
  await live.stream(sleep(duration), 200, (n) => n);
  await pauseAt(new Date());
  await live.bulk(flood, (n) => (n % Math.ceil(flood / 10)) * count);
  await pauseAt(null);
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
  const drains: Drained[] = [];
  for (const events of BACKLOGS)
    drains.push(await drainInstalled(bench, contender, database, { events: bench.scaled(events) }));
  const flooded = count > 1 ? await besideFlood(bench, contender, database, count, duration) : undefined;
  const megabytes = Math.max(
    usual.megabytes,
    ...drains.map(({ peakMegabytes }) => peakMegabytes),
    flooded?.megabytes ?? 0,
  );
  return { ...usual, count, migrateMs, added, drains, flooded, megabytes };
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
      'p99 ms after a start': result.cold.p99,
      ...Object.fromEntries(
        result.drains.map(({ events, arrivalRate }) => [`Arriving/s of ${figure(events)}`, arrivalRate]),
      ),
      'Events/call': result.drains[0].events / result.drains[0].calls,
    })),
  );
  printTarget('connections', many.connections, { atMost: 6, unit: '' });
  printTarget('transactions when idle', many.idleRate, { atMost: 20, unit: '/s' });
  printTarget('peak memory', many.megabytes, { atMost: 256, unit: ' MB' });
  printTarget('p50 against a single outbox', many.steady.p50 / one.steady.p50, { atMost: 2, unit: 'x' });
  for (const [index, { events, arrivalRate }] of many.drains.entries()) {
    const share = (100 * arrivalRate) / one.drains[index].arrivalRate;
    printTarget(`a spread backlog of ${figure(events)} against a single outbox`, share, { atLeast: 70, unit: '%' });
  }
  printTarget(`others' p99 with ${figure(many.flooded.flood)} waiting in one`, many.flooded.p99, {
    atMost: 250,
    unit: ' ms',
  });
}
