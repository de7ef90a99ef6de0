import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf, OutboxError } from '../../errors.ts';
import type { Queryable } from '../../postgres/connect.ts';
import { PREFIX } from '../../table/relay-columns.ts';
import { CONCURRENT_BUILD, type IndexBuild, type IndexBuilds } from '../plan/index-changes.ts';
import { BUSY, tableBusy, withMigrationLock } from './locks.ts';
import type { LongRunning } from './long-running.ts';

const POLL_MS = 100;
/** A concurrent build waits for every older transaction in the database. It blocks no writer meanwhile. */
const BLOCKED_BUILD_MS = 30_000;
const DEADLOCK = '40P01';

interface Build {
  readonly outbox: number;
  readonly blocker: number | null;
}

/** The relay's index builds that are running in this database, whoever started them. */
export async function findBuilds(sql: Queryable): Promise<Build[]> {
  await sql`select pg_stat_clear_snapshot()`;
  return sql<Build[]>`
    select outbox::int, (pg_blocking_pids(pid))[1] as blocker
    from pg_stat_activity, substring(query from ${`^${CONCURRENT_BUILD}${PREFIX}[a-z]+_([0-9]+)_`}::text) outbox
    where datname = current_database() and state = 'active' and backend_type = 'client backend' and outbox is not null`;
}

async function findBuild(sql: Queryable, number: number): Promise<Build | undefined> {
  return (await findBuilds(sql)).find(({ outbox }) => outbox === number);
}

/** The next plan repairs a deadlock's victim. After a time limit or a cancellation, trying again would never end. */
function afterFailedBuild(error: unknown): true {
  if (codeOf(error) === DEADLOCK) return true;
  if (!BUSY.includes(codeOf(error) ?? '')) throw error;
  const remedy = 'Migrate as a role with no statement_timeout or lock_timeout; the work carries on from here.';
  throw new OutboxError('INTERRUPTED', `The server ended an index build: ${messageOf(error)}.`, remedy, {
    cause: error,
  });
}

/** Builds indexes concurrently, and keeps watch over them from another connection. */
export class IndexBuilder {
  private build: Promise<unknown> | undefined;

  constructor(private readonly slow: LongRunning) {}

  /** Starts the first build in the turn `tx`, and returns the rest of the work: the others, each in a turn of its own. */
  async startBuilds(tx: Queryable, [first, ...others]: IndexBuilds, number: number): Promise<() => Promise<void>> {
    await this.startBuild(tx, first, number);
    return async () => {
      await this.awaitBuild(number);
      // A plan reads every partition, so the next is made only when a racing migration has joined in.
      for (const build of others) {
        this.slow.options.signal?.throwIfAborted();
        const raced = await withMigrationLock(this.slow.sql, this.slow.options, async (tx) => {
          if (await findBuild(tx, number)) return true;
          if ((await tx`select from pg_class where relname = ${build.name}`).count > 0) return true;
          await this.startBuild(tx, build, number);
          return false;
        });
        if (raced) return;
        await this.awaitBuild(number);
      }
    };
  }

  /** Returns once others can see the build, so that the turn can end and no two builds deadlock. */
  private async startBuild(tx: Queryable, { statement }: IndexBuild, number: number): Promise<void> {
    this.build = this.slow.untimed.unsafe(statement).execute();
    const ended = this.build.then(
      () => true,
      () => true,
    );
    for (let waited = 0; waited < 3000; waited += 10) {
      if ((await Promise.race([ended, sleep(10)])) || (await findBuild(tx, number))) return;
    }
  }

  /** Waits for this migration's build, or else for another's. */
  async awaitBuild(number: number): Promise<void> {
    const { table, signal } = this.slow.options;
    const ours = this.build?.then(() => true, afterFailedBuild);
    this.build = undefined;
    let blocked = { by: null as number | null, since: 0 };
    while (!(await Promise.race([sleep(POLL_MS), ...(ours ? [ours] : [])]))) {
      signal?.throwIfAborted();
      const build = await findBuild(this.slow.sql, number);
      if (!build && !ours) return;
      // Ours has not answered, yet the server shows no build: the connection has gone silent.
      const by = build ? build.blocker : 0;
      if (by !== blocked.by) blocked = { by, since: Date.now() };
      if (by !== null && Date.now() - blocked.since > BLOCKED_BUILD_MS) throw tableBusy(table, by);
    }
  }
}
