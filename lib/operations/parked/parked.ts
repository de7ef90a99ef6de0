import * as z from 'zod';
import { sqlFile } from '../../postgres/sql-file.ts';
import { utcText } from '../../postgres/time.ts';
import { statesOf } from '../../table/row-state.ts';
import { defineOperation } from '../operation.ts';
import { clipped } from '../rows/describe.ts';
import { HASH_JOINS } from '../rows/query.ts';
import { CAUSE, ERROR } from '../rows/states.ts';
import { namingLocks } from '../status/locks.ts';
import { count, number } from '../wording.ts';

const parkedSql = sqlFile<string>(import.meta.url, 'parked.sql');

const MAX_CAUSES = 100;

export interface ParkedCause {
  /** The error with its numbers and ids masked. `list`, `retry` and `discard` take it as a filter. */
  readonly cause: string;
  readonly events: number;
  /** Pending events that wait behind these. */
  readonly behind: number;
  readonly oldestParkedAt: string;
  /** One of the events, and its own error. */
  readonly exampleId: string;
  readonly error: string | null;
}

export const parked = defineOperation({
  access: 'look',
  summary: 'group parked events by cause, with how many events wait behind them',
  request: z.strictObject({}),
  async run(target): Promise<{ causes: readonly ParkedCause[]; otherCauses: number }> {
    const { outbox } = await target.open();
    const { layout } = outbox;
    const t = layout.row('t');
    const text = parkedSql({
      table: layout.relation,
      key: t.key,
      queued: t.queued,
      parked: statesOf(layout).parked,
      cause: CAUSE,
      id: clipped(t.id),
      error: clipped(ERROR),
      oldest: utcText('min(parked_at)'),
      limit: MAX_CAUSES,
    });
    const rows = await namingLocks(outbox, outbox.query<ParkedCause & { causes: number }>(text, [], HASH_JOINS));
    return { causes: rows.map(({ causes, ...cause }) => cause), otherCauses: (rows[0]?.causes ?? 0) - rows.length };
  },
  print: ({ causes, otherCauses }) =>
    causes.length === 0
      ? ['No event is parked.']
      : [
          ['PARKED', 'BEHIND', 'EXAMPLE', 'CAUSE'],
          ...causes.map(({ events, behind, exampleId, cause }) => [number(events), number(behind), exampleId, cause]),
          ...(otherCauses > 0 ? [`Not shown: ${count(otherCauses, 'rarer cause')}.`] : []),
        ],
});
