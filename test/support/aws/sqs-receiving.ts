import { hash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ChangeMessageVisibilityBatchRequest, ReceiveMessageRequest } from '@aws-sdk/client-sqs';
import { Refusal, type Sent, type Service } from './service.ts';
import { arnOf, SQS, validateBatch } from './sqs.ts';

interface Stored {
  readonly id: string;
  readonly sent: Sent;
  visibleAt: number;
  receives: number;
  receipt?: string;
}

/** The receiving end of the stand-in's queues: `aws.serve(sqsReceiving(aws.accepted))`. A queue holds what targets its ARN. */
export function sqsReceiving(accepted: readonly Sent[], now = Date.now) {
  const stored = new Set<Stored>();
  const known = new WeakSet<Sent>();

  function messagesIn(arn: string): Stored[] {
    for (const sent of accepted) {
      if (!known.has(sent)) stored.add({ id: randomUUID(), sent, visibleAt: 0, receives: 0 });
      known.add(sent);
    }
    return [...stored].filter(({ sent }) => sent.target === arn);
  }

  /** A FIFO queue gives as much of one group as it can, and nothing of a group that has a message in flight. */
  function available(arn: string): Stored[] {
    const groups = new Map<unknown, Stored[]>();
    for (const message of messagesIn(arn)) {
      const key = arn.endsWith('.fifo') ? message.sent.group : message;
      groups
        .set(key, groups.get(key) ?? [])
        .get(key)
        ?.push(message);
    }
    return [...groups.values()].filter((group) => group.every(({ visibleAt }) => visibleAt <= now())).flat();
  }

  function receive(message: Stored, request: ReceiveMessageRequest): object {
    const { body, group, attributes = {} } = message.sent;
    message.receipt = randomUUID();
    message.receives += 1;
    message.visibleAt = now() + (request.VisibilityTimeout ?? 30) * 1000;
    const own = Object.entries(attributes).map(([name, StringValue]) => [name, { DataType: 'String', StringValue }]);
    return {
      MessageId: message.id,
      ReceiptHandle: message.receipt,
      Body: body,
      MD5OfBody: hash('md5', body),
      ...(request.MessageAttributeNames?.includes('All') && { MessageAttributes: Object.fromEntries(own) }),
      ...(request.MessageSystemAttributeNames?.includes('All') && {
        Attributes: { MessageGroupId: group, ApproximateReceiveCount: String(message.receives) },
      }),
    };
  }

  const batch =
    (iamAction: string, change: (message: Stored, seconds: number) => unknown) =>
    ({ QueueUrl, Entries = [] }: ChangeMessageVisibilityBatchRequest, region: string) => ({
      resource: arnOf(QueueUrl, region),
      iamAction,
      run() {
        validateBatch(Entries);
        const [Successful, Failed]: [object[], object[]] = [[], []];
        for (const { Id, ReceiptHandle, VisibilityTimeout = 0 } of Entries) {
          const message = [...stored].find(({ receipt }) => receipt === ReceiptHandle);
          if (message) change(message, VisibilityTimeout);
          if (message) Successful.push({ Id });
          else Failed.push({ Id, Code: 'ReceiptHandleIsInvalid', Message: 'It has expired', SenderFault: true });
        }
        return { Successful, Failed };
      },
    });

  return {
    ...SQS,
    controls: {
      /** The messages that have not been deleted. */
      queued: (url: string) =>
        messagesIn(arnOf(url)).map(({ sent, visibleAt }) => ({ ...sent, visibleAt, visible: visibleAt <= now() })),
    },
    actions: {
      ReceiveMessage: (request: ReceiveMessageRequest, region) => ({
        resource: arnOf(request.QueueUrl, region),
        async run() {
          const { QueueUrl, MaxNumberOfMessages: count = 1, WaitTimeSeconds = 0 } = request;
          if (count < 1 || count > 10 || WaitTimeSeconds > 20)
            throw new Refusal('InvalidParameterValue', 'Out of range');
          // The wait ends early, and empty, so that a poll which its caller has abandoned takes nothing.
          const messages = available(arnOf(QueueUrl, region)).slice(0, count);
          if (messages.length > 0) return { Messages: messages.map((message) => receive(message, request)) };
          return sleep(WaitTimeSeconds * 2, {});
        },
      }),
      DeleteMessageBatch: batch('sqs:DeleteMessage', (message) => stored.delete(message)),
      ChangeMessageVisibilityBatch: batch('sqs:ChangeMessageVisibility', (message, seconds) => {
        message.visibleAt = now() + seconds * 1000;
      }),
    },
  } satisfies Service;
}
