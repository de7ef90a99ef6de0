import { isDeepStrictEqual } from 'node:util';
import { OutboxError } from '../../errors.ts';
import { assertMeantToCreate, assertOldRowsDecided, refuseErrors } from '../../install/checks/preflight.ts';
import { findStrayStatuses } from '../../install/checks/rows.ts';
import { markerDefault, readFacts } from '../../install/checks/table.ts';
import { type MigrateOptions, normalised } from '../../install/migrate.ts';
import { findTable, placeFor } from '../../postgres/catalogue.ts';
import type { Scan, Sql } from '../../postgres/connect.ts';
import { findRegistration } from '../../store/registry.ts';
import { captureNumberOf, findCaptureNumber } from '../../table/captured.ts';
import { Layout } from '../../table/layout.ts';
import { checkStatusValues } from '../../table/recognition/fit.ts';
import { sourceMappingFor } from '../source/mapping.ts';

/** Throws, before anything is changed, if capturing the table would do harm. Returns what the user should know of it. */
export async function preflight(sql: Sql, options: MigrateOptions): Promise<string[]> {
  const { table: name, mapping, existing } = normalised(options);
  const [table, number] = [await findTable(sql, name), await findCaptureNumber(sql, name)];
  if (!table && number === undefined) await assertMeantToCreate(sql, await placeFor(sql, name), name);
  if (!table || captureNumberOf(table) !== undefined) return [];
  if (await findRegistration(sql, table.oid)) {
    throw new OutboxError(
      'ALREADY_POLLED',
      `The table "${name}" is polled, and capturing it too would publish each event twice.`,
      'Drain it, run "outbox-relay uninstall", and then switch capture on. Nothing was changed.',
    );
  }
  const [stored] =
    number === undefined
      ? []
      : await sql`select readings -> 0 -> 'mapping' as mapping from outbox_relay.captures where number = ${number}`;
  const layout = new Layout(0, table, sourceMappingFor(table, mapping ?? stored?.mapping).mapping);
  const scan: Scan = (work) => work(sql);
  if (!stored) await assertOldRowsDecided({ layout, existing }, scan);

  // A new row that the marker calls published is passed over for good, and so is an old one that it does not call pending.
  const hazards = markerDefault(await readFacts(sql, layout, [table.oid]), { layout });
  if (isDeepStrictEqual(layout.mapping, stored?.mapping)) return refuseErrors(hazards);
  await checkStatusValues(scan, table, table.oid, layout.mapping);
  return refuseErrors([...hazards, ...(await findStrayStatuses(layout, scan))]);
}
