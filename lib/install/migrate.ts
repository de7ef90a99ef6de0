import type { TransactionSql } from 'postgres';
import { OutboxError } from '../errors.ts';
import type { Queryable, Scan, Sql } from '../postgres/connect.ts';
import { type Mapping, parseMapping } from '../table/mapping.ts';
import { findBuilds, IndexBuilder } from './apply/index-builder.ts';
import { runAll, withMigrationLock } from './apply/locks.ts';
import { LongRunning, type LongRunningOptions } from './apply/long-running.ts';
import { numberBacklog } from './apply/numbering.ts';
import { preflight } from './checks/preflight.ts';
import { removeLeftovers } from './leftovers.ts';
import { type OutboxDefinition, readSchemaState, type SchemaState } from './plan/state.ts';
import { plan, type Step, statementsOf } from './plan/steps.ts';

export interface MigrateOptions extends OutboxDefinition, LongRunningOptions {}

/** A table of up to this size is indexed and numbered in a few milliseconds. */
const SMALL_TABLE_BYTES = 65_536;

interface Strategy {
  /**
   * The table is one of a pattern's, which may be thousands. If it is small, it is migrated in one transaction. What
   * dropped outboxes have left is for the caller to remove.
   */
  readonly oneOfMany?: boolean;
}

export interface MigrateResult {
  /** `unfinished` means that `signal` ended the work, and that another call carries it on. */
  readonly outcome: 'created' | 'adopted' | 'updated' | 'unchanged' | 'unfinished';
}

/** The mapping checked, and in the form that the registry gives back. */
export function normalised<Options extends { readonly mapping?: Mapping }>(options: Options): Options {
  return { ...options, mapping: options.mapping && JSON.parse(JSON.stringify(parseMapping(options.mapping))) };
}

/** Creates, adopts or updates an outbox. Safe to repeat and to race. With nothing to do, it takes no lock on the table. */
export async function migrate(sql: Sql, options: MigrateOptions & Strategy): Promise<MigrateResult> {
  const wanted = normalised(options);
  const work = async (slow: LongRunning): Promise<MigrateResult> => {
    const before = await takeSteps(slow, wanted);
    if (!before) return { outcome: 'unchanged' };
    if (!before.registration && !wanted.oneOfMany) await removeLeftovers(sql, wanted);
    return { outcome: before.oid === undefined ? 'created' : before.adopting ? 'adopted' : 'updated' };
  };
  return new LongRunning(sql, wanted)
    .run(work)
    .catch((error) => (wanted.signal?.aborted ? { outcome: 'unfinished' } : Promise.reject(error)));
}

/** What is left of a step once its turn has ended. It resolves to true if the migration is then complete. */
type Rest = () => Promise<unknown>;

/** Plans afresh in each turn, since a racing migration may have taken the step. If it takes any, returns how it began. */
async function takeSteps(slow: LongRunning, wanted: MigrateOptions & Strategy): Promise<SchemaState | undefined> {
  const builder = new IndexBuilder(slow);
  let checked: SchemaState | undefined;
  let [worked, numbered, lastRun] = [false, false, ''];

  const check = async (sql: Queryable, state: SchemaState, scan: Scan): Promise<void> => {
    for (const note of await preflight(sql, state, wanted, scan)) wanted.onProgress?.(note);
    checked = state;
  };

  const turn = async (tx: TransactionSql): Promise<Rest> => {
    // Before the state is read, or a build that ended in between would look interrupted.
    const building = await findBuilds(tx);
    const now = await readSchemaState(tx, wanted);
    const usual = plan(now);
    const small = usual.length > 0 && wanted.oneOfMany && (await isSmall(tx, now));
    const [step, ...later] = (small ? plan(now, true) : usual).filter(({ kind }) => kind !== 'numbering' || !numbered);
    if (!step) return async () => true;
    // The checks may read the whole table, which must not hold up other migrations.
    if (!checked && !small) return () => check(slow.sql, now, slow.scan);
    if (!checked) await check(tx, now, (work) => tx.savepoint(work) as ReturnType<typeof work>);

    worked = true;
    const { number } = now.layout;
    if (building.some(({ outbox }) => outbox === number)) return () => builder.awaitBuild(number);
    if (now.oid) wanted.onProgress?.(`Step: ${step.purposes.join(', ')}.`);
    if (step.kind !== 'transaction') lastRun = '';
    if (step.kind === 'builds') return builder.startBuilds(tx, step.builds, number);
    if (step.kind === 'numbering') {
      return async () => {
        await numberBacklog(slow, step.backlog);
        numbered = true;
      };
    }
    const statements = statementsOf([step]);
    if (statements.join() === lastRun) throw hadNoEffect(step);
    await runAll(tx, statements);
    return async () => {
      lastRun = statements.join();
      // Only another plan shows whether a grant has had its effect, or whether additions have a further stage.
      return later.length === 0 && !wanted.additions && !statements.some((statement) => statement.startsWith('grant '));
    };
  };

  for (let complete = false; !complete; ) {
    wanted.signal?.throwIfAborted();
    const rest = await withMigrationLock(slow.sql, wanted, turn);
    complete = (await rest()) === true;
  }
  return worked ? checked : undefined;
}

/** A GRANT by a role that may not pass the privilege on is only a warning, and would be planned again for ever. */
function hadNoEffect({ purposes }: Step): OutboxError {
  const problem = `The database accepted the statements to ${purposes.join(', ')}, but they had no effect.`;
  const remedy = 'Migrate as a role that owns the table and the schema outbox_relay, or is a member of their owners.';
  return new OutboxError('DATABASE_PRIVILEGE', problem, remedy);
}

/** Throws if the table stays locked, so that among many it is given up: the checks would wait for it without limit. */
async function isSmall(tx: Queryable, { installed, layout }: SchemaState): Promise<boolean> {
  await tx`set local lock_timeout = '1s'`;
  const [{ bytes }] = await tx<[{ bytes: number }]>`
    select sum(pg_relation_size(leaf))::float8 as bytes
    from unnest(${`{${installed.leaves.map(({ oid }) => oid)}}`}::text::oid[]) leaf`;
  return !layout.table.partitioned && bytes <= SMALL_TABLE_BYTES;
}
