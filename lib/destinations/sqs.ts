import {
  GetQueueAttributesCommand,
  type QueueAttributeName,
  SendMessageBatchCommand,
  type SendMessageBatchResult,
  SQSClient,
} from '@aws-sdk/client-sqs';
import { awsClient } from '../aws/client.ts';
import type { Address } from './address.ts';
import type { Failure, Format, Transport, Verdict } from './destination.ts';
import { callFailure, checkError, entryFailure, UNANSWERED } from './failures.ts';
import { deduplicationId, groupId } from './fifo.ts';
import { type SqsMessage, sqsMessage } from './sqs-message.ts';

const MAX_BYTES = 1_048_576;

function verdictsOf(count: number, { Successful = [], Failed = [] }: SendMessageBatchResult): Verdict[] {
  const verdicts = new Map<string | undefined, Verdict>();
  for (const { Id } of Successful) verdicts.set(Id, 'accepted');
  for (const { Id, Code = 'Unknown', Message, SenderFault } of Failed) {
    const failure = entryFailure(Code, Message);
    verdicts.set(Id, SenderFault || failure.kind !== 'unknown' ? failure : { ...failure, kind: 'unavailable' });
  }
  return Array.from({ length: count }, (_, index) => verdicts.get(String(index)) ?? UNANSWERED);
}

/** A standard or FIFO queue. */
export function sqs({ url: QueueUrl, fifo, region }: Address & { kind: 'sqs' }, format: Format): Transport<SqsMessage> {
  const client = awsClient(SQSClient, {
    region,
    // Otherwise the URL's host would win over AWS_ENDPOINT_URL and the FIPS and dual-stack settings.
    useQueueUrlAsEndpoint: false,
    // The request's signature already covers the bodies, and a failed comparison would hide every entry's result.
    md5: false,
  });
  let maxBytes = MAX_BYTES;

  async function attributes(
    AttributeNames: QueueAttributeName[],
    signal: AbortSignal,
  ): Promise<Partial<Record<QueueAttributeName, string>>> {
    try {
      return (await client.call(new GetQueueAttributesCommand({ QueueUrl, AttributeNames }), signal)).Attributes ?? {};
    } catch (error) {
      throw checkError(error, `queue ${QueueUrl}`, 'sqs:SendMessage and sqs:GetQueueAttributes');
    }
  }

  /** The queue's limit was lowered since `check`. Prepared again under the new one, the event may go by way of S3. */
  function learnLimit<Result extends Verdict>(verdict: Result): Result | Failure {
    if (verdict === 'accepted') return verdict;
    const limit = /must be shorter than (\d+) bytes/.exec(verdict.reason)?.[1];
    if (!limit) return verdict;
    maxBytes = Number(limit);
    return { kind: 'unknown', reason: verdict.reason };
  }

  return {
    maxEntries: 10,
    get maxBytes() {
      return maxBytes;
    },
    acknowledgesBlindly: false,

    async check(signal) {
      const { MaximumMessageSize } = await attributes(['MaximumMessageSize'], signal);
      maxBytes = Number(MaximumMessageSize ?? MAX_BYTES);
      return QueueUrl;
    },

    entry(contents, dataref) {
      const message = sqsMessage(contents, format, dataref);
      if (fifo) {
        message.fields.MessageGroupId = groupId(contents);
        message.fields.MessageDeduplicationId = deduplicationId(contents);
      }
      return message;
    },

    send(messages, signal) {
      const Entries = messages.map(({ fields }, index) => ({ ...fields, Id: String(index) }));
      return client.call(new SendMessageBatchCommand({ QueueUrl, Entries }), signal).then(
        (result) => verdictsOf(messages.length, result).map(learnLimit),
        (error) => learnLimit(callFailure(error)),
      );
    },

    async inspect(signal) {
      if ((await attributes(['RedrivePolicy'], signal)).RedrivePolicy) return [];
      const problem = `The queue ${QueueUrl} has no dead-letter queue, so a message that keeps failing expires unseen.`;
      return [{ problem, remedy: 'Give the queue a redrive policy.' }];
    },

    close: client.close,
  };
}
