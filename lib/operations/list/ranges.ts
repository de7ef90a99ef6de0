import { INSERT_ORDER } from '../../table/commit-order.ts';
import type { Layout } from '../../table/layout.ts';
import { creationTime, publishedBeforeAdoption } from '../rows/states.ts';

/** An expression over row `t`, and its type. */
export type Key = readonly [sql: string, type: string];

/** A stretch of the index of published rows, in a total order. */
export interface Range {
  readonly where: string;
  /** The index's leading column, if `where` fixes it. The planner wants it in the ORDER BY all the same. */
  readonly fixed?: string;
  /** The index's other columns, and then what breaks their ties. None changes while the row stays in the range. */
  readonly keys: readonly Key[];
  /** Set if the index does not have that order, so that a page may have to sort the range. */
  readonly sorts?: boolean;
  /** Set if the first key is the publish time, which a search can bound in the index. */
  readonly byPublishTime?: boolean;
}

/** What orders rows that the relay knows nothing of: a serial key, or else the creation time. */
export function ageKey(layout: Layout): Key {
  const [name, another] = layout.table.primaryKey;
  if (name && !another && /^int[248]$/.test(layout.column(name).type)) return [layout.row('t').column(name), 'bigint'];
  return [`coalesce(${creationTime(layout)}, '-infinity')`, 'timestamptz'];
}

/** Tells an event from every other, in any state. It is a hash, because an id can be megabytes long. */
export function identityOf(layout: Layout): string {
  const id = `coalesce(${layout.row('t').ownId}, ${INSERT_ORDER}::text, t.ctid::text) collate "C"`;
  return `hashtextextended(${id}, coalesce(hashfloat8(date_part('epoch', ${creationTime(layout)})), 0))`;
}

/** The ranges that hold the published rows, newest first. */
export function publishedRanges(layout: Layout): Range[] {
  if (layout.mapping.published === 'delete') return [];
  const identity: Key = [identityOf(layout), 'bigint'];
  const time = layout.row('t').column(layout.publishedColumn);
  const dated = (beforeAdoption: boolean, tie: Key): Range => ({
    where: `${publishedBeforeAdoption(layout, beforeAdoption)} and ${time} is not null`,
    fixed: '(t.relay_order is null)',
    keys: [[time, layout.column(layout.publishedColumn).type], tie, identity],
    byPublishTime: true,
  });
  const undated = `${publishedBeforeAdoption(layout, false, true)} and ${time} is null`;
  return [
    dated(false, ['t.relay_order', 'bigint']),
    dated(true, ageKey(layout)),
    { where: undated, keys: [ageKey(layout), identity], sorts: true },
  ];
}
