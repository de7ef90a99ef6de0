import type { Layout } from '../../table/layout.ts';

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

/** With statistics from an empty backlog, nested loops would compare every row of a join with every other. */
export const HASH_JOINS = { settings: { ...BITMAP_PLANS.settings, enable_nestloop: 'off' } };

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

/** A FROM item `picked`: the locators in `$1`, taken apart. `n` is a locator's position in that list. */
export const PICKED = `(
  select n, locator, split_part(locator, '/', 1)::oid as tableoid, split_part(locator, '/', 2)::tid as ctid
  from unnest($1::text[]) with ordinality given(locator, n)) picked`;

/** Row `t` is the version that `picked` names. */
export const IS_PICKED = `t.ctid = picked.ctid and t.tableoid = picked.tableoid and ${LOCATOR} = picked.locator`;

/** Locks the picked rows without waiting. `missed` is set if a row has changed since, or is locked already. */
export const lockPicked = (layout: Layout, strength: 'update' | 'no key update'): string => `
  select picked.*, not exists (
    select from ${layout.relation} t where ${IS_PICKED} for ${strength} skip locked) as missed
  from ${PICKED}`;
