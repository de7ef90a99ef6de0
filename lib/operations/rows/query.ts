import { sqlFile } from '../../postgres/sql-file.ts';
import type { Layout } from '../../table/layout.ts';

const lockPickedSql = sqlFile<'table' | 'strength'>(import.meta.url, 'lock-picked.sql');

/** With row_security off, a policy that would hide rows raises an error, so an outbox never just looks empty. */
const ALWAYS = { row_security: 'off', jit: 'off', lock_timeout: '3s', enable_seqscan: 'off', work_mem: '32MB' };

const plans = (index: string, bitmap: string): Readonly<Record<string, string>> => ({
  ...ALWAYS,
  enable_indexscan: index,
  enable_bitmapscan: bitmap,
  enable_hashjoin: bitmap,
  enable_sort: bitmap,
  enable_mergejoin: 'off',
});

/**
 * A backlog changes faster than its statistics, so the planner gets only plans whose cost follows the batch size.
 * With sorting off, a lookup's ORDER BY names its index.
 */
export const INDEX_PLANS = { settings: plans('on', 'off') };

/** For reading a whole backlog: a bitmap scan visits each page once, where an index scan would jump between them. */
export const BITMAP_PLANS = { settings: plans('off', 'on') };

/** Collects a statement's parameters while its text is put together. */
export class Parameters {
  readonly values: unknown[] = [];

  add(value: unknown, type = 'text'): string {
    return `$${this.values.push(value)}::${type}`;
  }

  /** By way of text, because the driver would round a timestamp to milliseconds. */
  time(value: string): string {
    return this.add(value, 'text::timestamptz');
  }
}

/**
 * Names one version of row `t`, so whatever was true of the row holds for as long as this finds it.
 * It includes the file, because VACUUM FULL can move another row of the same transaction to the same ctid.
 */
export const LOCATOR = `concat_ws('/', t.tableoid, t.ctid, t.xmin, pg_relation_filenode(t.tableoid))`;

/** A subquery that locks the rows whose locators are in `$1`. */
export const lockPicked = (layout: Layout, strength: 'update' | 'no key update'): string =>
  lockPickedSql({ table: layout.relation, strength });
