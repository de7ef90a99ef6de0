import * as z from 'zod';
import { bucketName, setting, trueOrFalse } from '../../settings.ts';
import { Archive, describeForeign, locateArchive, spelling } from '../archive.ts';
import { text } from '../fields.ts';
import { readPolicy } from '../state.ts';
import type { Target } from '../target.ts';
import { count } from '../wording.ts';
import { PayloadObjects } from './payloads.ts';
import { countUnattributed } from './repairs.ts';
import { SourceRows } from './source.ts';
import { assertMayErase, countInTable, type Erasure, type RowCounts } from './table.ts';

export const choice = z.strictObject({
  aggregate: setting(text, "The aggregate's id", { value: 'id' }),
  aggregateType: setting(text.optional(), 'Its type, if aggregates of several types have this id', { value: 'type' }),
  includeKept: setting(trueOrFalse.optional(), 'Also delete the rows that cleanup would keep for the service'),
  includeOthers: setting(trueOrFalse.optional(), 'Also take the S3 objects that another outbox has stored'),
  payloadBucket: setting(bucketName.optional(), "The S3 bucket of the relay's large payloads", {
    value: 'name',
    unset: "with --stack, the stack's",
  }),
  archiveBucket: setting(bucketName.optional(), "The S3 bucket of cleanup's archive", {
    value: 'name',
    unset: "the stack's, if it has one",
  }),
});
export type Choice = z.output<typeof choice>;

/** Everywhere that an aggregate's payloads can be. */
export interface Stores extends Erasure {
  readonly source?: SourceRows;
  readonly payloads?: PayloadObjects;
  readonly archive?: Archive;
}

export async function withStores<T>(target: Target, chosen: Choice, work: (stores: Stores) => Promise<T>): Promise<T> {
  const { outbox, deployment } = await target.open();
  const policy = deployment ?? (await readPolicy(outbox));
  const { layout } = outbox;
  const erasure = {
    outbox,
    aggregate: spelling(chosen.aggregate, layout.typeOf(layout.mapping.aggregateId)),
    aggregateType: chosen.aggregateType && spelling(chosen.aggregateType, layout.typeOf(layout.mapping.aggregateType)),
    includeKept: chosen.includeKept,
    includeOthers: chosen.includeOthers,
    retention: policy.retention,
  };
  const source = await SourceRows.open(erasure);
  await assertMayErase(outbox, [layout.relation, ...(source ? [source.relation] : [])]);
  const payloadBucket = chosen.payloadBucket ?? deployment?.payloadBucket;
  const payloads = payloadBucket ? await PayloadObjects.open(erasure, payloadBucket) : undefined;
  const location = await locateArchive(outbox, chosen.archiveBucket ?? policy.archiveBucket);
  const archive = location && (await Archive.open(location));
  return work({ ...erasure, source, payloads, archive }).finally(() => {
    payloads?.bucket.close();
    archive?.bucket.close();
  });
}

/** In the outbox and in a captured table together. Refuses while an event is still to be sent. */
export async function countInTables(stores: Stores): Promise<RowCounts> {
  await stores.source?.assertCaptured();
  const [own, source] = [await countInTable(stores), await stores.source?.count()];
  const sum = (key: 'rows' | 'kept' | 'referenced'): number => own[key] + (source?.[key] ?? 0);
  const types = [...own.types, ...(source?.types ?? [])];
  return { rows: sum('rows'), kept: sum('kept'), referenced: sum('referenced'), types };
}

/** What stays whole, as sentences. */
export async function describeKept(stores: Stores, counts: Pick<RowCounts, 'kept' | 'referenced'>): Promise<string[]> {
  const { kept, referenced } = counts;
  const foreign = stores.includeOthers ? 0 : await countForeign(stores);
  return [
    kept > 0 &&
      `Kept whole: ${count(kept, 'row')} that cleanup would keep for the service. --include-kept deletes those too.`,
    referenced > 0 &&
      `Kept whole: ${count(referenced, 'row')} that a foreign key refers to. Remove the references first.`,
    foreign > 0 && `Kept whole: ${describeForeign(foreign)}`,
  ].filter((line) => line !== false);
}

async function countForeign({ payloads, archive }: Stores): Promise<number> {
  let objects = (await payloads?.countForeign()) ?? 0;
  for await (const key of archive?.keys() ?? []) if (archive?.isForeign(key)) objects++;
  return objects;
}

export async function describeUnreached(stores: Stores): Promise<string[]> {
  const repairs = await countUnattributed(stores);
  return [
    !stores.payloads && 'a payload bucket, if the relay has one: name it with --payload-bucket',
    !stores.archive && 'an archive, if cleanup has written one: name it with --archive-bucket',
    stores.payloads && 'large payloads that were sent under another source',
    stores.payloads?.upgraded && 'large payloads from before 0.3.0 whose rows are gone unarchived',
    stores.archive && 'events that were archived under an earlier name of the table',
    repairs > 0 && `${count(repairs, 'old payload')} in the journal whose aggregate is not known`,
    'database backups, the WAL, and dead rows until a vacuum',
    'old object versions in a versioned bucket',
    "messages in queues, dead-letter queues and the destination's own archive",
    'the consumers\' own data, and their inboxes until "erase --inbox" is run on each',
    "the aggregate's id in the journal",
  ].filter((line) => typeof line === 'string');
}
