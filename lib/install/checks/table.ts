import type { Finding } from '../../errors.ts';
import { PREPARED, type Queryable } from '../../postgres/connect.ts';
import { identifier } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import type { Layout } from '../../table/layout.ts';
import { type Marker, markersOf } from '../../table/mapping.ts';
import { LEASE_COLUMNS } from '../../table/relay-columns.ts';
import type { SchemaState } from '../plan/state.ts';

const tableSql = sqlFile(import.meta.url, 'table.sql');

/** Something about a table that stops the relay or harms the service (an error), or that is worth knowing. */
export interface Hazard extends Finding {
  readonly severity: 'error' | 'warning';
}

export const error = (problem: string, remedy: string): Hazard => ({ severity: 'error', problem, remedy });
export const warning = (problem: string, remedy: string): Hazard => ({ severity: 'warning', problem, remedy });

/** As table.sql describes them. */
interface Facts extends Record<'partition' | 'inherited' | 'ruled' | 'unlogged', boolean> {
  readonly publications: readonly { publication: string; table: string; identified: boolean }[];
  readonly triggers: readonly { name: string; body: string; updates: boolean; decides: boolean }[];
  readonly upsertIndexes: readonly string[];
  readonly securedRoles: readonly string[];
  readonly markerDefault: string | null;
}

type Check = (facts: Facts, state: SchemaState) => Hazard[];

/** `oids` are the table's, and then its partitions'. */
export async function readFacts(
  sql: Queryable,
  { mapping }: Layout,
  oids: readonly number[],
  roles: readonly string[] = [],
): Promise<Facts> {
  const marker = [markersOf(mapping)[0]?.column ?? '', mapping.published === 'delete'];
  const [facts] = await sql.unsafe<[Facts]>(
    tableSql(),
    [oids[0] as number, `{${oids}}`, ...marker, JSON.stringify(roles)],
    PREPARED,
  );
  return facts;
}

/** What about the service's table would harm the service or mislead the relay. Reads only the catalogue. */
export async function findTableHazards(sql: Queryable, state: SchemaState): Promise<Hazard[]> {
  const oids = [state.oid as number, ...state.installed.leaves.map(({ oid }) => oid)];
  const facts = await readFacts(sql, state.layout, oids, state.grantees);
  return CHECKS.flatMap((check) => check(facts, state));
}

const structure: Check = (is, { layout: { relation } }) =>
  [
    is.partition && error(`${relation} is a partition.`, 'Give --table the name of the partitioned table.'),
    is.inherited &&
      error(`Other tables inherit from ${relation}, and would get no index or trigger.`, 'Use declarative partitions.'),
    is.ruled && error(`${relation} has a rule on UPDATE or DELETE.`, 'Replace the rule with a trigger.'),
    is.unlogged &&
      warning(`${relation} is unlogged, so a crash loses its events.`, `Run: alter table ${relation} set logged;`),
  ].filter((finding) => finding !== false);

const publications: Check = (facts, { registration, installed }) =>
  facts.publications.map(({ publication, table, identified }) =>
    identified || (registration && installed.lacksIdentity)
      ? warning(
          `The publication "${publication}" includes ${table}.`,
          'A subscriber that is a PostgreSQL database needs the relay_* columns too.',
        )
      : error(
          `The publication "${publication}" includes ${table}, which has no replica identity, so every update of it fails.`,
          `Give it a primary key, or run: alter table ${table} replica identity full;`,
        ),
  );

/** Such an index lets the service overwrite an event for as long as it is pending, though it may have been sent. */
const upsertIndexes: Check = (facts) =>
  facts.upsertIndexes.map((name) =>
    warning(
      `The unique index ${name} lets an upsert change an event that has just been sent. It is then sent again, and consumers drop a repeated id.`,
      'Give the row a new id in the same update, or insert a new event instead.',
    ),
  );

