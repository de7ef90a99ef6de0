import { hash } from 'node:crypto';
import type { SendMessageBatchRequest, SendMessageBatchRequestEntry } from '@aws-sdk/client-sqs';
import {
  ACCOUNT,
  bytesOf,
  deduplicationWindow,
  type EntryFault,
  entryError,
  JSON_ERRORS,
  jsonProtocol,
  MEBIBYTE,
  nextId,
  REGION,
  Refusal,
  type Sent,
  type Service,
  type World,
} from './service.ts';

const FORBIDDEN = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
export const FIFO_ID = /^[!-~]{1,128}$/;
const ATTRIBUTE_NAME = /^(?!aws\.|amazon\.|\.|.*\.\.|.*\.$)[\w.-]{1,256}$/i;
const SERVICE_FAULTS = /Internal|Unavailable|Throttl/;

/** What the sending and the receiving end share. */
export const SQS = {
  name: 'sqs',
  iamPrefix: 'sqs',
  protocol: jsonProtocol('AmazonSQS', '1.0'),
  errors: { ...JSON_ERRORS, throttle: { status: 400, code: 'RequestThrottled', message: 'Rate exceeded' } },
};

export const arnOf = (url = '', region = REGION): string =>
  `arn:aws:sqs:${region}:${url.split('/').slice(-2).join(':')}`;
export const isText = (text: string): boolean => text !== '' && !FORBIDDEN.test(text);

function sizeOf({ MessageBody, MessageAttributes = {} }: SendMessageBatchRequestEntry): number {
  let bytes = bytesOf(MessageBody);
  for (const [name, value] of Object.entries(MessageAttributes))
    bytes += bytesOf(name, value.DataType, value.StringValue);
  return bytes;
}

export function validateBatch(entries: readonly { Id?: string }[]): void {
  if (entries.length === 0) throw new Refusal('EmptyBatchRequest', 'There should be at least one entry');
  if (entries.length > 10) throw new Refusal('TooManyEntriesInBatchRequest', 'At most 10 entries are allowed');
  const ids = new Set(entries.map(({ Id }) => Id));
  if (ids.size < entries.length) throw new Refusal('BatchEntryIdsNotDistinct', 'An id is repeated');
}

function validate(entries: readonly SendMessageBatchRequestEntry[], fifo: boolean, maxBatchBytes: number): void {
  validateBatch(entries);
  for (const { Id = '', MessageGroupId = '', MessageDeduplicationId } of entries) {
    if (!/^[\w-]{1,80}$/.test(Id)) throw new Refusal('InvalidBatchEntryId', 'An id is not valid');
    const valid = fifo
      ? FIFO_ID.test(MessageGroupId) && FIFO_ID.test(MessageDeduplicationId ?? '')
      : MessageDeduplicationId === undefined;
    if (!valid) throw new Refusal('InvalidParameterValue', 'The group or deduplication id does not suit this queue');
  }
  if (entries.reduce((sum, entry) => sum + sizeOf(entry), 0) > maxBatchBytes) {
    throw new Refusal('BatchRequestTooLong', `Batch requests cannot be longer than ${maxBatchBytes} bytes`);
  }
}

function faultOf({ body, attributes = {} }: Sent, bytes: number, maxBytes: number): EntryFault {
  if (!isText(body)) return { code: 'InvalidMessageContents', message: 'The body has an invalid character' };
  if (bytes > maxBytes) {
    return { code: 'InvalidParameterValue', message: `Message must be shorter than ${maxBytes} bytes.` };
  }
  const all = Object.entries(attributes);
  const valid = all.length <= 10 && all.every(([name, value]) => ATTRIBUTE_NAME.test(name) && isText(value));
  return valid ? undefined : { code: 'InvalidParameterValue', message: 'A message attribute is not valid' };
}

