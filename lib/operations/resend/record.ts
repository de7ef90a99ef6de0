import * as z from 'zod';
import { entryOf, journalled, recordAlone } from '../changes/change.ts';
import { text } from '../fields.ts';
import { defineOperation } from '../operation.ts';
import { readEvents } from './read.ts';

/** Adds to the journal what the caller has sent. It is asked once before the first event, to prove the right. */
export const recordSent = defineOperation({
  access: 'change',
  request: z.strictObject({
    ...journalled,
    selection: readEvents.request.extend({
      to: text,
      fromArchive: z.boolean().optional(),
      includeOthers: z.boolean().optional(),
      after: z.int().optional(),
    }),
    sent: z.int().min(0),
  }),
  async run(target, { selection, sent, ...request }): Promise<object> {
    await recordAlone((await target.open()).outbox, entryOf(target, 'replay', request, selection), sent);
    return {};
  },
});
