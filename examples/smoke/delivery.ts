import { randomUUID } from 'node:crypto';
import { EventBridgeV2Client, PutEventsCommand } from '@aws-sdk/client-eventbridgev2';
import { awsClient } from '../../lib/aws/client.ts';
import type { Format } from '../../lib/destinations/destination.ts';
import { openDestination } from '../../lib/destinations/open.ts';
import type { OutboxEvent } from '../../lib/event/event.ts';
import type { Question } from './questions.ts';
import { deadline, readQueue } from './queue.ts';

const SOURCE = 'sandbox';
const TYPE = 'smoke.probed';
const EXACT_NUMBERS = ['123456789012345678901234567890', '0.12345678901234567890'];

/** A bus, and the queue that its rule or subscriber delivers to. */
export interface Path {
  readonly name: string;
  readonly to: string;
  readonly queueUrl: string;
  readonly patienceMs: number;
}

/** Sends an event with the relay's own code. With no payload, it is the largest that the relay would send. */
async function sendAsRelay(to: string, id: string, payload?: string, format?: Format): Promise<void> {
  const destination = await openDestination({ to, format });
  const prepare = (json: string): ReturnType<typeof destination.prepare> => {
    const names = { id, source: SOURCE, type: TYPE, aggregateType: null, aggregateId: id, keyScope: null };
    const place = { time: new Date().toISOString(), sequence: '1'.padStart(19, '0'), epoch: '1', outboxUid: id };
    const event: OutboxEvent = { ...names, ...place, headers: null, payload: json, payloadKind: 'json' };
    return destination.prepare(event);
  };
  const empty = prepare('""');
  const entry = prepare(payload ?? `"${'x'.repeat('bytes' in empty ? destination.maxBytes - empty.bytes : 0)}"`);
  const [verdict] = ['kind' in entry ? entry : await destination.send([entry], deadline())].flat();
  destination.close();
  if (verdict !== 'accepted') throw new Error(verdict?.reason);
}

/** As another publisher to the V2 bus might. */
async function sendByHand(to: string, id: string, EventGroupId?: string): Promise<void> {
  const client = awsClient(EventBridgeV2Client, {});
  const entry = { Source: SOURCE, DetailType: TYPE, Detail: JSON.stringify({ id }), SystemMetadata: { EventGroupId } };
  const command = new PutEventsCommand({ EventBusArn: to.replace(/^\w+:/, ''), Entries: [entry] });
  const { Entries } = await client.call(command, deadline()).finally(client.close);
  if (Entries?.[0]?.ErrorCode) throw new Error(Entries[0].ErrorCode);
}

/** Whether each kind of event gets from a bus to its queue. The largest is last: a failure holds up a V2 subscriber. */
export function deliveryQuestions({ name, to, queueUrl, patienceMs }: Path): Question[] {
  const delivers = (what: string, send: (id: string) => Promise<void>, isIntact = (_: string) => true): Question => ({
    claim: `${name} delivers ${what}`,
    async ask() {
      const id = randomUUID();
      await send(id);
      let received: string | undefined;
      const take = (body: string): void => {
        if (body.includes(id)) received = body;
      };
      await readQueue(queueUrl, patienceMs, take, () => received !== undefined);
      if (received === undefined) return 'it did not arrive';
      return isIntact(received) || `it arrived as ${received.slice(0, 500)}`;
    },
  });

  const ofOtherPublishers = [
    delivers("another publisher's event with no group", (id) => sendByHand(to, id)),
    delivers('one whose group SQS would refuse', (id) => sendByHand(to, id, 'Zoë 1')),
  ];
  return [
    // The id of a raw event is only in its resources.
    delivers('a raw event with its resources', (id) => sendAsRelay(to, id, '{}', 'raw')),
    ...(to.startsWith('eventbridgev2:') ? ofOtherPublishers : []),
    {
      ...delivers(
        'numbers beyond 64 bits exactly',
        (id) => sendAsRelay(to, id, `[${EXACT_NUMBERS}]`),
        (body) => EXACT_NUMBERS.every((number) => body.includes(number)),
      ),
      optional: true,
    },
    delivers(
      'U+FFFE and U+FFFF',
      (id) => sendAsRelay(to, id, '"\ufffe\uffff"'),
      (body) => JSON.parse(body).detail.data === '\ufffe\uffff',
    ),
    delivers('the largest event that the relay sends', (id) => sendAsRelay(to, id)),
  ];
}
