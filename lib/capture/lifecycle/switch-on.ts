import { assertOldRowsDecided } from '../../install/checks/preflight.ts';
import { type MigrateOptions, type MigrateResult, migrate } from '../../install/migrate.ts';
import { comment, printMigration } from '../../install/print.ts';
import { findTable } from '../../postgres/catalogue.ts';
import type { Sql } from '../../postgres/connect.ts';
import { openOutbox } from '../../store/open.ts';
import { findCaptureNumber } from '../../table/captured.ts';
import { Layout } from '../../table/layout.ts';
import { exclusively } from '../sessions.ts';
import { type Capture, findSource, lossOf, notStreaming, readCapture, slotLost } from '../state.ts';
import { captureMigration, chooseNumber } from './plan.ts';
import { preflight } from './preflight.ts';
import { assertReady } from './readiness.ts';
import { gapSince, replaceSlot } from './recover.ts';
import { startSlot } from './slot.ts';

export interface SwitchOnOptions extends MigrateOptions {
  /** Names a deployment that uses the slot, for `stopCapture`. */
  readonly owner?: string;
}

type Outcome = MigrateResult['outcome'];

/** Starts to capture a table, or brings its capture up to date. */
export async function switchOn(pool: Sql, options: SwitchOnOptions): Promise<MigrateResult> {
  const { table, grantTo, owner, signal } = options;
  const source = await findTable(pool, table);
  if ((await findCaptureNumber(pool, table)) === undefined) await assertReady(pool, source, { grantTo });
  const outcome = await exclusively(pool, signal, async (sql): Promise<Outcome> => {
    for (const note of await preflight(sql, options)) options.onProgress?.(note);
    const number = await chooseNumber(sql, table);
    const { outcome } = await migrate(sql, captureMigration(number, options));
    if (outcome === 'unfinished') return outcome;
    if (owner !== undefined) {
      // A deployment that stops capture ceases to own it. So this was stopped by hand, as for a Blue/Green move.
      const suspended = await sql`select from outbox_relay.captures
        where number = ${number} and phase = 'stopped' and owners <> '{}'`;
      await sql`update outbox_relay.captures set owners = array_remove(owners, ${owner}::text) || ${owner}::text
        where number = ${number}`;
      if (suspended.count > 0) {
        options.onProgress?.(notStreaming(await readCapture(sql, number)).message);
        return outcome;
      }
    }
    // If the table was empty, whatever it holds by the time of the snapshot is new.
    const existing = options.existing ?? (outcome === 'created' || outcome === 'adopted' ? 'publish' : undefined);
    return (await ensureSlot(pool, sql, await readCapture(sql, number), { ...options, existing })) ?? outcome;
  });
  return { outcome: outcome === 'adopted' && !source ? 'created' : outcome };
}

/** The SQL that `switchOn` would run, short of the slot. */
export async function printSwitchOn(sql: Sql, options: MigrateOptions): Promise<string> {
  // What becomes of the rows that are there is decided when the slot is made.
  const notes = await preflight(sql, { ...options, existing: 'publish' });
  const migration = captureMigration(await chooseNumber(sql, options.table), options);
  const rest = 'No script can create the replication slot. To finish, run the same command without --print.';
  return `${notes.map(comment).join('')}${await printMigration(sql, migration)}\n${comment(rest)}`;
}

/** Nothing if the slot was left as it is. */
async function ensureSlot(
  pool: Sql,
  sql: Sql,
  capture: Capture,
  options: SwitchOnOptions,
): Promise<Outcome | undefined> {
  const { phase, reachedAt, replaced, mappings, names, source } = capture;
  const { existing, grantTo, onProgress } = options;
  const loss = lossOf(capture);
  if (loss !== null && replaced) {
    onProgress?.(`Another table has taken the name ${source}. Capture moves to it, and leaves the earlier one.`);
    const { outcome, report } = await replaceSlot(sql, await openOutbox(pool, names.table), capture, options);
    onProgress?.(report);
    return outcome === 'unfinished' ? outcome : 'updated';
  }
  // A failed deployment would repair nothing. The alarm stays until somebody recovers.
  if (loss !== null) onProgress?.(slotLost(capture, loss).message);
  if (phase === 'streaming' || phase === 'lost') return undefined;

  const table = await findSource(sql, capture);
  const first = reachedAt === null;
  if (first)
    await assertOldRowsDecided({ layout: new Layout(0, table, mappings[0].mapping), existing }, (work) => work(sql));
  await assertReady(sql, table, { replacedSlot: capture.slot, grantTo });
  const copied = await startSlot(sql, capture, table, { ...options, existing: first ? existing : undefined });
  if (copied === undefined) return 'unfinished';
  if (!first) onProgress?.(gapSince(reachedAt));
  return 'adopted';
}
