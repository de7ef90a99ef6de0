import { randomBytes } from 'node:crypto';
import { codeOf, OutboxError } from '../../errors.ts';
import { runAll, withMigrationLock } from '../../install/apply/locks.ts';
import type { Table } from '../../postgres/catalogue.ts';
import type { Sql } from '../../postgres/connect.ts';
import { sleep } from '../../waiting.ts';
import { SLOT_IN_USE } from '../refusals.ts';
import { createPublication } from '../schema/objects.ts';
import { closeSessions, openReplication } from '../sessions.ts';
import { type CopyOptions, copyExisting } from '../source/copy.ts';
import { type Capture, lossOf, readCapture } from '../state.ts';

const RETRY_MS = 50;
/** A holder notices within a second that it has been fenced off. One that does not is frozen or cut off. */
const GRACE_MS = 2000;
const TIMEOUT_MS = 45_000;

export interface SlotOptions extends Omit<CopyOptions, 'snapshot'> {
  readonly role?: string;
}

/**
 * Gives a capture a new slot, and copies what the table held at the slot's first position. Switching on, resuming
 * that, and recovering from a lost slot are all this one step. Returns the number of rows copied, or nothing if
 * `signal` ended the work. A slot stays only if the step is complete, and otherwise a lost slot is still lost.
 */
export async function startSlot(
  sql: Sql,
  capture: Capture,
  table: Table,
  options: SlotOptions,
): Promise<number | undefined> {
  const { number, names } = capture;
  await sql`update outbox_relay.captures set phase = 'starting' where number = ${number}`;
  try {
    await dropSlot(sql, capture.slot, options.signal);
    await withMigrationLock(sql, { table: capture.source, role: options.role }, async (tx) => {
      const publication = capture.published ? [] : createPublication(number, table);
      await runAll(tx, [...publication, ...[names.table, names.processed].map(advanceIdentity)]);
    });
    return await createSlot(sql, await readCapture(sql, number), table, options);
  } finally {
    const loss = lossOf(capture);
    await sql`update outbox_relay.captures set phase = 'lost', trouble = ${loss}
      where number = ${number} and phase = 'starting' and ${loss !== null}`.catch(() => {});
  }
}

/** Logical replication copies a table's rows but not its sequence. */
function advanceIdentity(table: string): string {
  const sequence = `pg_get_serial_sequence('${table}', 'number')`;
  return `select setval(${sequence}, max(number)) from ${table}
    having max(number) > coalesce(pg_sequence_last_value(${sequence}), 0)`;
}

async function createSlot(sql: Sql, capture: Capture, table: Table, options: SlotOptions): Promise<number | undefined> {
  const { number, partitions } = capture;
  const { signal, onProgress } = options;
  // Slots belong to the whole cluster, and a copy of this database may be in it, so a name is never derived or reused.
  const slot = `outbox_relay_${randomBytes(8).toString('hex')}`;
  // Stored first, so that even after a kill the slot can be found and dropped.
  await sql`update outbox_relay.captures set slot = ${slot} where number = ${number}`;
  const [{ version }] = await sql<[{ version: number }]>`select current_setting('server_version_num')::int as version`;
  // FAILOVER lets a standby that is set up for it keep the slot.
  const kind = version >= 170_000 ? "(FAILOVER, SNAPSHOT 'export')" : 'EXPORT_SNAPSHOT';
  const replication = openReplication(sql);
  const creation = replication.unsafe(`CREATE_REPLICATION_SLOT ${slot} LOGICAL pgoutput ${kind}`).simple();
  const cancel = (): void => void creation.cancel();
  signal?.addEventListener('abort', cancel);
  try {
    signal?.throwIfAborted();
    onProgress?.('Creating the replication slot, which waits for the transactions that are open now.');
    const [made] = await creation;
    signal?.throwIfAborted();
    const copied = await copyExisting(sql, capture, table, { ...options, snapshot: made?.snapshot_name });
    await sql`update outbox_relay.captures
      set phase = 'streaming', lsn = ${made?.consistent_point}::text::pg_lsn, ordinal = 0, reached_at = now(),
        trouble = null, unlogged = null, attached_with_rows = null,
        checked_partitions = ${JSON.stringify(partitions)}::text::jsonb
      where number = ${number} and slot = ${slot} and phase = 'starting'`;
    return copied;
  } catch (error) {
    await closeSessions(replication);
    await dropSlot(sql, slot).catch(() => {});
    if (signal?.aborted) return undefined;
    throw error;
  } finally {
    signal?.removeEventListener('abort', cancel);
    await closeSessions(replication);
  }
}

/** Drops the slot if this database has it. In a restored copy, the name is that of the original's slot, which stays. */
export async function dropSlot(sql: Sql, slot: string | null, signal?: AbortSignal): Promise<void> {
  const ours = sql`from pg_replication_slots where slot_name = ${slot} and database = current_database()`;
  for (const started = performance.now(); ; await sleep(RETRY_MS, signal)) {
    try {
      await sql`select pg_drop_replication_slot(slot_name) ${ours}`;
      return;
    } catch (error) {
      if (codeOf(error) !== SLOT_IN_USE) throw error;
    }
    const waitedMs = performance.now() - started;
    // Without the right to do this, there is still the holder's own timeout.
    if (waitedMs > GRACE_MS) await sql`select pg_terminate_backend(active_pid) ${ours}`.catch(() => {});
    if (waitedMs > TIMEOUT_MS || signal?.aborted) {
      const remedy = 'End the connection that pg_replication_slots names, and run this again.';
      throw new OutboxError('SLOT_IN_USE', `The replication slot ${slot} is in use, and still retains WAL.`, remedy);
    }
  }
}
