import type { TableName } from '../../postgres/catalogue.ts';
import { identifier } from '../../postgres/quote.ts';
import { wrapLines } from '../../postgres/wrap.ts';
import { definitionOf, type Index, indexesOf, shortHash } from '../../table/indexes.ts';
import { type Change, change } from './change.ts';
import type { InstalledIndex } from './installed.ts';
import type { SchemaState } from './state.ts';

export interface IndexBuild {
  readonly name: string;
  /** To be run outside any transaction. */
  readonly statement: string;
}

/** What one index needs: a build on the table, or one on each partition. */
export type IndexBuilds = readonly [IndexBuild, ...IndexBuild[]];

interface IndexChanges {
  /** Drops what an interrupted build left, which frees its name. */
  readonly repairs: Change[];
  readonly concurrent: { readonly index: string; readonly builds: IndexBuilds }[];
  /** Quick once the builds are done. */
  readonly finish: Change[];
}

export const CONCURRENT_BUILD = 'create index concurrently ';

export const dropIndex = ({ schema, name }: TableName): string => `drop index ${identifier(schema, name)}`;

/** With `atOnce`, indexes are built in the transaction, which blocks writers for as long as it takes. */
export function indexChanges(state: SchemaState, atOnce: boolean): IndexChanges {
  const { layout, installed } = state;
  const { table, relation } = layout;
  const wanted = indexesOf(layout);
  const wantedAs = ({ name }: InstalledIndex): Index | undefined => wanted.find((index) => name.startsWith(index.name));
  const broken = installed.indexes.filter((index) => !index.valid || readsOtherColumns(index, wantedAs(index)));
  const sound = installed.indexes.filter((index) => !broken.includes(index));
  const built = new Set(sound.map(({ name }) => name));
  const missing = wanted.filter(({ name }) => !built.has(name));

  // A partitioned index cannot be built concurrently, but it takes up matching indexes that its partitions have.
  const concurrent = (atOnce ? [] : missing).flatMap((index) => {
    const [first, ...others] = installed.leaves.flatMap((leaf) => {
      const target = identifier(leaf.schema, leaf.name);
      const name = table.partitioned ? `${index.name}_${shortHash(target)}` : index.name;
      const statement = wrapLines(`${CONCURRENT_BUILD}${name} on ${target}${definitionOf(index)}`);
      return built.has(name) ? [] : { name, statement };
    });
    return first ? { index: index.name, builds: [first, ...others] as const } : [];
  });
  const direct = (table.partitioned || atOnce ? missing : []).map((index) =>
    wrapLines(`-- Finds ${index.purpose}.\ncreate index ${index.name} on ${relation}${definitionOf(index)}`),
  );

  const uncomments = sound
    .filter((index) => index.comment?.startsWith('outbox-relay ') && wantedAs(index))
    .map(({ schema, name }) => `comment on index ${identifier(schema, name)} is null`);
  const drops = (indexes: InstalledIndex[]): string[] => indexes.filter(({ attached }) => !attached).map(dropIndex);
  return {
    repairs: change('drop an index that is not valid', drops(broken), true),
    concurrent,
    finish: [
      ...change("create the relay's indexes", direct, true),
      ...change('remove the comments on indexes, which some tools that clone schemas cannot copy', uncomments),
      ...change('drop an index that is no longer used', drops(sound.filter((index) => !wantedAs(index))), true),
    ],
  };
}

/** An index follows a renamed column, although a new column may have taken the old name. */
function readsOtherColumns({ columns }: InstalledIndex, wanted: Index | undefined): boolean {
  if (!wanted) return false;
  return columns.some((name) => !name.startsWith('relay_') && !definitionOf(wanted).includes(identifier(name)));
}
