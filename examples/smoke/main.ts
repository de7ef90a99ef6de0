import { randomUUID } from 'node:crypto';
import { parseArgs } from 'node:util';
import { invokeFunction, readStackOutputs } from '../../lib/cli/stack.ts';
import { messageOf, printable } from '../../lib/errors.ts';
import type { CloudEvent } from '../../lib/event/envelope.ts';
import { jsonValue } from '../../lib/event/payload.ts';
import { keptPromises, type Numbered, printTally, tally } from '../demo/tally.ts';
import { deliveryQuestions } from './delivery.ts';
import {
  answer,
  defaultBusIdentity,
  longTimeout,
  rdsRoots,
  subscriberMetrics,
  subscriptionCount,
} from './questions.ts';
import { readQueue } from './queue.ts';

/** A new stack's relay starts on its schedule's first tick, which can be two minutes away. */
const FIRST_TICK_MS = 180_000;
const OUTPUTS = ['WriterFunction', 'QueueUrl', 'QueueArn', 'BusArn', 'TopicArn'] as const;

type SmokeEvent = CloudEvent<{ run?: string }>;
type Outputs = Record<(typeof OUTPUTS)[number], string> & Partial<Record<string, string>>;

/** Commits events, and reads the queue until all are in and it has gone quiet. */
async function followEvents(stack: string, { WriterFunction, QueueUrl }: Outputs): Promise<void> {
  const run = randomUUID();
  const committed = (await invokeFunction(WriterFunction, { run })) as Numbered[];
  console.log(`Committed ${committed.length} events in ${stack}, and rolled back as many. Reading the queue...`);
  const missing = new Set(committed.map(({ id }) => id));
  const received: SmokeEvent[] = [];
  function take(body: string): void {
    const event = (jsonValue(body) as { detail?: SmokeEvent } | undefined)?.detail;
    if (event?.data?.run !== run) return;
    received.push(event);
    missing.delete(event.id);
  }
  await readQueue(QueueUrl, FIRST_TICK_MS, take, (quiet) => quiet && missing.size === 0);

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

async function smoke(): Promise<void> {
  const options = { patience: { type: 'string', default: '60' } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [stack = 'outbox-relay-sandbox'] = positionals;
  const patienceMs = Number(values.patience) * 1000;
  if (!(patienceMs > 0)) throw new Error('Give --patience in seconds, such as 60.');
  const outputs = (await readStackOutputs(stack)) as Outputs;
  if (!OUTPUTS.every((key) => outputs[key]))
    throw new Error(`${stack} is not a sandbox of this release. Run "npx cdk deploy".`);
  const { WriterFunction, QueueUrl, QueueArn, BusArn, TopicArn, V2BusArn, V2QueueUrl, V2SubscriberArn } = outputs;

  const busIdentity = defaultBusIdentity();
  await followEvents(stack, outputs);

  console.log("Trying what AWS's documentation leaves open...");
  const paths = [{ name: 'the classic bus', to: `eventbridge:${BusArn}`, queueUrl: QueueUrl }];
  if (V2QueueUrl) paths.push({ name: 'the V2 bus', to: `eventbridgev2:${V2BusArn}`, queueUrl: V2QueueUrl });
  else console.log('This Region has no V2 buses, so they are not tried.');
  const holds = await answer([
    ...paths.flatMap((path) => deliveryQuestions({ ...path, patienceMs })),
    subscriptionCount(TopicArn, QueueArn, patienceMs),
    busIdentity,
    rdsRoots,
    longTimeout(WriterFunction, patienceMs),
    ...(V2BusArn && V2SubscriberArn ? subscriberMetrics(V2BusArn, V2SubscriberArn, patienceMs) : []),
  ]);
  if (!holds) throw new Error('FAILED. The relay relies on something above that was not shown to hold.');
}

await smoke().catch((error: unknown) => {
  console.error(printable(messageOf(error)));
  process.exitCode = 1;
});