const ALWAYS_RAISES = /^\s*begin\s+raise\s+(exception\b|')/i;
const PASSES_ROW_ON = /\breturn\b(?!\s+null\s*;)/i;

/** An append-only table cannot be leased or marked, and one that only pretends to delete would resend for ever. */
const vetoingTriggers: Check = ({ triggers }, { layout }) =>
  triggers
    .filter(({ body, decides }) => ALWAYS_RAISES.test(body) || (decides && !PASSES_ROW_ON.test(body)))
    .map(({ name, updates }) =>
      error(
        `The trigger "${name}" stops every ${updates ? 'update' : 'delete'} of ${layout.relation}, so no row could be marked published.`,
        `${updates ? 'Limit it to your own columns with UPDATE OF' : 'Leave "published" out of the mapping'}, or add --capture log.`,
      ),
    );

const rowSecurity: Check = ({ securedRoles }, { layout: { relation } }) =>
  securedRoles.map((role) =>
    error(
      `Row-level security on ${relation} would hide events from the role "${role}".`,
      `Run: alter role ${identifier(role)} bypassrls; or turn it off for this table.`,
    ),
  );

const foreignKeys: Check = (_facts, { layout }) =>
  layout.table.references.map(({ schema, name }) =>
    layout.mapping.published === 'delete'
      ? error(
          `${schema}.${name} has a foreign key to the table, so deleting a published row would change it or fail.`,
          'Leave "published" out of the mapping, and the relay adds a marker of its own.',
        )
      : warning(`${schema}.${name} has a foreign key to the table.`, 'Cleanup keeps the rows that it refers to.'),
  );

const CATALOGUE_NAMES: Readonly<Record<string, string>> = { bigint: 'int8', integer: 'int4' };
const HOLDS_TOKEN = /^(uuid|text|character varying(\((3[6-9]|[4-9]\d|\d{3,})\))?)$/;

const sharedColumns: Check = (_facts, { layout, columns }) =>
  layout.table.columns.flatMap(({ name, type, declared, nullable, filledBy }) => {
    const needed = columns[name];
    if (!needed) return [];
    const lease = LEASE_COLUMNS.includes(name);
    const alike = lease && (needed === 'text' ? HOLDS_TOKEN.test(declared) : type === 'timestamp');
    if ((alike || type === (CATALOGUE_NAMES[needed] ?? needed)) && nullable && !(lease && filledBy)) return [];
    return error(
      `The relay needs "${name}" as a nullable ${needed} with no default, and the table has it as ${declared}${nullable ? '' : ' not null'}.`,
      `Make way for it: alter table ${layout.relation} rename column ${name} to old_${name};`,
    );
  });

/** A pending value that is misspelt, or a boolean that means the opposite, would leave the outbox looking empty for ever. */
export const markerDefault = ({ markerDefault: initial }: Facts, { layout }: Pick<SchemaState, 'layout'>): Hazard[] => {
  const [marker] = markersOf(layout.mapping);
  if (!marker || !initial) return [];
  const problem = `New rows have "${marker.column}" = ${initial}, which the mapping does not list as pending.`;
  if (marker.pending) return unlistedStatus(layout, marker, initial, problem);
  const remedy = 'A boolean marker is true once published. Name another, or leave "published" out.';
  return initial === 'true' ? [error(problem, remedy)] : [];
};

/** A status that is not pending is an error if it differs from a pending one only by case. */
export function unlistedStatus(
  layout: Layout,
  { column, pending = [] }: Marker,
  status: string,
  problem: string,
): Hazard[] {
  const alike = pending.map(String).filter((value) => value.toLowerCase() === status.toLowerCase());
  if (alike.includes(status) || (alike.length > 0 && layout.typeOf(column) === 'citext')) return [];
  return [(alike.length > 0 ? error : warning)(problem, 'Add it to "pending" if such rows are to be sent.')];
}

const CHECKS: readonly Check[] = [
  structure,
  publications,
  vetoingTriggers,
  upsertIndexes,
  rowSecurity,
  foreignKeys,
  sharedColumns,
  markerDefault,
];
