import type { TableName } from '../../postgres/catalogue.ts';
import { PREPARED, type Queryable } from '../../postgres/connect.ts';
import { sqlFile } from '../../postgres/sql-file.ts';

const installedObjects = sqlFile(import.meta.url, 'installed.sql');

export interface InstalledIndex extends TableName {
  readonly valid: boolean;
  /** Part of a partitioned index. */
  readonly attached: boolean;
  readonly comment: string | null;
  /** The columns that it reads, by the names that they have now. */
  readonly columns: readonly string[];
}

interface InstalledFunction {
  readonly name: string;
  readonly signature: string;
  readonly isTrigger: boolean;
}

export interface InstalledTrigger {
  readonly name: string;
  readonly function: string;
  readonly schema: string;
  readonly body: string;
  /** The function belongs to the table's owner. */
  readonly owned: boolean;
  readonly hasArgument: boolean;
  /** Those of its UPDATE OF, by the names that they have now. */
  readonly columns: readonly string[];
  /** Enabled ALWAYS, on every partition too. */
  readonly always: boolean;
}

interface InstalledRelation {
  readonly name: string;
  readonly kind: 'sequence' | 'table';
  /** Another table's default uses it, as after CREATE TABLE ... LIKE. */
  readonly shared: boolean;
}

/** What a database holds of what `migrate` installs for one outbox. */
export interface Installed {
  /** The tables that hold the rows: the partitions, or the table itself. */
  readonly leaves: readonly (TableName & { readonly oid: number })[];
  readonly indexes: readonly InstalledIndex[];
  readonly routines: readonly InstalledFunction[];
  /** Its sequences and tables in the relay's schema. */
  readonly relations: readonly InstalledRelation[];
  /** The table's storage parameters, as `name=value`. */
  readonly options: readonly string[];
  readonly triggers: readonly InstalledTrigger[];
  /** On the column `relay_order`. */
  readonly comment?: string | null;
  readonly owner?: string | null;
  /** The table's owner may not append to the commit log. */
  readonly ownerCannotAppend?: boolean;
  readonly lacksDefaults?: boolean;
  /** A publication would make every update of the table fail. */
  readonly lacksIdentity?: boolean;
  /** Whether the database still has that table of version 2. */
  readonly hasOrderFaults?: boolean;
}

export const NOTHING_INSTALLED: Installed = {
  leaves: [],
  indexes: [],
  routines: [],
  relations: [],
  options: [],
  triggers: [],
};

/** Reads only the catalogue, so it takes no lock on the table. */
export async function readInstalled(sql: Queryable, tableOid: number, number: number): Promise<Installed> {
  const [installed] = await sql.unsafe<[Installed]>(installedObjects(), [tableOid, number], PREPARED);
  return installed;
}
