import type { Table } from '../../store/catalogue.ts';
import type { Sql } from '../../store/connect.ts';
import { Layout } from '../../store/layout.ts';
import type { Field } from '../../store/mapping.ts';
import { bestKnownOrder } from '../../store/migrations/plan/backlog.ts';
import { literal } from '../../store/quote.ts';
import { delayOf } from '../../store/schema/triggers.ts';
import { closeSessions, openSession } from '../sessions.ts';
import type { Capture } from '../state.ts';
import { ROW_COLUMNS } from '../stream/row.ts';

const BATCH = 5000;

export interface CopyOptions {
  /** Exported by the new slot: it shows exactly the rows that the slot will not give. */
  readonly snapshot: string;
  /** Note the rows of a table with no marker as done with, instead of copying them. */
  readonly skip: boolean;
  readonly keepsBytes: boolean;
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
}

/**
 * Copies the rows of the snapshot that we do not know yet, oldest first, and returns their number. Each batch
 * commits, so after an interruption a new slot and its snapshot carry on where this one stopped.
 */
export async function copyExisting(pool: Sql, capture: Capture, table: Table, options: CopyOptions): Promise<number> {
  const { unknownRows, copy, note } = statementsFor(capture, table, options);
  const begin = `begin isolation level repeatable read; set transaction snapshot ${literal(options.snapshot)}`;
  // Payloads never leave the server: one session lists the places of the rows, and the other copies them.
  const [lister, copier] = [openSession(pool, { cursor_tuple_fraction: '1' }), openSession(pool)];
  const abandon = (): void => void closeSessions(lister, copier);
  options.signal?.addEventListener('abort', abandon);
  let copied = 0;
  try {
    await lister.unsafe(`${begin}; declare unknown_rows no scroll cursor for ${unknownRows}`).simple();
    for (;;) {
      const places = await lister.unsafe(`fetch ${BATCH} from unknown_rows`);
      if (places.length === 0) return copied;
      const chosen = literal(JSON.stringify(places));
      // One message, so that a broken connection cannot leave part of it to run outside the snapshot.
      await copier.unsafe(`${begin}; ${copy(chosen)}; ${note(chosen)}; commit`).simple();
      copied += places.filter(({ pending }) => pending).length;
      options.onProgress?.(`Copied ${copied} rows that were already in the table.`);
    }
  } finally {
    options.signal?.removeEventListener('abort', abandon);
    await closeSessions(lister, copier);
  }
}

function statementsFor(
  { names, readings: [{ mapping, key }] }: Capture,
  table: Table,
  { skip, keepsBytes }: CopyOptions,
): { unknownRows: string; copy: (places: string) => string; note: (places: string) => string } {
  const layout = new Layout(0, table, mapping);
  const s = layout.row('s');
  // As the log spells it. A cast to text differs for some types, and would split one aggregate in two.
  const text = (field?: Field): string =>
    typeof field === 'string'
      ? `case when ${s.column(field)} is not null then concat(${s.column(field)}) end`
      : s.text(field);
  const timed = layout.typeOf(mapping.createdAt)?.startsWith('timestamp');
  const keyColumns = key.map((name) => s.column(name));
  const sourceKey = key.length
    ? `case when num_nulls(${keyColumns}) = 0 then array[${key.map(text)}] end`
    : 'null::text[]';
  const payload =
    keepsBytes && layout.payloadKind === 'bytes'
      ? s.column(mapping.payload as string)
      : keepsBytes
        ? `convert_to(${text(mapping.payload)}, 'UTF8')`
        : text(mapping.payload);
  const values = [
    `coalesce(${text(mapping.id)}, ${text(key.length === 1 ? key[0] : undefined)}, gen_random_uuid()::text)`,
    ...[mapping.type, mapping.aggregateType, mapping.aggregateId, mapping.headers].map(text),
    payload,
    timed ? `coalesce(${s.column(mapping.createdAt as string)}::timestamptz, now())` : 'now()',
    mapping.deliverAt ? delayOf(layout, mapping.deliverAt, 's') : 'null',
    sourceKey,
    'now()',
  ];

  const marked = typeof mapping.published === 'object';
  const [pending, done] = marked ? [s.pending, s.published] : [String(!skip), String(skip)];
  const chosen = (places: string): string => `from rows from (json_to_recordset(${places}) as (in_table oid, place tid))
    with ordinality chosen(in_table, place, n),
    lateral (select * from ${layout.relation} s where s.ctid = chosen.place and s.tableoid = chosen.in_table offset 0) s`;
  return {
    unknownRows: `select s.tableoid as in_table, s.ctid::text as place, ${pending} as pending from ${layout.relation} s
      where (${pending} or ${done})
        and not exists (select from ${names.table} known where known.source_key = ${sourceKey})
        and not exists (select from ${names.spent} known where known.source_key = ${sourceKey})
      order by ${bestKnownOrder(table, mapping, 's')}`,
    copy: (places) =>
      `insert into ${names.table} (${ROW_COLUMNS}) select ${values} ${chosen(places)} where ${pending} order by chosen.n`,
    note: (places) => `insert into ${names.spent} (source_key, skipped_at)
      select ${sourceKey}, now() ${chosen(places)} where ${done} and ${sourceKey} is not null`,
  };
}
