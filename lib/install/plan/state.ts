import { isDeepStrictEqual } from 'node:util';
import { columnOf, findTable, placeFor, type Table, tableMissing } from '../../postgres/catalogue.ts';
import type { Queryable } from '../../postgres/connect.ts';
import { laterVersion, type Registration } from '../../store/registry.ts';
import type { Existing } from '../../table/cut-off.ts';
import { defaultTable } from '../../table/default-table.ts';
import { Layout } from '../../table/layout.ts';
import { DEFAULT_MAPPING, type Mapping, markersOf } from '../../table/mapping.ts';
import { checkFields } from '../../table/recognition/fit.ts';
import { recogniseMapping } from '../../table/recognition/recognise.ts';
import { LEASE_COLUMNS, relayColumns } from '../../table/relay-columns.ts';
import { missingPrivileges, type Privilege, privilegesOf } from '../schema/privileges.ts';
import { SHARED_OBJECTS } from '../schema/shared.ts';
import { readCutOff } from './backlog.ts';
import { type Change, missingObjects } from './change.ts';
import { identify } from './identity.ts';
import { type Installed, NOTHING_INSTALLED, readInstalled } from './installed.ts';

/** How an outbox should be. */
export interface OutboxDefinition {
  readonly table: string;
  /** For a table that was there first. @default the stored mapping, or else the one that the column names suggest */
  readonly mapping?: Mapping;
  /** What to do with the rows of a table that has no marker. Needed only if it has rows. */
  readonly existing?: Existing;
  /** Whether a trigger logs each commit, which fixes the order. @default as it is now, and true at first */
  readonly commitOrder?: boolean;
  /** A role to be given what the relay, cleanup and the operations commands need. */
  readonly grantTo?: string;
  /** For the outbox that log capture fills: its own columns, and the rest, which is asked afresh for each plan. */
  readonly newTable?: Table;
  readonly additions?: (sql: Queryable) => Promise<Additions>;
}

/** What an outbox needs beyond the usual. */
export interface Additions {
  readonly changes: readonly Change[];
  readonly privileges?: readonly Privilege[];
}

/** How an outbox should be, beside how it is. */
export interface SchemaState {
  readonly layout: Layout;
  readonly columns: Readonly<Record<string, string>>;
  /** The relay's columns that the table had before. */
  readonly keptColumns: readonly string[];
  readonly existing?: Existing;
  readonly commitOrder: boolean;
  readonly grantees: readonly string[];
  /** Absent if the table is yet to be created. */
  readonly oid?: number;
  readonly registration?: Registration;
  /** The registration points at another oid. */
  readonly detached?: boolean;
  /** They create what all outboxes share. */
  readonly registryChanges: readonly Change[];
  readonly addedChanges?: readonly Change[];
  readonly installed: Installed;
  /** The table is there, and no relay has been let onto it yet. */
  readonly adopting?: boolean;
  readonly remapped?: boolean;
  /** The new mapping has another idea of which rows are pending. */
  readonly remarked?: boolean;
  /** All that the grantees need, if any of them lacks one. */
  readonly toGrant: readonly Privilege[];
}

/** Reads the catalogue and the registry, and takes no lock on the table. */
export async function readSchemaState(sql: Queryable, wanted: OutboxDefinition): Promise<SchemaState> {
  const found = await findTable(sql, wanted.table);
  const { number, registration, detached, indexed, copied } = await identify(sql, found?.oid);
  const tooNew = laterVersion(wanted.table, registration?.version);
  if (tooNew) throw tooNew;
  const stored = registration ?? copied;
  const table = found ?? wanted.newTable ?? defaultTable(await placeFor(sql, wanted.table));
  if (!found && wanted.mapping && !isDeepStrictEqual(wanted.mapping, DEFAULT_MAPPING)) {
    throw tableMissing(wanted.table, ' for the mapping to describe');
  }
  const mapping = wanted.mapping ?? stored?.mapping ?? (found ? recogniseMapping(found) : DEFAULT_MAPPING);
  if (found) checkFields(found, mapping);

  const layout = new Layout(number, table, mapping);
  const columns = relayColumns(layout);
  const additions = await wanted.additions?.(sql);
  const privileges = [...privilegesOf(layout, Object.keys(columns)), ...(additions?.privileges ?? [])];
  const grantees = await existingRoles(sql, [...(registration?.grantees ?? []), wanted.grantTo ?? []].flat());
  const lacking = await Promise.all(grantees.map((role) => missingPrivileges(sql, privileges, role)));
  // In a copy of an outbox, the unmarked rows are pending, whatever was decided when the original was adopted.
  const existing = indexed && columnOf(table, 'relay_order') ? 'publish' : wanted.existing;

  return {
    layout,
    columns,
    keptColumns: stored?.keptColumns ?? sharedColumns(table, columns),
    existing: registration?.version === 0 ? await readCutOff(sql, layout) : existing,
    commitOrder: wanted.commitOrder ?? stored?.commitOrder ?? true,
    grantees,
    oid: found?.oid,
    registration,
    detached,
    registryChanges: await missingObjects(sql, SHARED_OBJECTS),
    addedChanges: additions?.changes,
    installed: await readInstalled(sql, found?.oid ?? 0, number),
    adopting: found !== undefined && !registration?.version,
    remapped: registration && !isDeepStrictEqual(registration.mapping, mapping),
    remarked: registration && !isDeepStrictEqual(markersOf(registration.mapping)[0], markersOf(mapping)[0]),
    toGrant: lacking.flat().length > 0 ? privileges : [],
  };
}

/** The state of a new outbox in a database that has the relay's schema, and nothing else that matters. */
export function blankState(layout: Layout, commitOrder: boolean): SchemaState {
  const empty = { keptColumns: [], grantees: [], registryChanges: [], toGrant: [] };
  const columns = relayColumns(layout);
  return { ...empty, layout, columns, commitOrder, installed: NOTHING_INSTALLED };
}

function sharedColumns(table: Table, columns: SchemaState['columns']): string[] {
  // With relay_order, the columns are ours: from a copy of an outbox, or from an ORM's migration.
  const candidates = columnOf(table, 'relay_order') ? LEASE_COLUMNS : Object.keys(columns);
  return candidates.filter((name) => columnOf(table, name));
}

async function existingRoles(sql: Queryable, names: readonly string[]): Promise<string[]> {
  if (names.length === 0) return [];
  const roles = await sql<{ name: string }[]>`
    select rolname as name from pg_roles where ${JSON.stringify(names)}::text::jsonb ? rolname order by 1`;
  return roles.map(({ name }) => name);
}