/** Standard and FIFO queues. What they deliver is what a consumer would receive. */
export function sqs(world: World) {
  const queues = new Map<
    string,
    { maxBytes: number; maxBatchBytes: number; deadLetters: boolean; visibilitySeconds: number }
  >();
  const isRepeat = deduplicationWindow(world);

  function existing(arn: string) {
    const queue = queues.get(arn);
    if (!queue) throw new Refusal('QueueDoesNotExist', 'The specified queue does not exist.');
    return queue;
  }

  return {
    ...SQS,
    controls: {
      /** Returns the queue's URL. A name that ends in `.fifo` makes a FIFO queue. */
      createQueue(
        name: string,
        {
          maxBytes = MEBIBYTE,
          maxBatchBytes = MEBIBYTE,
          deadLetters = true,
          visibilitySeconds = 30,
          region = REGION,
        } = {},
      ) {
        const url = `${world.url}/${ACCOUNT}/${name}`;
        queues.set(arnOf(url, region), { maxBytes, maxBatchBytes, deadLetters, visibilitySeconds });
        return url;
      },
      deleteQueue: (url: string): boolean => queues.delete(arnOf(url)),
    },
    actions: {
      SendMessageBatch({ QueueUrl = '', Entries = [] }: SendMessageBatchRequest, region) {
        const target = arnOf(QueueUrl, region);
        const entries = Entries.map((entry) => {
          const attributes: Record<string, string> = {};
          for (const [name, value] of Object.entries(entry.MessageAttributes ?? {})) {
            attributes[name] = value.StringValue ?? '';
          }
          return {
            target,
            body: entry.MessageBody ?? '',
            source: attributes.source,
            type: attributes.type,
            attributes,
            group: entry.MessageGroupId,
            deduplicationId: entry.MessageDeduplicationId,
            traceHeader: entry.MessageSystemAttributes?.AWSTraceHeader?.StringValue,
          };
        });
        return {
          resource: target,
          iamAction: 'sqs:SendMessage',
          entries,
          run(failEntry) {
            const { maxBytes, maxBatchBytes } = existing(target);
            validate(Entries, target.endsWith('.fifo'), maxBatchBytes);
            const Successful: object[] = [];
            const Failed: object[] = [];
            entries.forEach((entry, index) => {
              const wire = Entries[index] as SendMessageBatchRequestEntry;
              const fault = failEntry?.(entry, index) ?? faultOf(entry, sizeOf(wire), maxBytes);
              if (fault === 'unanswered') return;
              if (fault) {
                const { code, message } = entryError(fault);
                Failed.push({ Id: wire.Id, Code: code, Message: message, SenderFault: !SERVICE_FAULTS.test(code) });
                return;
              }
              if (!(entry.deduplicationId && isRepeat(`${target} ${entry.deduplicationId}`))) world.deliver(entry);
              Successful.push({ Id: wire.Id, MessageId: nextId(), MD5OfMessageBody: hash('md5', entry.body) });
            });
            // SQS promises no order of results, so a caller that matches them by position must fail here.
            return { Successful: Successful.reverse(), Failed: Failed.reverse() };
          },
        };
      },
      GetQueueAttributes({ QueueUrl, AttributeNames = [] }: { QueueUrl: string; AttributeNames?: string[] }, region) {
        const QueueArn = arnOf(QueueUrl, region);
        return {
          resource: QueueArn,
          run() {
            const { maxBytes, deadLetters, visibilitySeconds } = existing(QueueArn);
            const RedrivePolicy = deadLetters ? `{"deadLetterTargetArn":"${QueueArn}-dead"}` : undefined;
            const all: Record<string, unknown> = {
              QueueArn,
              MaximumMessageSize: String(maxBytes),
              VisibilityTimeout: String(visibilitySeconds),
              RedrivePolicy,
            };
            const asked = Object.fromEntries(AttributeNames.map((name) => [name, all[name]]));
            return { Attributes: AttributeNames.includes('All') ? all : asked };
          },
        };
      },
    },
  } satisfies Service;
}
