import { OutboxError } from '../../errors.ts';
import { columnOf } from '../../postgres/catalogue.ts';
import type { Scan } from '../../postgres/connect.ts';
import { literal } from '../../postgres/quote.ts';
import { Layout } from '../../table/layout.ts';
import { columnsOf, type Mapping, markersOf } from '../../table/mapping.ts';
import { isUnique, UnclearMapping } from '../../table/recognition/recognise.ts';
import { error, type Hazard, unlistedStatus, warning } from './table.ts';

const STATUSES_NAMED = 10;

function readRows<Row extends object>(scan: Scan, query: string): Promise<Row[]> {
  return scan(async (tx) => {
    await tx`set local row_security = off`;
    return tx.unsafe<Row[]>(query);
  });
}

/** `condition` knows the row as `t`. */
export async function anyRow(scan: Scan, { relation }: Layout, condition: string): Promise<boolean> {
  return (await readRows(scan, `select true from ${relation} t where ${condition} limit 1`)).length > 0;
}

/** What the rows that are there show about a mapping, and the catalogue does not. */
export async function findRowHazards(layout: Layout, scan: Scan): Promise<Hazard[]> {
  const findings: Hazard[] = [];
  for (const check of [findSharedId, findStrayStatuses, findFrozenRows]) findings.push(...(await check(layout, scan)));
  return findings;
}

/** Consumers take an event whose id they have seen for a duplicate, and drop it. */
async function findSharedId(layout: Layout, scan: Scan): Promise<Hazard[]> {
  const { table, mapping, relation } = layout;
  const column = layout.column(columnsOf(mapping.id)[0] as string);
  if (isUnique(table, column)) return [];
  const t = layout.row('t');
  const id = t.text(mapping.id);
  const event = [mapping.type, mapping.aggregateId, mapping.payload].map((field) => t.text(field)).join(', ');
  // Payloads are read only for ids that repeat. Rows that hold the same event are duplicates indeed.
  const [shared] = await readRows<{ id: string }>(
    scan,
    `select ${id} as id from ${relation} t where ${id} in (select ${id} from ${relation} t group by 1 having count(*) > 1)
    group by 1 having count(distinct hashtextextended(row(${event})::text, 0)) > 1 limit 1`,
  );
  const remedy =
    table.primaryKey.length === 1
      ? `Map id to the primary key "${table.primaryKey[0]}".`
      : `Map id to a unique column, such as a new one: alter table ${relation} add event_uuid uuid, alter event_uuid set default gen_random_uuid();`;
  const harm = 'consumers would drop all but one as duplicates';
  return [
    shared
      ? error(`Different events have "${column.name}" = ${shared.id.slice(0, 100)}, and ${harm}.`, remedy)
      : warning(`Nothing keeps "${column.name}" unique. If events shared an id, ${harm}.`, 'Add a unique index.'),
  ];
}

/** Rows whose status the mapping does not know are never sent, and no metric counts them. */
export async function findStrayStatuses(layout: Layout, scan: Scan): Promise<Hazard[]> {
  const [marker] = markersOf(layout.mapping);
  if (!marker?.pending) return [];
  const t = layout.row('t');
  const strays = await readRows<{ status: string; rows: string }>(
    scan,
    `select coalesce(${t.text(marker.column)}, 'null') as status, count(*) as rows from ${layout.relation} t
    where (${t.pending} or ${t.published}) is not true group by 1 order by 2 desc, 1 limit ${STATUSES_NAMED}`,
  );
  return strays.flatMap(({ status, rows }) => {
    const problem = `"${marker.column}" is ${status} in ${rows} of the rows, which the mapping does not list as pending.`;
    return unlistedStatus(layout, marker, status, problem);
  });
}

/** A NOT VALID constraint spares old rows only until they are updated, as numbering them would do. */
async function findFrozenRows(layout: Layout, scan: Scan): Promise<Hazard[]> {
  const unchecked = await readRows<{ name: string; test: string }>(
    scan,
    `select conname as name, pg_get_expr(conbin, conrelid) as test from pg_constraint
    where conrelid = ${literal(layout.relation)}::regclass and contype = 'c' and not convalidated`,
  );
  // The relay's own marker may be yet to come, and until then any row may be pending.
  const pending = layout.mapping.published ? layout.row('t').pending : 'true';
  const findings: Hazard[] = [];
  for (const { name, test } of unchecked) {
    if (!(await anyRow(scan, layout, `${pending} and not (${test})`))) continue;
    const problem = `Pending rows break the constraint "${name}", so they cannot be updated.`;
    findings.push(error(problem, `Correct or delete the pending rows where not ${test}.`));
  }
  return findings;
}

/** A flag that was added after its timestamp, or that the old relay never set, would send history again. */
export async function assertMarkersAgree(layout: Layout, scan: Scan): Promise<void> {
  const [flag, time] = markersOf(layout.mapping);
  if (!flag || !time) return;
  const t = layout.row('t');
  if (!(await anyRow(scan, layout, `${t.pending} and ${t.column(time.column)} is not null`))) return;
  const ambiguity = `some rows have "${time.column}" set but not "${flag.column}", so put first the one that says what is published`;
  throw new UnclearMapping(layout.table, [ambiguity], layout.mapping);
}

/** A new marker may take in more statuses, but it must not send history again or hide an unsent event. */
export async function assertRowsKeepTheirState(layout: Layout, previous: Mapping, scan: Scan): Promise<void> {
  const [marker] = markersOf(previous);
  // Where rows were deleted once published, all that are left are pending, as they are under the relay's own marker.
  if (!marker && !layout.mapping.published) return;
  // If the old column is gone it was renamed, and there is nothing to compare with.
  if (marker && !columnOf(layout.table, marker.column) && layout.mapping.published) return;
  const [before, after] = [new Layout(layout.number, layout.table, previous).row('t'), layout.row('t')];
  const changes = `(${before.pending} and (${after.pending}) is not true) or (${before.published} and ${after.pending})`;
  if (layout.mapping.published && !(await anyRow(scan, layout, changes))) return;
  throw new OutboxError(
    'MAPPING_MISMATCH',
    `The new "published" for ${layout.relation} would hide pending events, or send published ones again. Nothing was changed.`,
    `Keep ${JSON.stringify(previous.published ?? 'it out')}, or first make the new marker agree with it on every row.`,
  );
}
