import { hash } from 'node:crypto';
import { joinTableName, type TableName } from '../../postgres/catalogue.ts';
import { PREPARED, type Queryable } from '../../postgres/connect.ts';
import { wrapJson } from '../../postgres/wrap.ts';
import { findRegistration, hasRegistry, type Registration } from '../../store/registry.ts';
import { parseMapping } from '../../table/mapping.ts';
import { PREFIX } from '../../table/relay-columns.ts';

/** Numbers below this are counted up from 1. The rest are made from a table's name, where there is no database to ask. */
const FIRST_DERIVED_NUMBER = 100_000_000;
const INDEX_NUMBER = `substring(relname from '^${PREFIX}[a-z]+_([0-9]{1,9})_')::int`;
/**
 * A query: the outbox numbers that the names of indexes hold. Every outbox has a "pending" index, or before version 3
 * a "line". This reads a name for each outbox, and a regular expression that captures would cost ten times as much as split_part.
 */
export const INDEXED_NUMBERS = `select split_part(relname, '_', 4)::int from pg_class
  where relname ~ '^${PREFIX}(pending|line)_[0-9]{1,9}_'`;

const COMMENT_PREFIX = 'outbox-relay ';

/** What a column's comment repeats of the registry's row, because dumps of a schema or a table leave that row behind. */
export type CopiedSettings = Pick<Registration, 'mapping' | 'commitOrder' | 'keptColumns'>;

/** Which outbox a table is. */
export interface Identity {
  readonly number: number;
  readonly registration?: Registration;
  /** The registration is this table's, but points at another oid: the table was dropped and restored. */
  readonly detached?: boolean;
  /** The table has an outbox's indexes, so it is one or a copy of one. */
  readonly indexed?: boolean;
  readonly copied?: CopiedSettings;
}

export function settingsComment({ mapping, commitOrder, keptColumns }: CopiedSettings): string {
  return COMMENT_PREFIX + wrapJson({ mapping, commitOrder, keptColumns });
}

export function readSettingsComment(comment?: string | null): CopiedSettings | undefined {
  if (!comment?.startsWith(COMMENT_PREFIX)) return undefined;
  try {
    const settings = JSON.parse(comment.slice(COMMENT_PREFIX.length));
    parseMapping(settings.mapping);
    return settings;
  } catch {
    // Somebody has edited it, and the next migration writes it again.
    return undefined;
  }
}

export function derivedNumber(table: TableName): number {
  const digest = Number.parseInt(hash('sha256', joinTableName(table)).slice(0, 12), 16);
  return FIRST_DERIVED_NUMBER + (digest % (9 * FIRST_DERIVED_NUMBER));
}

/** Goes by the registry, and then by the table's own indexes, which every kind of copy keeps. */
export async function identify(sql: Queryable, tableOid: number | undefined): Promise<Identity> {
  const registration = tableOid ? await findRegistration(sql, tableOid) : undefined;
  if (registration) return { number: registration.number, registration };

  const registry = await hasRegistry(sql);
  // Version 2 kept the settings in the comment of an index.
  const marks = await sql.unsafe<{ number: number | null; comment: string | null }[]>(
    `select ${INDEX_NUMBER} as number, obj_description(c.oid, 'pg_class') as comment
    from pg_index join pg_class c on c.oid = indexrelid where indrelid = $1
    union all
    select null, col_description(attrelid, attnum) from pg_attribute where attrelid = $1 and attname = 'relay_order'
    order by 1 desc nulls last`,
    [tableOid ?? 0],
    PREPARED,
  );
  const copied = marks.map(({ comment }) => readSettingsComment(comment)).find(Boolean);
  const number = marks[0]?.number;
  if (!number) return { number: await nextNumber(sql, registry), copied };

  const copy = { indexed: true, copied };
  const holder = registry ? await findHolder(sql, number) : undefined;
  if (!holder) return { ...copy, number };
  if (holder.genuine) return { ...copy, number: await nextNumber(sql, registry) };
  return { number, registration: await findRegistration(sql, holder.oid), detached: true };
}

/** The relation that the registry gives for a number. It is genuine if it has that outbox's indexes, or soon will. */
async function findHolder(sql: Queryable, number: number): Promise<{ oid: number; genuine: boolean } | undefined> {
  const [holder] = await sql.unsafe<{ oid: number; genuine: boolean }[]>(
    `select relation::oid as oid,
      number in (select ${INDEX_NUMBER} from pg_index join pg_class c on c.oid = indexrelid where indrelid = relation)
      or version = 0 and exists (select from pg_class where oid = relation) as genuine
    from outbox_relay.outboxes where number = $1`,
    [number],
  );
  return holder;
}

/** The first number above the registry's that no copy uses, since one may be yet to be migrated. */
async function nextNumber(sql: Queryable, registry: boolean): Promise<number> {
  const highest = `select max(number) from outbox_relay.outboxes where number < ${FIRST_DERIVED_NUMBER}`;
  // A hash is hexadecimal, so these two names enclose all that begin with the number.
  const indexed = (kind: string): string => `exists (select from pg_class
    where relname between format('${PREFIX}${kind}_%s_', n)::name and format('${PREFIX}${kind}_%s_g', n)::name)`;
  const [{ next }] = await sql.unsafe<[{ next: number }]>(
    `with recursive tried(n) as (
      select coalesce((${registry ? highest : 'null'}), 0) + 1
      union all
      select n + 1 from tried where ${indexed('pending')} or ${indexed('line')}
        or (select true from pg_class where relname in (('sequence_' || n)::name, ('turn_' || n)::name)
          and relkind = 'S' limit 1))
    select max(n) as next from tried`,
    [],
    PREPARED,
  );
  return next;
}
