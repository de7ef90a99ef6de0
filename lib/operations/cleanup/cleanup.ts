import * as z from 'zod';
import { cleanupSource } from '../../capture/cleanup.ts';
import { captureOf } from '../../capture/state.ts';
import { messageOf } from '../../errors.ts';
import type { Sql } from '../../postgres/connect.ts';
import { bucketName, setting, settings } from '../../settings.ts';
import { readBinding, sameBinding } from '../../store/binding.ts';
import type { Outbox } from '../../store/outbox.ts';
import { captureNumberOf } from '../../table/captured.ts';
import { Archive, locateArchive } from '../archive.ts';
import type { Stack } from '../cutover.ts';
import { readOtherPublishers } from '../doctor/other-publishers.ts';
import { defineOperation, STEP_MS } from '../operation.ts';
import { type CleanupPolicy, readPolicy } from '../state.ts';
import { findTableLocks } from '../status/locks.ts';
import { Target, tableOf } from '../target.ts';
import { boundTo, describeHolder, someOf } from '../wording.ts';
import { type CleanupOptions, cleanup as deleteExpired, hadNoMarker } from './expire.ts';
import { purgeOrphanedCommits } from './queries.ts';

/** With one more statement at its longest, a step still ends well within the admin function's time. */
const MAX_STEP_MS = 60_000;

export interface CleanUpOptions extends CleanupPolicy, Pick<CleanupOptions, 'signal' | 'onDeleted'> {
  /** The stack whose function this is. Its archive cannot be left out or replaced. */
  readonly stack?: Stack;
  /** False leaves out the archive that a stack once stated. @default true */
  readonly archive?: boolean;
}

export interface CleanedUp {
  readonly deleted: number;
  /** Under log capture: rows of the service's table. `deleted` counts the relay's copies of them. */
  readonly deletedAtSource: number;
  readonly archived: number;
  /** False if there is more to do. */
  readonly finished: boolean;
  /** What was kept though it is past retention, and why. */
  readonly notes: readonly string[];
  /** Under a pattern: the outboxes that could not be cleaned up, and why. */
  readonly failures: readonly string[];
  /** Under a pattern, when unfinished: the outbox number to continue from. */
  readonly from?: number;
}

export const NOTHING: CleanedUp = {
  deleted: 0,
  deletedAtSource: 0,
  archived: 0,
  finished: true,
  notes: [],
  failures: [],
};

/** The result so far, after one more outbox or step. */
export const addUp = (total: CleanedUp, more: CleanedUp): CleanedUp => ({
  deleted: total.deleted + more.deleted,
  deletedAtSource: total.deletedAtSource + more.deletedAtSource,
  archived: total.archived + more.archived,
  finished: more.finished,
  notes: [...new Set([...total.notes, ...more.notes])],
  failures: [...total.failures, ...more.failures],
});

export async function cleanUp(outbox: Outbox, options: CleanUpOptions = {}): Promise<CleanedUp> {
  const { stack, signal, onDeleted } = options;
  const binding = await readBinding(outbox);
  if (stack && binding && !sameBinding(binding, stack)) {
    return {
      ...NOTHING,
      notes: [`The outbox is bound to ${boundTo(binding)}, so this stack deletes nothing from it.`],
    };
  }

  const policy = await policyFor(outbox, options);
  const { retention, archiveBucket } = policy;
  const location = await locateArchive(outbox, archiveBucket);
  const archive = location && (await Archive.open(location));
  try {
    const work = { retention, archive, signal, onDeleted };
    const own = await deleteExpired(outbox, work);
    // Under log capture, the service's rows go once our copies of their events have.
    const source = own.finished ? await cleanupSource(outbox, work) : { deleted: 0, finished: false };
    return {
      deleted: own.deleted,
      deletedAtSource: source.deleted,
      archived: archive ? own.deleted : 0,
      finished: source.finished,
      notes: await notesOn(outbox, policy),
      failures: [],
    };
  } finally {
    archive?.bucket.close();
  }
}

/** What is not asked for is as the owning stack has stated it, so that no default deletes what the stack would keep. */
async function policyFor(outbox: Outbox, { stack, archive = true, ...asked }: CleanUpOptions): Promise<CleanupPolicy> {
  const stated = stack ?? (await readPolicy(outbox));
  return {
    retention: asked.retention ?? stated.retention,
    archiveBucket: stack?.archiveBucket ?? asked.archiveBucket ?? (archive ? stated.archiveBucket : undefined),
  };
}

