import { codeOf } from '../../errors.ts';
import { findTable } from '../../postgres/catalogue.ts';
import type { Sql } from '../../postgres/connect.ts';
import { Layout } from '../../table/layout.ts';
import { withSession } from '../sessions.ts';
import type { Capture } from '../state.ts';
import { SourceSql } from './row-sql.ts';

/** Small enough that a service which changes one of these rows waits only some tens of milliseconds. */
const BATCH = 1000;
/** A trigger, a constraint, or a publication with no replica identity. */
const REFUSED = /^(P0|23|27|0A|55000$)/;

/**
 * Sets the service's marker on the rows that capture has sent, or deletes them if that is how the mapping marks a row.
 * Capture's own record is about to go, and a relay that polls the table would send them again.
 */
export async function markSent(sql: Sql, capture: Capture): Promise<void> {
  const [{ mapping }] = capture.mappings;
  const table = mapping.published && !capture.superseded && (await findTable(sql, capture.source));
  if (!table) return;
  const source = new SourceSql(capture, table);
  const layout = new Layout(0, table, mapping);
  const { pending, unreferenced } = layout.row('s');
  const rows = `select s.tableoid, s.ctid::text from ${layout.relation} s where ${pending}`;
  const listed = `s.tableoid = $1::oid and s.ctid = any($2::text::tid[])`;
  const deletes = mapping.published === 'delete';
  // A marker keeps a discarded event from being sent. A deletion would take its last copy.
  const unsent = source.uncopied(deletes ? 'published_at is not null' : 'true');
  const mark = deletes
    ? `delete from ${layout.relation} s where ${listed} and ${unreferenced}`
    : `update ${layout.relation} s set ${layout.markPublished('now()', { ownMarker: false })} where ${listed}`;

  // The cursor's snapshot keeps vacuum from giving a listed row's place to another.
  await withSession(sql, {}, async (lister) => {
    const seen = `select tableoid, array_agg(ctid)::text as places
      from (select *, row_number() over () / ${BATCH} as batch from (${rows} except ${rows} and ${unsent}) s) s
      group by tableoid, batch`;
    await lister.unsafe(`begin isolation level repeatable read; declare seen no scroll cursor for ${seen}`).simple();
    for (;;) {
      const [batch] = await lister.unsafe('fetch from seen');
      if (!batch) return;
      await sql.unsafe(mark, [batch.tableoid, batch.places]);
    }
  }).catch((error) => {
    // No relay can poll a table that refuses its mark.
    if (!REFUSED.test(codeOf(error) ?? '')) throw error;
  });
}
