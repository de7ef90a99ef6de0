import { randomUUID } from 'node:crypto';
import { DeleteMessageBatchCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { awsClient } from '../../lib/aws/client.ts';
import { invokeFunction, readStackOutputs } from '../../lib/cli/stack.ts';
import { messageOf, printable } from '../../lib/errors.ts';
import type { CloudEvent } from '../../lib/event/envelope.ts';
import { jsonValue } from '../../lib/event/payload.ts';
import { keptPromises, type Numbered, printTally, tally } from '../demo/tally.ts';

/** A new stack's relay starts on its schedule's first tick, which can be two minutes away. */
const PATIENCE_MS = 180_000;
const POLL_SECONDS = 2;

type SmokeEvent = CloudEvent<{ run?: string }>;

/** Takes this run's events off the queue until all are in and it has gone quiet, or patience runs out. */
async function receive(QueueUrl: string, run: string, committed: readonly Numbered[]): Promise<SmokeEvent[]> {
  const sqs = awsClient(SQSClient, { maxAttempts: 3, useQueueUrlAsEndpoint: false });
  const missing = new Set(committed.map(({ id }) => id));
  const received: SmokeEvent[] = [];
  for (const until = Date.now() + PATIENCE_MS; Date.now() < until; ) {
    const signal = AbortSignal.timeout(30_000);
    const poll = new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: POLL_SECONDS });
    const { Messages = [] } = await sqs.call(poll, signal);
    if (Messages.length === 0 && missing.size === 0) break;

    const Entries = [];
    for (const { MessageId, ReceiptHandle, Body = '' } of Messages) {
      const event = (jsonValue(Body) as { detail?: SmokeEvent } | undefined)?.detail;
      if (event?.data?.run !== run) continue;
      received.push(event);
      missing.delete(event.id);
      Entries.push({ Id: MessageId, ReceiptHandle });
    }
    if (Entries.length > 0) await sqs.call(new DeleteMessageBatchCommand({ QueueUrl, Entries }), signal);
  }
  sqs.close();
  return received;
}

async function smoke(stack: string): Promise<void> {
  const { WriterFunction, QueueUrl } = await readStackOutputs(stack);
  if (!WriterFunction || !QueueUrl) throw new Error(`${stack} is not a sandbox. Deploy one with "npx cdk deploy".`);

  const run = randomUUID();
  const committed = (await invokeFunction(WriterFunction, { run })) as Numbered[];
  console.log(`Committed ${committed.length} events in ${stack}, and rolled back as many. Reading the queue...`);
  const received = await receive(QueueUrl, run, committed);

  // The classic bus keeps no order on the way to a queue, so the order judged is the one that `sequence` tells consumers.
  received.sort((a, b) => a.sequence.localeCompare(b.sequence));
  const counts = tally(
    committed,
    received.map(({ id }) => id),
  );
  printTally(counts);
  if (!keptPromises(counts)) throw new Error(`FAILED. Run "outbox-relay doctor --stack ${stack}".`);
  console.log('Every committed event arrived, numbered in commit order, and no rolled-back one did.');
}

await smoke(process.argv[2] ?? 'outbox-relay-sandbox').catch((error: unknown) => {
  console.error(printable(messageOf(error)));
  process.exitCode = 1;
});
