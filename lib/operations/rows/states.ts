import type { Layout } from '../../table/layout.ts';

/** Sequences taken from the clock lie above this. Lower ones were given by a replay, to rows from before adoption. */
export const FIRST_CLOCK_SEQUENCE = 1_000_000_000_000_000;

/**
 * Published before adoption, or since: the first column of the published index. A plain `= false` would be rewritten
 * to IS NOT NULL, which the planner does not match with that index.
 */
export const publishedBeforeAdoption = (layout: Layout, ...either: boolean[]): string =>
  `${layout.row('t').published} and (t.relay_order is null) = any(array[${either}])`;

/**
 * The service's own creation time of row `t`, or else ours, which for an older row is the time of adoption.
 * It also stands in for the publish time of a row that another relay marked with only a flag or a status.
 */
export const creationTime = (layout: Layout): string => `coalesce(${layout.row('t').creationTimes.join(', ')})`;

/** Row `t`'s error, or null if it is blank. */
export const ERROR = `case when t.relay_error ~ '[^[:space:]]' then t.relay_error end`;

/** Row `t`'s error with numbers and ids masked, so that events which failed in the same way have the same cause. */
export const CAUSE = `regexp_replace(coalesce(left(${ERROR}, 200), 'unknown'), '[[:<:]][0-9a-f-]*[0-9][0-9a-f-]*[[:>:]]', '#', 'g')`;
