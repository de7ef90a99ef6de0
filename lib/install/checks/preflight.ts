import { codeOf, messageOf, OutboxError } from '../../errors.ts';
import { columnOf, splitTableName, type TableName, tableMissing } from '../../postgres/catalogue.ts';
import type { Queryable, Scan } from '../../postgres/connect.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { badCutOff, fromCutOff, skipsAny } from '../../table/cut-off.ts';
import { OWN_MARKER, shortened } from '../../table/mapping.ts';
import { checkStatusValues } from '../../table/recognition/fit.ts';
import { possibleMarkers } from '../../table/recognition/recognise.ts';
import { GUARD_TRIGGER, OPTIONAL_COLUMNS } from '../../table/relay-columns.ts';
import type { OutboxDefinition, SchemaState } from '../plan/state.ts';
import { anyRow, assertMarkersAgree, assertRowsKeepTheirState, findRowHazards } from './rows.ts';
import { findTableHazards, type Hazard } from './table.ts';

const similarNames = sqlFile(import.meta.url, 'similar-names.sql');

const MAX_NAME_BYTES = 63;
/** What two spellings of one table's name differ by, beside case: separators and a plural. */
const SPELLING = '[_ -]|(?<=x)es$|s$';

/** Throws, before anything is changed, if a migration would do harm. Returns what the user should know of it. */
export async function preflight(
  sql: Queryable,
  state: SchemaState,
  wanted: OutboxDefinition & { readonly printing?: boolean },
  scan: Scan,
): Promise<string[]> {
  const { layout, oid, adopting, remapped, remarked, registration } = state;
  if (wanted.grantTo !== undefined && !state.grantees.includes(wanted.grantTo)) {
    const problem = `The database has no role "${wanted.grantTo}".`;
    throw new OutboxError('BAD_SETTING', problem, 'Create the role first, or correct --grant-to.');
  }
  if (oid === undefined) return assertMeantToCreate(sql, layout.table, wanted.table).then(() => []);
  assertColumnsKeepTheirNames(state);
  const newGrantee = state.grantees.some((role) => !registration?.grantees.includes(role));
  // An ordinary upgrade goes ahead whatever has happened to the table since: doctor reports that.
  if (!adopting && !remapped && !newGrantee) return [];

  if (!wanted.printing) await assertOwner(sql, state);
  await checkStatusValues(scan, layout.table, oid, layout.mapping);
  const warnings = refuseErrors(await findTableHazards(sql, state));
  if (!adopting && !remapped) return [];

  if (!registration) await assertOldRowsDecided(state, scan);
  else if (remarked) await assertRowsKeepTheirState(layout, registration.mapping, scan);
  if (!registration && !wanted.mapping) await assertMarkersAgree(layout, scan);
  // An adoption that resumes has passed these, and they read the whole table.
  if (!registration || remapped) warnings.push(...refuseErrors(await findRowHazards(layout, scan)));
  return [
    `The mapping is ${JSON.stringify(layout.mapping)}.`,
    ...(layout.mapping.aggregateId ? [] : ['It has no aggregateId, so events are sent in no particular order.']),
    ...warnings,
  ];
}

/** Throws if any finding is an error. Otherwise returns them as sentences. */
export function refuseErrors(findings: readonly Hazard[]): string[] {
  const [refusal, ...others] = findings.filter(({ severity }) => severity === 'error');
  if (!refusal) return findings.map(({ problem, remedy }) => `${problem} ${remedy}`);
  const rest = others.map(({ problem, remedy }) => ` Also: ${problem} ${remedy}`).join('');
  throw new OutboxError('UNSAFE_TABLE', refusal.problem, `${refusal.remedy}${rest} Nothing was changed.`);
}

export function assertValidName({ schema, name }: TableName, given: string): void {
  if ([schema, name].every((part) => part !== '' && Buffer.byteLength(part) <= MAX_NAME_BYTES)) return;
  const remedy = `Give --table as [schema.]name, each of 1 to ${MAX_NAME_BYTES} bytes.`;
  throw new OutboxError('BAD_SETTING', `No table can be called "${given}".`, remedy);
}

