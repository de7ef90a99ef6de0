import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LambdaHandler } from 'outbox-relay/consumer';
import type { Sent } from '../../../test/support/aws/stand-in.ts';

const BATCH = 10;
const IDLE_MS = 10;
const REPEAT_EVERY = 10;

/** A standard queue behind a rule, at its worst: it hands out messages in random order, and some of them twice. */
export class UnrulyQueue {
  repeats = 0;
  private readonly waiting: { messageId: string; eventSource: 'aws:sqs'; body: string }[] = [];
  private added = 0;
  private batchesInFlight = 0;

  constructor(private readonly random: () => number) {}

  get isEmpty(): boolean {
    return this.waiting.length === 0 && this.batchesInFlight === 0;
  }

  add(entry: Sent): void {
    const event = { id: randomUUID(), source: entry.source, 'detail-type': entry.type, detail: JSON.parse(entry.body) };
    this.waiting.push({ messageId: event.id, eventSource: 'aws:sqs', body: JSON.stringify(event) });
    if (++this.added % REPEAT_EVERY !== 0) return;
    this.repeats += 1;
    this.add(entry);
  }

  /** Invokes `handler` as Lambda would, and puts back what fails. */
  async feed(handler: LambdaHandler, signal: AbortSignal): Promise<void> {
    const takeOne = () => this.waiting.splice(Math.floor(this.random() * this.waiting.length), 1);
    while (!signal.aborted) {
      const Records = Array.from({ length: BATCH }, takeOne).flat();
      if (Records.length === 0) {
        await sleep(IDLE_MS);
        continue;
      }
      this.batchesInFlight += 1;
      const failed = await handler({ Records }).then(
        (reply) =>
          Records.filter(({ messageId }) => reply?.batchItemFailures.some((item) => item.itemIdentifier === messageId)),
        () => Records,
      );
      if (failed.length > 0) await sleep(IDLE_MS);
      this.waiting.push(...failed);
      this.batchesInFlight -= 1;
    }
  }
}
