import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { typePrefix } from '../../destinations/payload-key.ts';
import { OutboxError } from '../../errors.ts';
import type { Preview } from '../changes/change.ts';
import { describeSelection } from '../history/entry.ts';
import { defineOperation } from '../operation.ts';
import { tableOf } from '../target.ts';
import { count, someOf } from '../wording.ts';
import { searchArchive } from './archived.ts';
import { readRepairs } from './repairs.ts';
import {
  type Choice,
  choice,
  countInTables,
  describeKept,
  describeUnreached,
  type Stores,
  withStores,
} from './stores.ts';

const NO_AGGREGATES = 'Kept whole: every row, since this outbox has no aggregate ids to find them by.';
/** No object has it, so a write on this condition proves the permission and changes nothing. */
const NO_ETAG = `"${'0'.repeat(32)}"`;

const tally = z.strictObject({
  ...{ rows: z.int(), kept: z.int(), referenced: z.int(), repairs: z.int(), objects: z.int(), archived: z.int() },
  types: z.array(z.string().nullable()),
  /** The payload bucket has only a digest of each type. */
  typeDigests: z.array(z.string()),
  /** How far the archive has been read. */
  after: z.string().optional(),
});
export type Tally = z.output<typeof tally>;

export interface ErasePreview extends Preview<Choice & { change: string }> {
  readonly kept: readonly string[];
  readonly unreached: readonly string[];
}

/** Reading the archive takes steps: ask again with `tally` until there is none. It proves each permission on the way. */
export const previewErase = defineOperation({
  access: 'erase',
  readOnly: true,
  request: choice.extend({ tally: tally.optional() }),
  run: (target, { tally, ...chosen }): Promise<ErasePreview | { tally: Tally }> =>
    withStores(target, chosen, async (stores) => {
      const found = tally ?? (await tallyOutsideArchive(stores));
      found.after = await searchArchive(stores, found.after, async ({ records, repairs, payloadKeys }, rewrite) => {
        if (found.archived === 0) await rewrite(NO_ETAG);
        found.archived += records.length;
        found.repairs += repairs;
        found.objects += payloadKeys.length;
        found.types = [...new Set([...found.types, ...records.map((record) => record.aggregate_type)])];
        return true;
      });
      if (found.after !== undefined) return { tally: found };

      const request = { ...chosen, aggregateType: chosen.aggregateType ?? onlyType(found) };
      const parts = [
        count(found.rows, 'row'),
        `${count(found.repairs, 'old payload')} in the journal`,
        stores.payloads && `${count(found.objects, 'object')} in the payload bucket`,
        stores.archive && `${count(found.archived, 'event')} in the archive ${stores.archive.location.bucket}`,
      ];
      const waiting = found.objects > 0 ? ' A consumer that has yet to fetch one of those objects will fail.' : '';
      return {
        table: tableOf(stores.outbox),
        rows: found.rows + found.repairs + found.objects + found.archived,
        selection: describeSelection(request),
        consequence: `This deletes ${parts.filter(Boolean).join(', ')}. It cannot be undone.${waiting}`,
        request: { ...request, change: randomUUID() },
        kept:
          stores.outbox.layout.mapping.aggregateId === undefined ? [NO_AGGREGATES] : await describeKept(stores, found),
        unreached: await describeUnreached(stores),
      };
    }),
});

async function tallyOutsideArchive(stores: Stores): Promise<Tally> {
  const { payloads } = stores;
  const rows = await countInTables(stores);
  const repairs = await readRepairs(stores);
  const objects = (await payloads?.list(repairs)) ?? [];
  await payloads?.assertWritable();
  const types = [...new Set([...rows.types, ...repairs.map(({ aggregateType }) => aggregateType)])];
  const typeDigests = [...new Set(payloads?.typesOf(objects))];
  return { ...rows, repairs: repairs.length, objects: objects.length, archived: 0, types, typeDigests };
}

/** Order 7 and customer 7 are two aggregates. Events with no type go with the one type that there is. */
function onlyType({ types, typeDigests }: Tally): string | undefined {
  const digests = new Set([...types.map(typePrefix), ...typeDigests]);
  const untyped = digests.delete(typePrefix(null));
  const named = types.filter((type) => type !== null);
  if (digests.size <= 1) return untyped ? undefined : named[0];
  const problem = `Aggregates of ${digests.size} types have this id: ${someOf(named, named.length, digests.size)}.`;
  throw new OutboxError('BAD_SETTING', problem, 'Choose one with --aggregate-type. Nothing was changed.');
}
