import type { TableName } from '../../catalogue.ts';
import { identifier } from '../../quote.ts';
import { indexesOf, shortHash } from '../../schema/indexes.ts';
import { type Change, change } from './changes.ts';
import type { InstalledIndex } from './installed.ts';
import type { State } from './state.ts';

export interface IndexChanges {
  /** Drops what an interrupted build left, which frees its name. */
  readonly repairs: Change[];
  /** Each is one statement, to be run outside any transaction. */
  readonly builds: Change[];
  /** Quick once the builds are done. */
  readonly finish: Change[];
}

export const CONCURRENT_BUILD = 'create index concurrently ';

export const dropIndex = ({ schema, name }: TableName): string => `drop index ${identifier(schema, name)}`;

export function indexChanges({ layout, installed, oid }: State): IndexChanges {
  const { table, relation } = layout;
  const wanted = Object.entries(indexesOf(layout));
  const built = (index: string): boolean => installed.indexes.some(({ name, valid }) => name === index && valid);
  const missing = wanted.filter(([name]) => !built(name));

  // A partitioned index cannot be built concurrently, but it takes up matching indexes that its partitions have.
  const builds = missing.flatMap(([index, definition]) =>
    installed.leaves.flatMap((leaf) => {
      const target = identifier(leaf.schema, leaf.name);
      const name = table.partitioned ? `${index}_${shortHash(target)}` : index;
      return change(`build the index ${name}`, [
        !built(name) && `${CONCURRENT_BUILD}${name} on ${target} ${definition}`,
      ]);
    }),
  );
  const direct = table.partitioned || !oid ? missing : [];

  const own = installed.indexes.filter(({ attached }) => !attached);
  const obsolete = ({ name, valid }: InstalledIndex): boolean =>
    valid && !wanted.some(([index]) => name.startsWith(index));
  return {
    repairs: change('drop an index that is not valid', own.filter(({ valid }) => !valid).map(dropIndex), true),
    builds,
    finish: [
      ...direct.flatMap(([name, definition]) =>
        change(`create the index ${name}`, [`create index ${name} on ${relation} ${definition}`], true),
      ),
      ...change('drop an index that is no longer used', own.filter(obsolete).map(dropIndex), true),
    ],
  };
}
