import { messageOf } from '../errors.ts';
import { type OutboxEvent, type PayloadKind, SEQUENCE_DIGITS } from '../event/event.ts';
import { sqlFile } from '../postgres/sql-file.ts';
import type { ByteLimits, PendingRow } from '../relay/store.ts';
import { isolating, isRowFault } from './row-faults.ts';
import { type StatementRunner, versionsOf } from './runner.ts';
import { plainArray, Statement } from './statement.ts';

const readContents = new Statement(sqlFile(import.meta.url, 'sql/read-contents.sql'));
const readPieces = new Statement(sqlFile(import.meta.url, 'sql/read-pieces.sql'));
const parsePayload = new Statement(sqlFile(import.meta.url, 'sql/parse-payload.sql'));

const TEXT_OID = 25;

/** A row as `event.sql` gives it. Without a `digest` it has no contents, and `bytes` may be too low. */
export interface ReadRow extends PendingRow {
  readonly dueAt: string | null;
  readonly id: string | null;
  readonly type: string;
  readonly aggregateType: string | null;
  readonly aggregateId: string | null;
  readonly time: string;
  readonly headers: string | null;
  payload: string | null;
  readonly large: boolean | null;
  largePayload?: OutboxEvent['largePayload'];
  /** Set if it has changed since it was first read, so that no claim will find it. */
  gone?: boolean;
}

/** Reads the contents that a first read left out, for as many of the first rows as fit. Returns how many that is. */
export async function loadContents(
  runner: StatementRunner,
  rows: readonly ReadRow[],
  limits: ByteLimits,
): Promise<number> {
  const { maxBytes, maxRowBytes } = limits;
  for (;;) {
    let count = 0;
    for (let bytes = 0; count < rows.length && bytes < maxBytes; count++) {
      const row = rows[count] as ReadRow;
      if (row.bytes <= maxRowBytes) bytes += row.bytes;
      else row.problem = `The event takes ${row.bytes} bytes or more, and the limit is ${maxRowBytes} bytes.`;
    }
    const fitting = rows.slice(0, count).filter(({ problem, gone }) => problem === null && !gone);
    const unread = fitting.filter(({ digest }) => digest === null);
    if (unread.length === 0) {
      for (const row of fitting) if (row.large) await readLargePayload(runner, row);
      return count;
    }
    // A row that turns out larger than this comes back with its true size, for the next round.
    const read = async (some: readonly ReadRow[]): Promise<void> => {
      const bounds = plainArray(some.map(({ bytes }) => Math.min(bytes * 2 + 1000, maxRowBytes)));
      const found = await runner.run<ReadRow & { n: number }>(readContents, { ...versionsOf(some), maxBytes: bounds });
      for (const row of some) row.gone = true;
      for (const row of found) Object.assign(some[row.n - 1] as ReadRow, row, { gone: false });
    };
    await isolating(unread, read, async (row, fault) => {
      row.problem = `The row cannot be read: ${messageOf(fault)}`;
    });
  }
}

async function readLargePayload(runner: StatementRunner, row: ReadRow): Promise<void> {
  // Each piece goes straight to its place, so that the payload is in memory only once.
  const body = Buffer.allocUnsafe(row.bytes);
  let filled = 0;
  const append = (hex: string): void => {
    filled += body.write(hex, filled, 'hex');
  };
  const version = { table: row.table, ctid: row.ctid, xmin: row.xmin };
  await runner.run(readPieces, version, { parsers: { [TEXT_OID]: append } });
  let kind: PayloadKind = runner.outbox.layout.payloadKind;
  try {
    if (kind !== 'json') await runner.run(parsePayload, version);
    kind = 'json';
  } catch (error) {
    if (!isRowFault(error)) throw error;
  }
  row.largePayload = { kind, body: body.subarray(0, filled) };
}

/** What all events of one claim have in common. */
export interface Origin extends Pick<OutboxEvent, 'source' | 'keyScope' | 'outboxUid' | 'payloadKind'> {
  readonly unsubscribedAt: number | null;
}

/**
 * V8 soon allocates the driver's rows in its old generation, and would do so with an object literal here. A dead one
 * would keep its payload alive, so the payload moves out of the row, into an instance of a class.
 */
export class ClaimedEvent implements OutboxEvent {
  readonly id: string;
  readonly source: string;
  readonly keyScope: string | null;
  readonly outboxUid: OutboxEvent['outboxUid'];
  readonly type: string;
  readonly aggregateType: string | null;
  readonly aggregateId: string | null;
  readonly time: string;
  readonly sequence: string;
  readonly epoch: string;
  readonly headers: string | null;
  readonly payload: string | null;
  readonly payloadKind: PayloadKind;
  readonly largePayload: OutboxEvent['largePayload'];

  constructor(row: ReadRow, sequence: string, origin: Origin) {
    // The same on every retry, and new after a replay.
    const epoch = row.dueAt ?? sequence;
    this.id = row.id ?? sequence;
    this.source = origin.source;
    this.keyScope = origin.keyScope;
    this.outboxUid = origin.outboxUid;
    this.type = row.type;
    this.aggregateType = row.aggregateType;
    this.aggregateId = row.aggregateId;
    this.time = row.time;
    this.sequence = sequence.padStart(SEQUENCE_DIGITS, '0');
    this.epoch = origin.unsubscribedAt ? `${epoch} ${origin.unsubscribedAt}` : epoch;
    this.headers = row.headers;
    this.payload = row.payload;
    this.payloadKind = origin.payloadKind;
    this.largePayload = row.largePayload;
    row.payload = null;
  }
}
