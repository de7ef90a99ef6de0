import { setTimeout as sleep } from 'node:timers/promises';
import { type Contender, insertEvents, promisesOrder } from '../contenders/contender.ts';
import { command, previous } from '../contenders/product.ts';
import type { Bench, Database } from './bench.ts';
import { type BusOptions, startBus, type Traffic } from './bus.ts';
import { measureEach } from './each.ts';
import { limitCpu, slowLink } from './handicaps.ts';
import { now, orderOf, verify } from './ledger.ts';
import { cpuMs, peakMegabytes, privateMegabytes } from './processes.ts';
import { startRelay } from './relay.ts';
import { printTarget } from './report.ts';
import { aggregatesOf, payloadOf, type Shape } from './rows.ts';
import { sum } from './statistics.ts';

export interface Conditions extends Shape, BusOptions {
  /** Added to every round trip to the database. */
  databaseDelayMs?: number;
  /** The part of the time for which the relay may run. */
  cpuShare?: number;
}

export interface Drained extends Omit<Traffic, 'arrivals'> {
  contender: Contender;
  events: number;
  seconds: number;
  /** Events a second. */
  rate: number;
  /**
   * The same with the clock stopped at the last arrival. Our own runs are compared by this, since the classic bus's
   * last check would weigh more on a short run than a long one, and not at all on other destinations.
   */
  arrivalRate: number;
  /** From starting the process to the first event's arrival, which is before the clock starts. */
  startUpMs: number;
  /** Microseconds of CPU an event. */
  cpu: Record<'relay' | 'postgres' | 'bus', number>;
  peakMegabytes: number;
  /** Private memory of the server's processes for the relay's connections, at the end. */
  serverMegabytes: number;
  /** Bytes of WAL an event. */
  wal: Record<'write' | 'relay', number>;
}

export const CLOCK =
  'The clock starts when the first event reaches the bus, and stops when all have and the database records all as sent.';

async function walPosition({ sql }: Database): Promise<number> {
  return (await sql`select (pg_current_wal_insert_lsn() - '0/0')::float8 as position`)[0].position;
}

/** Commits a backlog, and leaves the server with no upkeep to do while it drains. Returns the bytes of WAL written. */
async function fill(database: Database, contender: Contender, shape: Shape): Promise<number> {
  const { sql } = database;
  const aggregates = aggregatesOf(shape);
  const payload = payloadOf(shape.payloadBytes);
  // A step is divided among the tables, so with many it is larger.
  const step =
    shape.perTransaction ??
    Math.min(typeof contender.insert === 'string' ? 1000 : 25_000, Math.ceil(10_000_000 / payload.length));
  // Before the backlog, so that none runs by itself, and the WAL holds no page images, as in steady work.
  await sql`checkpoint`;
  const start = await walPosition(database);
  using writer = await sql.reserve();
  await writer`set synchronous_commit = off`;
  for (let first = 0; first < shape.events; first += step) {
    await insertEvents(writer, contender, first, aggregates.slice(first, first + step), payload);
    if (contender.afterInsert && (step > 1 || first % 1000 === 999)) await writer.unsafe(contender.afterInsert);
  }
  const written = (await walPosition(database)) - start;
  await sql`vacuum analyze`;
  return written;
}

/** The time of the first look at the database that finds every event recorded as sent. */
export async function recorded({ sql }: Database, contender: Contender): Promise<number> {
  using connection = await sql.reserve();
  // The statistics are from before the drain, and would have each look read the whole table.
  await connection`set enable_seqscan = off`;
  await connection`set jit = off`;
  for (const deadline = now() + 60_000; now() < deadline; await sleep(10)) {
    const asked = now();
    if ((await connection.unsafe(`${contender.unsent} limit 1`)).length === 0) return asked;
  }
  throw new Error(`${contender.name} sent every event, but a minute later had not recorded them all.`);
}

/** Times a contender over a backlog that is there before it starts, and checks what arrived. */
export async function drain(bench: Bench, contender: Contender, conditions: Conditions): Promise<Drained> {
  await using database = await bench.database(contender.walLevel);
  await contender.install(database);
  return await drainInstalled(bench, contender, database, conditions);
}

