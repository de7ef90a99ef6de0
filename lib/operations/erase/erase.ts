import type { Entry } from '../../store/journal.ts';
import { takingTurns } from '../../waiting.ts';
import { entryOf, journalled, type Outcome, readRecorded, recordAlone } from '../changes/change.ts';
import { defineOperation } from '../operation.ts';
import { count } from '../wording.ts';
import { searchArchive } from './archived.ts';
import { clearRepairs, readRepairs } from './repairs.ts';
import { choice, countInTables, describeKept, describeUnreached, type Stores, withStores } from './stores.ts';
import { deleteFromTable } from './table.ts';

export interface Erased extends Outcome {
  /** Once done: where the aggregate's data may still be. */
  readonly unreached: readonly string[];
}

/** Whatever is deleted, that which leads to it goes later, so a run that is cut short can simply be repeated. */
export const erase = defineOperation({
  access: 'erase',
  summary: "remove one aggregate's payloads and headers from every store",
  request: choice.extend(journalled),
  run: (target, { change, reason, ...chosen }): Promise<Erased> =>
    withStores(target, chosen, async (stores) => {
      const { outbox } = stores;
      const entry = entryOf(target, 'erase', { change, reason }, chosen);
      const [journal] = await outbox.query<{ after: string | null }>(
        `select max(state ->> 'after' collate "C") as after from outbox_relay.history where outbox = $1 and change = $2`,
        [outbox.layout.number, change],
      );
      const after = journal?.after ?? undefined;
      // The tables come first, so that a row which cleanup takes meanwhile is found in the archive.
      const more =
        (!after && (await eraseOutsideArchive(stores, entry))) || (await eraseArchived(stores, entry, after));

      const changed = (await readRecorded([outbox], change)).get(outbox.layout.number) ?? 0;
      const summary = `Erased ${count(changed, 'stored event')}, and any old and large payloads.`;
      const outcome = { done: !more, changed, summary, waiting: null };
      if (more) return { ...outcome, leftAlone: [], unreached: [] };
      const left = await countInTables(stores);
      const locked = left.rows > 0 ? [`Left: ${count(left.rows, 'row')}, locked or new. Run the command again.`] : [];
      return {
        ...outcome,
        leftAlone: [...locked, ...(await describeKept(stores, left))],
        unreached: await describeUnreached(stores),
      };
    }),
});

/** One step. Returns whether there is more. */
async function eraseOutsideArchive(stores: Stores, entry: Entry): Promise<boolean> {
  const { outbox, payloads, source } = stores;
  // Once rows have gone, the steps before them are done.
  if (!(await readRecorded([outbox], entry.change)).get(outbox.layout.number)) {
    await countInTables(stores);
    // S3 has no part in a transaction, so the entry comes before the first deletion there.
    await recordAlone(outbox, entry, 0);
    await payloads?.delete(await payloads.list(await readRepairs(stores)));
    await clearRepairs(stores);
    await source?.delete(entry);
  }
  return deleteFromTable(stores, entry);
}

async function eraseArchived(stores: Stores, entry: Entry, from: string | undefined): Promise<boolean> {
  const { outbox, payloads } = stores;
  // Objects are visited side by side, and the journal tells a change's rows apart by their times.
  const inTurn = takingTurns(1);
  const after = await searchArchive(stores, from, async ({ ids, payloadKeys, etag }, rewrite) => {
    await payloads?.delete(payloadKeys);
    await clearRepairs(stores, ids);
    // False if somebody has changed the object meanwhile, as another erasure does.
    const removed = await rewrite(etag);
    if (removed) await inTurn(() => recordAlone(outbox, entry, ids.length));
    return removed;
  });
  if (after !== undefined) await recordAlone(outbox, { ...entry, state: { after } }, 0);
  return after !== undefined;
}