/** A typo in the table's name or schema must not make a new, empty outbox and leave the real one unsent. */
export async function assertMeantToCreate(sql: Queryable, table: TableName, given: string): Promise<void> {
  assertValidName(table, given);
  const unqualified = splitTableName(given).schema === null;
  const [alike] = await sql.unsafe<{ name: string; view: boolean; certain: boolean }[]>(similarNames(), [
    table.schema,
    table.name,
    unqualified,
    SPELLING,
    GUARD_TRIGGER,
  ]);
  if (!alike) return;
  const found = `${alike.view ? 'the view ' : ''}"${alike.name}"`;
  const hint = alike.certain ? '' : ' (to make a new one, name its schema)';
  throw tableMissing(`${table.schema}.${table.name}`, `, but it has ${found}${hint}`);
}

/** A new, empty column under the old name would lose the order and the state of every pending row. */
function assertColumnsKeepTheirNames({ layout, columns, installed }: SchemaState): void {
  const guarded = installed.triggers.find(({ name }) => name === GUARD_TRIGGER)?.columns ?? [];
  const renamed = guarded.filter((name) => !(name in columns || OPTIONAL_COLUMNS.includes(name)));
  if (renamed.length === 0) return;
  const lacking = Object.keys(columns).filter((name) => !guarded.includes(name));
  throw new OutboxError(
    'UNSAFE_TABLE',
    `The relay's columns of ${layout.relation} were renamed: it has "${renamed.join('", "')}" in place of ${lacking.join(', ')}.`,
    'Rename them back, and run this again. Nothing was changed.',
  );
}

async function assertOwner(sql: Queryable, { oid, layout }: SchemaState): Promise<void> {
  const [other] = await sql<{ owner: string }[]>`
    select pg_get_userbyid(relowner) as owner from pg_class where oid = ${oid as number} and not pg_has_role(relowner, 'usage')`;
  if (!other) return;
  throw new OutboxError(
    'DATABASE_PRIVILEGE',
    `Only its owner, "${other.owner}", can alter ${layout.relation}.`,
    'Migrate as that role, with --grant-to for the role that the relay uses.',
  );
}

export async function assertOldRowsDecided(
  { layout, existing }: Pick<SchemaState, 'layout' | 'existing'>,
  scan: Scan,
): Promise<void> {
  // The relay's own marker may come with a restored table, or empty from an ORM's migration.
  const inherited = columnOf(layout.table, OWN_MARKER);
  const marked = layout.mapping.published || (inherited && (await anyRow(scan, layout, `${OWN_MARKER} is not null`)));
  if (marked && skipsAny(existing)) {
    throw new OutboxError(
      'BAD_SETTING',
      `--existing ${existing} is for a table with no marker, and ${layout.relation} says which of its rows are pending.`,
      'Leave it out. Mark or delete first any pending row that must not be sent.',
    );
  }
  const cutOff = fromCutOff(layout.table, existing, 't');
  if (cutOff) {
    // This reads no row, but makes the server parse the value.
    await anyRow(scan, layout, `false and ${cutOff}`).catch((error: unknown) => {
      throw /^(22|42883)/.test(codeOf(error) ?? '') ? badCutOff(messageOf(error)) : error;
    });
  }
  if (marked || existing || !(await anyRow(scan, layout, 'true'))) return;
  const names = possibleMarkers(layout.table, layout.mapping).map(({ name, declared }) => `"${name}" (${declared})`);
  const choices =
    'Add --existing skip to send only new rows, or --existing publish to send all, even those that were sent before. To go on where another relay stopped, add --existing from:COLUMN=VALUE.';
  throw new OutboxError(
    'EXISTING_ROWS',
    `${layout.relation} holds rows, and no column is known to say which were sent. Nothing was changed.`,
    names.length === 0
      ? choices
      : `If ${shortened(names.join(' or '), 500)} does, add it as "published" to ${JSON.stringify(layout.mapping)}, and give that with --mapping FILE. If none does: ${choices}`,
  );
}
