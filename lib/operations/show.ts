import * as z from 'zod';
import { openDestination } from '../destinations/open.ts';
import { OutboxError } from '../errors.ts';
import type { PayloadKind } from '../event/event.ts';
import { setting } from '../settings.ts';
import { readBinding } from '../store/binding.ts';
import { readFormat } from '../store/heartbeat.ts';
import type { RowState } from '../table/row-state.ts';
import { text } from './fields.ts';
import type { Entry } from './history/entry.ts';
import { readHistory } from './history/history.ts';
import { defineOperation, jsonBytes, MAX_REPLY_BYTES } from './operation.ts';
import { type AsSent, asSent, tooLarge } from './rows/as-sent.ts';
import type { FoundRow, RowSummary } from './rows/describe.ts';
import { findRows, type Queue, readQueue } from './rows/find.ts';
import { readSnapshot } from './rows/selection.ts';
import { type Diagnosis, diagnose } from './status/diagnosis.ts';
import { gatherEvidence } from './status/evidence.ts';
import { namingLocks } from './status/locks.ts';
import type { Context } from './target.ts';

const SHOWN_BEHIND = 5;
const WAITING: readonly RowState[] = ['pending', 'sending', 'retrying', 'parked'];
/** Above this, a payload is measured and not read. */
const MAX_SHOWN_BYTES = 2 ** 20;

export interface Shown extends RowSummary {
  /** A change of the event, as it is shown here, takes this. */
  readonly snapshot: string;
  /** The size of the payload and the headers. */
  readonly bytes: number;
  /** As stored, and base64 for `bytes`. Both are null if they are too large to show. */
  readonly payload: string | null;
  readonly headers: string | null;
  readonly payloadKind: PayloadKind;
  /** The latest of the operators' changes to it, newest first. With `historyNext` as `after`, `history` has the rest. */
  readonly history: readonly Entry[];
  readonly historyNext: string | null;
  /** Differs from `publishedAt` once it has been replayed. */
  readonly firstPublishedAt: string | null;
  /** The head of the aggregate's queue, if that is another row. */
  readonly waitsFor: RowSummary | null;
  readonly behind: Omit<Queue, 'head'>;
  readonly event: AsSent;
  /** Why it waits, from the same evidence as `status`. Null unless it is due and unpublished. */
  readonly diagnosis: Diagnosis | null;
  readonly otherDiagnoses: readonly Diagnosis[];
}

export const show = defineOperation({
  access: 'look',
  summary: 'show one event, its last error and what waits behind it',
  argument: 'id',
  request: z.strictObject({ id: setting(text, "The event's id", { value: 'id' }) }),
  async run(target, { id }): Promise<Shown> {
    const context = await target.open();
    const { outbox } = context;
    const snapshot = await readSnapshot(outbox);
    const [row] = await namingLocks(outbox, findRows(outbox, { ids: [id] }, 1, MAX_SHOWN_BYTES));
    if (!row) throw eventMissing(id);
    const { summary, key } = row;
    const { head, ...behind } = await readQueue(outbox, row, SHOWN_BEHIND);
    const journal = await readHistory([outbox], { id: summary.id, limit: 20 });
    const [evidence] = WAITING.includes(summary.state) ? await gatherEvidence([context], key) : [];
    return {
      ...summary,
      snapshot,
      bytes: row.bytes,
      history: journal.entries,
      historyNext: journal.next,
      firstPublishedAt: journal.firstPublishedAt ?? summary.publishedAt,
      payloadKind: outbox.layout.payloadKind,
      waitsFor: head && head.id !== summary.id ? head : null,
      behind,
      ...(await contentsOf(context, row)),
      ...(evidence ? diagnose(evidence, key) : { diagnosis: null, otherDiagnoses: [] }),
    };
  },
});

export function eventMissing(id: string): OutboxError {
  const remedy = 'Check the id and the table. A published event is deleted once it is past retention.';
  return new OutboxError('EVENT_MISSING', `The outbox has no event ${id}.`, remedy);
}

async function contentsOf(
  { outbox, deployment }: Context,
  row: FoundRow,
): Promise<Pick<Shown, 'payload' | 'headers' | 'event'>> {
  const settings = deployment ?? (await readBinding(outbox)) ?? { to: 'stdout', source: '' };
  const destination = await openDestination({ format: await readFormat(outbox), ...settings });
  try {
    const { payload = null, headers = null } = row.contents ?? {};
    const shown = { payload, headers, event: asSent(destination, outbox, settings, row) };
    return jsonBytes(shown) > MAX_REPLY_BYTES ? { payload: null, headers: null, event: tooLarge(row) } : shown;
  } finally {
    destination.close();
  }
}
