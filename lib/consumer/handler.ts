import {
  BatchProcessor,
  EventType,
  processPartialResponse,
  SqsFifoPartialProcessorAsync,
} from '@aws-lambda-powertools/batch';
import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { codeOf, messageOf, OutboxError } from '../errors.ts';
import type { CloudEvent } from '../event/envelope.ts';
import { type Log, stderrLog } from '../log.ts';
import { type Catalogue, schemaOf, validate } from '../producer/catalogue.ts';
import type { PostgresTransaction } from '../producer/transaction.ts';
import { type EventHandler, type EventHandlers, handlersByType } from './dispatch.ts';
import { assertConsumer, type InboxOptions } from './inbox/record.ts';
import { PAYLOAD_BUCKET_VARIABLE, withPayload } from './large-payloads.ts';
import type { Pool } from './pool.ts';
import { finished, processOnce } from './process-once.ts';
import { isQueueRecord, unwrap } from './unwrap.ts';

export interface HandlerOptions<Tx extends PostgresTransaction, C extends Catalogue> extends InboxOptions {
  readonly sql: Pool<Tx>;
  /** What to do for each type. In a list, all that take a type run in turn, inside one `processOnce`. */
  readonly on: NoInfer<EventHandlers<Tx, C> | readonly EventHandlers<Tx, C>[]>;
  /** Takes every other type. @default such an event fails, and so ends in the dead-letter queue */
  readonly otherwise?: NoInfer<EventHandler<Tx>>;
  /** Types and checks the payloads of the types that it lists. */
  readonly catalogue?: C;
  /** The only bucket from which large payloads are fetched. @default the one given to `OutboxConsumer` */
  readonly payloadBucket?: string;
  /** @default JSON lines on standard error */
  readonly log?: Log;
}

/** For SQS it resolves to the messages that failed. For a bus it rejects if any event did. */
export type LambdaHandler = (input: unknown) => Promise<SQSBatchResponse | undefined>;

/** A Lambda handler that applies each event once, however it arrives. */
export function createHandler<Tx extends PostgresTransaction, C extends Catalogue = Catalogue>(
  options: HandlerOptions<Tx, C>,
): LambdaHandler {
  const { sql, consumer, inbox, skipStale, catalogue, otherwise, log = stderrLog } = options;
  const { payloadBucket = process.env[PAYLOAD_BUCKET_VARIABLE] } = options;
  const handlers = handlersByType([options.on].flat() as EventHandlers<Tx>[], skipStale);
  assertConsumer(consumer);

  async function apply(event: CloudEvent): Promise<void> {
    const takers = handlers.get(event.type) ?? (otherwise && [otherwise]);
    if (!takers) {
      const remedy = 'Add one under "on", or pass "otherwise" to take or ignore all other types.';
      throw new OutboxError(
        'UNHANDLED_EVENT',
        `There is no handler for the type ${JSON.stringify(event.type)}.`,
        remedy,
      );
    }
    // Before the transaction, which should not stay open across a call to S3.
    const whole = await withPayload(event, payloadBucket);
    const schema = schemaOf(catalogue, event.type);
    const data = schema ? await validate(schema, event.type, whole.data) : whole.data;
    await processOnce(sql, { consumer, inbox, skipStale, event }, async (tx) => {
      for (const handle of takers) await finished(handle({ ...whole, data }, tx));
    });
  }

  async function receive(message: unknown): Promise<void> {
    let event: CloudEvent | undefined;
    try {
      event = unwrap(message);
      await apply(event);
    } catch (error) {
      const { id, source, type } = event ?? {};
      const { messageId } = (message ?? {}) as { messageId?: string };
      log.error('An event failed', {
        consumer,
        source,
        id,
        type,
        messageId,
        code: codeOf(error),
        error: messageOf(error),
      });
      // Powertools reads a message from whatever was thrown.
      throw error instanceof Error ? error : new Error(messageOf(error));
    }
  }

  return async (input) => {
    if (isQueueBatch(input)) return receiveFromQueue(input, receive);
    await receiveFromBus(Array.isArray(input) ? input : [input], receive);
    return undefined;
  };
}

type Receive = (message: unknown) => Promise<void>;

/** SNS and others have `Records` too, but ignore a list of failures, so their events would be lost in silence. */
function isQueueBatch(input: unknown): input is SQSEvent {
  const records = (input as Partial<SQSEvent> | undefined)?.Records;
  return Array.isArray(records) && records.every(isQueueRecord);
}

/** One message at a time, so that an invocation needs one connection and cannot deadlock with itself. */
function receiveFromQueue(batch: SQSEvent, receive: Receive): Promise<SQSBatchResponse> {
  const throwOnFullBatchFailure = false;
  if (batch.Records[0]?.eventSourceARN?.endsWith('.fifo')) {
    const processor = new SqsFifoPartialProcessorAsync();
    return processPartialResponse(batch, receive, processor, { throwOnFullBatchFailure, skipGroupOnError: true });
  }
  const processor = new BatchProcessor(EventType.SQS);
  return processPartialResponse(batch, receive, processor, { throwOnFullBatchFailure, processInParallel: false });
}

/** A bus can only retry the whole batch. Other aggregates go on after a failure, and are skipped as repeats next time. */
async function receiveFromBus(messages: readonly unknown[], receive: Receive): Promise<void> {
  const failures = new Map<unknown, unknown>();
  for (const message of messages) {
    const aggregate = aggregateOf(message) ?? Symbol();
    if (!failures.has(aggregate)) await receive(message).catch((error) => failures.set(aggregate, error));
  }
  if (failures.size > 0) throw failures.values().next().value;
}

function aggregateOf(message: unknown): string | undefined {
  try {
    const { source, aggregatetype, subject } = unwrap(message);
    return subject && JSON.stringify([source, aggregatetype, subject]);
  } catch {
    // Receiving it reports the same fault.
    return undefined;
  }
}