async function notesOn(outbox: Outbox, { retention, archiveBucket }: CleanupPolicy): Promise<string[]> {
  if (retention === 'forever') return ['The retention is "forever", so nothing is deleted.'];
  const [captured] = (await captureOf(outbox))?.mappings ?? [];
  if (retention === undefined && (captured ? captured.mapping.published === undefined : hadNoMarker(outbox))) {
    return [
      "The table had no published marker, so it may be the service's own history, and its rows are kept. State a retention (--retention) to delete them.",
    ];
  }
  const { table } = outbox.layout;
  const notes = [...new Set(table.references.map(({ name }) => `Rows that ${name} refers to are kept.`))];
  if (retention === undefined && (await readOtherPublishers(outbox)).beforeAdoption) {
    notes.push(
      'Rows published before adoption are kept, since they may be an audit trail. State a retention (--retention) to delete them too.',
    );
  }
  if (retention !== undefined && archiveBucket && captureNumberOf(table) !== undefined) {
    notes.push('Any rows that log capture skipped at switch-on are kept, since the archive has no copy of them.');
  }
  return notes;
}

/** For a stack's cleanup function and the library, whose table may be a pattern. */
export function cleanUpAll(sql: Sql, table: string, { stack, ...options }: CleanUpOptions): Promise<CleanedUp> {
  return cleanUpTarget(new Target({ sql: async () => sql, table, deployment: stack }), options);
}

/** Under a pattern, an outbox that is locked or broken is reported, and the others are cleaned up. */
async function cleanUpTarget(target: Target, options: CleanUpOptions, from = 0): Promise<CleanedUp> {
  if (!target.isPattern) {
    const { outbox, deployment } = await target.open();
    await purgeOrphanedCommits(outbox, options.signal);
    return cleanUp(outbox, { ...options, stack: deployment });
  }
  const { members, unmigrated } = await target.openAll();
  if (members[0] && from === 0) await purgeOrphanedCommits(members[0].outbox, options.signal);
  const locks = await findTableLocks(members.map(({ outbox }) => outbox));
  const notes = unmigrated.length > 0 ? [`Not migrated, so not cleaned up: ${someOf(unmigrated)}.`] : [];
  let total: CleanedUp = { ...NOTHING, notes };
  for (const { outbox, deployment } of members.toSorted((a, b) => a.outbox.layout.number - b.outbox.layout.number)) {
    const { number } = outbox.layout;
    if (number < from) continue;
    try {
      const holder = locks.get(number);
      if (holder) throw new Error(`${describeHolder(holder)} has locked the table.`);
      total = addUp(total, await cleanUp(outbox, { ...options, stack: deployment }));
      if (!total.finished) return { ...total, from: number };
    } catch (error) {
      total = addUp(total, { ...NOTHING, failures: [`${tableOf(outbox)}: ${messageOf(error)}`] });
    }
  }
  return total;
}

export const cleanup = defineOperation({
  access: 'change',
  summary: 'delete published rows that are past retention',
  request: z.strictObject({
    retention: setting(settings.shape.retention, 'How long published rows are kept, or forever', {
      value: 'duration',
      unset: "the stack's, or else 7d",
    }),
    archiveBucket: setting(bucketName.optional(), 'Store the rows in this S3 bucket first', {
      value: 'name',
      unset: "the stack's, if it has one",
    }),
    archive: z.boolean().default(true),
    from: z.int().optional(),
  }),
  /** One step. */
  async run(target, { from, ...request }): Promise<CleanedUp> {
    const enough = new AbortController();
    const started = performance.now();
    let deadline: number | undefined;
    // Under an old snapshot, a step first reads past all that was deleted before it. So it lasts long enough to be
    // worth that, and ends only after a deletion.
    const onDeleted = (): void => {
      deadline ??= started + Math.max(STEP_MS, 4 * (performance.now() - started));
      if (performance.now() > deadline) enough.abort();
    };
    const timer = setTimeout(() => enough.abort(), MAX_STEP_MS);
    return cleanUpTarget(target, { ...request, signal: enough.signal, onDeleted }, from).finally(() =>
      clearTimeout(timer),
    );
  },
});
