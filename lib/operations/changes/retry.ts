import * as z from 'zod';
import { cause, filters, ids } from '../fields.ts';
import { defineOperation } from '../operation.ts';
import { count } from '../wording.ts';
import { journalled } from './change.ts';
import { changeRows, picked, previewRows, RETRY, type RowChange, shown } from './rows.ts';

const choice = z.strictObject({ ...filters, cause, ids: ids.optional() });

const RETRYING: RowChange = {
  operation: 'retry',
  // A named row also skips the rest of its backoff.
  states: ({ ids }) => (ids ? ['parked', 'retrying'] : ['parked']),
  set: () => RETRY,
  summary: (events) => `Retried ${events}.`,
};

export const previewRetry = defineOperation({
  access: 'look',
  request: choice.extend(picked),
  async run(target, chosen) {
    const preview = await previewRows((await target.open()).outbox, chosen, RETRYING.states(chosen));
    return { ...preview, consequence: `This retries ${count(preview.rows, 'event')}, in their original order.` };
  },
});

export const retry = defineOperation({
  access: 'change',
  summary: 'try parked events again, keeping their order',
  request: choice.extend({ ...journalled, shown }),
  run: (target, request) => changeRows(target, RETRYING, request),
});
