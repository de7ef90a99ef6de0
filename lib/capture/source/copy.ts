import { bestKnownOrder } from '../../install/plan/backlog.ts';
import type { Table } from '../../postgres/catalogue.ts';
import type { Sql } from '../../postgres/connect.ts';
import { literal } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { type Existing, fromCutOff } from '../../table/cut-off.ts';
import { withSession } from '../sessions.ts';
import type { Capture } from '../state.ts';
import { SourceSql } from './row-sql.ts';

const copyBatch = sqlFile<string>(import.meta.url, 'copy.sql');
const BATCH = 5000;

export interface CopyOptions {
  /** Exported by the new slot: it shows exactly the rows that the slot will not give. */
  readonly snapshot: string;
  /** The rows of a table with no marker that this skips are noted as processed, instead of being copied. */
  readonly existing?: Existing;
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
}

/**
 * Copies the snapshot's rows that capture has not seen, oldest first, and returns their number. Each batch commits, so
 * after an interruption a new slot and its snapshot carry on where this one stopped.
 */
export async function copyExisting(pool: Sql, capture: Capture, table: Table, options: CopyOptions): Promise<number> {
  const source = new SourceSql(capture, table);
  const { s, mapped, key, id, digest } = source;
  const wanted = fromCutOff(table, options.existing, 's') ?? `${options.existing !== 'skip'}`;
  const [pending, skipped] = source.marked ? [s.pending, s.published] : [`(${wanted})`, `not (${wanted})`];
  const list = `select s.tableoid as relay_table, s.ctid::text as relay_ctid, ${pending} as pending from ${mapped.relation} s
    where ${source.unseen()} and (${pending} or ${skipped}) order by ${bestKnownOrder(table, mapped.mapping, 's')}`;
  const insert = source.insert('now()', 'gen_random_uuid()::text');
  const parts = { ...capture.names, source: mapped.relation, insert, key, id, digest, pending, skipped };
  const begin = `begin isolation level repeatable read; set transaction snapshot ${literal(options.snapshot)}`;

  // Payloads never leave the server: one session lists the rows, and the other copies them.
  async function copyAll(lister: Sql, copier: Sql): Promise<number> {
    await lister.unsafe(`${begin}; declare unseen_rows no scroll cursor for ${list}`).simple();
    for (let copied = 0; ; ) {
      const rows = await lister.unsafe(`fetch ${BATCH} from unseen_rows`);
      if (rows.length === 0) return copied;
      const copy = copyBatch({ ...parts, rows: literal(JSON.stringify(rows)) });
      // One message, so that a broken connection cannot leave part of it to run outside the snapshot.
      await copier.unsafe(`${begin}; ${copy}; commit`).simple();
      copied += rows.filter(({ pending }) => pending).length;
      options.onProgress?.(`Copied ${copied} of the rows that were already in the table.`);
    }
  }
  const { signal } = options;
  return withSession(pool, { signal, settings: { cursor_tuple_fraction: '1' } }, (lister) =>
    withSession(pool, { signal }, (copier) => copyAll(lister, copier)),
  );
}