/** The same, in a database where the contender is installed. */
export async function drainInstalled(
  bench: Bench,
  contender: Contender,
  database: Database,
  conditions: Conditions,
): Promise<Drained> {
  const events = Math.ceil(conditions.events * (contender.backlogShare ?? 1));
  const walWritten = await fill(database, contender, { ...conditions, events });
  const walBefore = await walPosition(database);
  await using bus = await startBus(conditions);
  await using link = conditions.databaseDelayMs ? await slowLink(database.url, conditions.databaseDelayMs) : undefined;
  await using relay = await startRelay(bench, contender, link?.url ?? database.url, bus);
  const launched = now();
  using _limit = conditions.cpuShare ? limitCpu(relay.child, conditions.cpuShare) : undefined;
  const pids = Object.entries({ relay: relay.child.pid, postgres: bench.server.pid, bus: bus.pid });

  const start = await relay.during(bus.arrived(1));
  const before = pids.map(([, pid]) => cpuMs(pid));
  const lastArrival = await relay.during(bus.arrived(events));
  const stop = await relay.during(recorded(database, contender));
  const cpu = pids.map(([name, pid], index) => [name, ((cpuMs(pid) - before[index]) * 1000) / events]);

  const connections = await database.sql`
    select pid from pg_stat_activity where datname = current_database() and application_name = 'outbox-relay'`;
  const { arrivals: _, ...traffic } = await bus.traffic(events);
  verify(traffic, promisesOrder(contender));
  const seconds = (stop - start) / 1000;
  return {
    ...traffic,
    contender,
    events,
    seconds,
    rate: events / seconds,
    arrivalRate: (events * 1000) / (lastArrival - start),
    startUpMs: start - launched,
    cpu: Object.fromEntries(cpu),
    peakMegabytes: peakMegabytes(relay.child.pid),
    serverMegabytes: sum(connections.map(({ pid }) => privateMegabytes(pid) || 0)),
    wal: { write: walWritten / events, relay: ((await walPosition(database)) - walBefore) / events },
  };
}

/** Drains the same backlog with each contender that `--only` leaves in. */
export async function drainEach(bench: Bench, contenders: Contender[], conditions: Conditions): Promise<Drained[]> {
  const results = await measureEach(bench, contenders, (contender) => drain(bench, contender, conditions));
  return [...results.values()];
}

export const fastestPeer = (results: Drained[]): Drained | undefined =>
  results.filter(({ contender }) => contender.kind === 'library').sort((a, b) => b.rate - a.rate)[0];

/** The command's rate over that of the release before. */
export function againstPrevious(results: Drained[]): number {
  const rateOf = (wanted: Contender): number => results.find(({ contender }) => contender === wanted)?.rate;
  return rateOf(command) / rateOf(previous);
}

/** Prints each of the product's rates against the fastest peer's, whether or not that one keeps order. */
export function printLead(results: Drained[]): void {
  const peer = fastestPeer(results);
  for (const { contender, rate } of results.filter(({ contender }) => contender.kind === 'product'))
    printTarget(`${contender.name} against ${peer?.contender.name}`, rate / peer?.rate, { atLeast: 2, unit: 'x' });
}

/** The columns that every table of drains has. */
export function drainColumns(result: Drained) {
  return {
    Backlog: result.events,
    'Events/s': result.rate,
    'Arriving/s': result.arrivalRate,
    Order: orderOf(result.reordered),
    Repeats: result.repeated,
    'Events/call': result.events / (result.calls - result.throttledCalls),
    'Start-up ms': result.startUpMs,
    'Relay µs': result.cpu.relay,
    'Postgres µs': result.cpu.postgres,
    'Bus µs': result.cpu.bus,
    'WAL, write': result.wal.write,
    'WAL, relay': result.wal.relay,
    // Peers run under a TypeScript loader, whose memory is not theirs.
    'Peak MB': result.contender.kind === 'product' ? result.peakMegabytes : undefined,
  };
}
