import { OutboxError } from '../../errors.ts';
import { runAll, withMigrationLock } from '../../install/apply/locks.ts';
import { dropStatements } from '../../install/plan/change.ts';
import { removeOutbox } from '../../install/uninstall.ts';
import { readBinding } from '../../store/binding.ts';
import type { Outbox } from '../../store/outbox.ts';
import { captureNumberOf } from '../../table/captured.ts';
import { objectsOf, SHARED_OBJECTS } from '../schema/objects.ts';
import { exclusively } from '../sessions.ts';
import { markSent } from '../source/mark-sent.ts';
import { readCapture } from '../state.ts';
import { captureTheRest } from '../stream/background.ts';
import { dropSlot } from './slot.ts';

interface StopOptions {
  /** The deployment that is leaving, as it was named to `migrate`. The slot stays while another uses it. */
  readonly owner?: string;
  readonly signal?: AbortSignal;
}

/** Captures what the slot still holds, and then drops it and the publication. Every table stays. */
export async function stopCapture(
  outbox: Outbox,
  { owner, signal }: StopOptions = {},
): Promise<'stopped' | 'shared' | 'not-captured'> {
  const number = captureNumberOf(outbox.layout.table);
  if (number === undefined) return 'not-captured';
  return exclusively(outbox.sql, signal, async (sql) => {
    if (owner !== undefined) {
      const alone =
        await sql`select from outbox_relay.captures where number = ${number} and owners = array[${owner}::text]`;
      if (alone.count === 0) {
        await sql`update outbox_relay.captures set owners = array_remove(owners, ${owner}::text) where number = ${number}`;
        return 'shared';
      }
    }

    const { phase, slot, names } = await readCapture(sql, number);
    const failure = phase === 'streaming' && (await captureTheRest(outbox, number, signal));
    if (failure) throw slotKept(slot, failure);
    await sql`update outbox_relay.captures set phase = 'stopped', trouble = null where number = ${number}`;
    await dropSlot(sql, slot, signal);
    await sql.unsafe(`drop publication if exists ${names.publication}`);
    // After a stop by hand, the stacks still own the slot that the next migrate makes.
    await sql`update outbox_relay.captures set slot = null, owners = array_remove(owners, ${owner ?? null}::text)
      where number = ${number}`;
    return 'stopped';
  });
}

/** The slot goes in any case, so that it cannot fill the disk. The relay's tables go only if nothing in them is unpublished. */
export async function uninstallCapture(outbox: Outbox, number: number): Promise<void> {
  const { layout } = outbox;
  await stopCapture(outbox);
  await exclusively(outbox.sql, undefined, async (sql) => {
    const capture = await readCapture(sql, number);
    const { source, names, phase, superseded } = capture;
    if (phase !== 'stopped')
      throw new OutboxError('TABLE_BUSY', 'Capture was switched on again meanwhile.', 'Run the command again.');
    const unpublished = await sql.unsafe(
      `select from ${names.table} t where ${layout.row('t').queued} or ${layout.row('t').delayed} limit 1`,
    );
    if (unpublished.count > 0) {
      const bound = (await readBinding(outbox)) ?? { source: 'NAME', to: 'DESTINATION' };
      throw new OutboxError(
        'UNPUBLISHED_EVENTS',
        `Capture of ${source} is off and its slot is dropped, but ${names.table} stays, because it holds unpublished events.`,
        `Publish them with "outbox-relay run --drain --table ${superseded ? names.table : source} --source ${bound.source} --to ${bound.to}", or discard them, and then run uninstall again.`,
      );
    }
    await markSent(sql, capture);
    await withMigrationLock(sql, { table: names.table }, async (tx) => {
      const others = await tx`select from outbox_relay.captures where number <> ${number}`;
      const objects = [...(others.count === 0 ? SHARED_OBJECTS : []), ...objectsOf(number)];
      await runAll(tx, [`delete from outbox_relay.captures where number = ${number}`, ...dropStatements(objects)]);
      // With its table gone, an outbox is only leftovers, and the schema can go with the last of those.
      await removeOutbox(tx, { table: names.table });
    });
  });
}

function slotKept(slot: string | null, cause: OutboxError): OutboxError {
  return new OutboxError(
    'SLOT_KEPT',
    `The replication slot ${slot} was kept, because it may hold events that are not captured. ${cause.message}`,
    `It keeps WAL on the server's disk until "outbox-relay uninstall" succeeds, or until pg_drop_replication_slot('${slot}') gives those events up.`,
    { cause },
  );
}
