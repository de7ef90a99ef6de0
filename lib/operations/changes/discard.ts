import * as z from 'zod';
import { setting, trueOrFalse } from '../../settings.ts';
import { keepCommitOrder } from '../../table/commit-order.ts';
import { cause, filters, ids } from '../fields.ts';
import { defineOperation } from '../operation.ts';
import { count, number } from '../wording.ts';
import { journalled } from './change.ts';
import { changeRows, picked, previewRows, type RowChange, shown, UNPARK } from './rows.ts';

const choice = z.strictObject({
  ...filters,
  cause,
  ids: ids.optional(),
  parked: setting(trueOrFalse.optional(), 'Only parked events, and all of them if there is no other filter'),
});

const DISCARDING: RowChange = {
  operation: 'discard',
  states: ({ parked }) => (parked ? ['parked'] : ['pending', 'delayed']),
  // The marker stays as it is, so that nobody takes the row for a published one, and so does a delay, for a replay.
  set: (layout) =>
    `${UNPARK}, relay_discarded_at = now(), relay_xid = null, relay_queue_position = null, ${keepCommitOrder(layout)}`,
  summary: (events) => `Discarded ${events}.`,
};

export const previewDiscard = defineOperation({
  access: 'look',
  request: choice.extend(picked),
  async run(target, chosen) {
    const preview = await previewRows((await target.open()).outbox, chosen, DISCARDING.states(chosen));
    const { rows, parked, inFlight, maybeDelivered } = preview;
    const consequence = [
      `This discards ${count(rows, 'event')} (${number(parked)} parked): the rows are kept but never sent, and later events go on without them.`,
      inFlight > 0 && `A relay has leased ${number(inFlight)}, which will be left alone meanwhile.`,
      maybeDelivered > 0 &&
        `${count(maybeDelivered, 'event')} passed through a relay earlier, and may have been delivered.`,
    ];
    // Events that were all shown as parked are discarded only while they still are.
    const request = { ...preview.request, ...(rows > 0 && parked === rows && { parked: true }) };
    return { ...preview, request, consequence: consequence.filter(Boolean).join(' ') };
  },
});

export const discard = defineOperation({
  access: 'change',
  summary: 'give up on unpublished events, and keep their rows',
  request: choice.extend({ ...journalled, shown }),
  run: (target, request) => changeRows(target, DISCARDING, request),
});
