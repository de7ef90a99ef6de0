import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { messageOf, OutboxError } from '../../errors.ts';
import { parseJsonFile } from '../../json-file.ts';
import { MAX_PAYLOAD_BYTES, payloadTooLarge } from '../../operations/repair/repair.ts';
import { planRetry } from '../../operations/steps.ts';
import { count } from '../../operations/wording.ts';
import { operationCommand, requestOf } from '../operation-command.ts';
import { report } from '../output.ts';
import { assertChosen, named, runAndReport } from '../plans.ts';
import { type TargetFlags, withOperator } from '../target.ts';

const payloadOption = new Option(
  '--payload <file>',
  "replace one parked event's payload with this file's contents first",
);

export const retry: Command = operationCommand('retry')
  .argument('[id...]', 'the events to retry')
  .option('--all', 'every parked event')
  .addOption(payloadOption.conflicts(['all', 'aggregate', 'aggregateType', 'type', 'cause']))
  .action(async (ids: string[], flags: TargetFlags & { all?: boolean; payload?: string }) => {
    if (flags.payload !== undefined) return repair(ids, flags.payload, flags);
    const request = requestOf('previewRetry', flags, named(ids));
    assertChosen(request, flags.all, '--all');
    await withOperator(flags, async (ask) => runAndReport('Retried', await planRetry(ask, request), flags));
  });

async function repair([id, another]: string[], file: string, flags: TargetFlags): Promise<void> {
  if (id === undefined || another !== undefined) {
    throw new OutboxError('BAD_SETTING', '--payload replaces the payload of one event.', 'Give exactly one id.');
  }
  // One byte past the limit is enough to refuse a file.
  const contents = await buffer(createReadStream(file, { end: MAX_PAYLOAD_BYTES })).catch((error: unknown) => {
    throw new OutboxError('BAD_FILE', `The file "${file}" cannot be read: ${messageOf(error)}.`, 'Check the path.');
  });
  if (contents.length > MAX_PAYLOAD_BYTES) throw payloadTooLarge();
  if (contents.length === 0) throw new OutboxError('BAD_FILE', `The file "${file}" is empty.`, 'Nothing was changed.');
  // A text or bytea column would take a typo too, and the event would go out, for good, as text or bytes.
  const checked = /\.json$/i.test(file) ? Buffer.from(parseJsonFile(contents, file, 'payload file').text) : contents;
  const payload = checked.toString('base64');
  const { bytes } = await withOperator(flags, (ask) => ask('repair', { id, payload, encoding: 'base64' }));
  report(flags, { retried: 1, busy: 0, skipped: [], bytes }, [
    `Replaced the payload with ${count(bytes, 'byte')}, and retried the event. The old payload is in outbox_relay.repairs.`,
  ]);
}
