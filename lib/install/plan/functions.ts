import type { Queryable } from '../../postgres/connect.ts';
import { literal } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { microseconds, utcText } from '../../postgres/time.ts';
import { wrapLines } from '../../postgres/wrap.ts';
import { createFunctions, functionsOf } from '../../store/functions.ts';
import type { Registration } from '../../store/registry.ts';
import { type Change, change } from './change.ts';
import { updateRegistration } from './changes.ts';
import type { InstalledFunction } from './installed.ts';
import type { SchemaState } from './state.ts';

const releasesInUse = sqlFile(import.meta.url, 'releases-in-use.sql');
const firstReleaseMoment = sqlFile<'name' | 'time' | 'clock' | 'order' | 'turn'>(
  import.meta.url,
  'first-release-moment.sql',
);

/** The fingerprints of the releases that must go on working after an upgrade. Null stands for 0.1.0. */
export async function findReleasesInUse(
  sql: Queryable,
  registration: Registration,
  hasHeartbeats: boolean,
): Promise<(string | null)[]> {
  const seen = hasHeartbeats
    ? await sql.unsafe<{ fingerprint: string | null }[]>(releasesInUse(), [registration.number])
    : [];
  if (seen.length > 0) return seen.map(({ fingerprint }) => fingerprint);
  // No relay has run, and a rollback would return to the release that was installed last.
  return [registration.version === 1 ? null : registration.routines];
}

/** The functions of other releases, parted into those that this migration keeps and those that it drops. */
export function otherFunctions(state: SchemaState): { kept: InstalledFunction[]; unused: InstalledFunction[] } {
  const { layout, installed, releasesInUse, remarked, later } = state;
  const ours = functionsOf(layout).fingerprint;
  const isOurs = ({ fingerprint }: InstalledFunction): boolean => fingerprint === ours;
  const others = installed.routines.filter((routine) => !routine.isTrigger && !isOurs(routine));
  // Only an upgrade drops any. If a repeated migration did, it would take away the release to roll back to.
  if (later || installed.routines.some(isOurs)) return { kept: others, unused: [] };
  // 0.1.0's claim does not check the mapping, and would go on setting the old marker.
  const needed = ({ fingerprint }: InstalledFunction): boolean =>
    releasesInUse.includes(fingerprint) && !(remarked && fingerprint === null);
  return { kept: others.filter(needed), unused: others.filter((routine) => !needed(routine)) };
}

/** The functions and the mapping that they were made from change together. */
export function functionChanges(state: SchemaState): Change[] {
  const { layout, installed, remapped } = state;
  const { fingerprint } = functionsOf(layout);
  const missing = createFunctions(layout)
    .map(wrapLines)
    .filter((text) => !installed.routines.some(({ name, body }) => text.includes(`${name}(`) && text.includes(body)));
  const mapping = remapped ? `, mapping = ${literal(JSON.stringify(layout.mapping, null, 2))}` : '';
  return [
    ...change('install the database functions', [
      ...missing,
      (missing.length > 0 || mapping !== '') && updateRegistration(state, `routines = '${fingerprint}'${mapping}`),
    ]),
    ...change(
      'drop the functions of releases that no longer run',
      otherFunctions(state).unused.map(({ signature }) => `drop function ${signature}`),
    ),
  ];
}

/** While 0.1.0 can be rolled back to, its operations must see the rows that are numbered from the clock. */
export function rollbackChanges(state: SchemaState): Change[] {
  const { layout } = state;
  const name = layout.object('moment');
  const there = otherFunctions(state).kept.find((routine) => routine.name === name);
  if (!there) return [];
  const text = wrapLines(
    firstReleaseMoment({
      name,
      time: utcText('now()'),
      clock: microseconds('now()'),
      order: literal(layout.object('order')),
      turn: literal(layout.object('turn')),
    }),
  );
  return change('prepare for a rollback to 0.1.0', [!text.includes(there.body) && text]);
}

/** 0.1.0 numbers rows from a sequence, which goes with its functions. The column's default has been replaced by now. */
export function oldSequenceChanges(state: SchemaState): Change[] {
  const sequence = state.installed.relations.find(({ name }) => name === state.layout.object('order'));
  if (!sequence || sequence.shared || otherFunctions(state).kept.some(({ fingerprint }) => fingerprint === null))
    return [];
  return change('drop the sequence of release 0.1.0', [`drop sequence ${sequence.name}`]);
}
