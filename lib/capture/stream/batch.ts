import { type Instant, instantText } from './instant.ts';
import { ROW_COLUMNS, type Value } from './row.ts';

const MAX_ROWS = 2000;
const MAX_BYTES = 4 * 2 ** 20;
const SMALL_BYTES = 2 ** 14;
const CHUNK_BYTES = 2 ** 16;
/** The format's signature, no flags and no extension. */
const HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');
const TRAILER = Buffer.from([0xff, 0xff]);
const TEXT_OID = 25;

export interface Rows {
  readonly count: number;
  readonly bytes: number;
  /** A small batch is one whose events are waited for, and as a parameter it saves the two round trips of a COPY. */
  readonly json: string;
  /** Any other is in COPY's binary format, which takes a payload's bytes as they are. */
  readonly copy?: readonly Buffer[];
}

/** Gathers rows of our table for one write. */
export class Batch {
  private count = 0;
  private bytes = 0;
  private records: object[] = [];
  private chunks: Buffer[] = [HEADER];
  private open = Buffer.allocUnsafe(CHUNK_BYTES);
  private used = 0;

  /** `keepsBytes` says whether our payload column is a `bytea`. */
  constructor(private readonly keepsBytes: boolean) {}

  get full(): boolean {
    return this.count >= MAX_ROWS || this.bytes >= MAX_BYTES;
  }

  add(row: readonly Value[]): void {
    this.count += 1;
    this.reserve(2);
    this.used = this.open.writeInt16BE(row.length, this.used);
    for (const value of row) {
      if (value === null) this.int32(-1);
      else if (typeof value === 'bigint') this.instant(value);
      else if (Buffer.isBuffer(value)) this.text(value);
      else this.texts(value);
    }
    if (this.bytes <= SMALL_BYTES)
      this.records.push(Object.fromEntries(ROW_COLUMNS.map((name, index) => [name, this.spell(name, row[index])])));
  }

  /** Hands over the rows so far, and starts afresh. */
  take(): Rows {
    this.seal();
    const { count, bytes, records, chunks } = this;
    this.count = 0;
    this.bytes = 0;
    this.records = [];
    this.chunks = [HEADER];
    if (bytes <= SMALL_BYTES) return { count, bytes, json: JSON.stringify(records) };
    return { count, bytes, json: '[]', copy: [...chunks, TRAILER] };
  }

  private spell(column: string, value: Value = null): string | string[] | null {
    if (typeof value === 'bigint') return instantText(value);
    if (!Buffer.isBuffer(value)) return value?.map(String) ?? null;
    return this.keepsBytes && column === 'payload' ? `\\x${value.toString('hex')}` : value.toString();
  }

  private int32(value: number): void {
    this.reserve(4);
    this.used = this.open.writeInt32BE(value, this.used);
  }

  private instant(value: Instant): void {
    this.int32(8);
    this.reserve(8);
    this.used = this.open.writeBigInt64BE(value, this.used);
  }

  private text(value: Buffer): void {
    this.int32(value.length);
    if (value.length <= CHUNK_BYTES) {
      this.reserve(value.length);
      this.open.set(value, this.used);
      this.used += value.length;
      return;
    }
    // A large value is in memory once: it goes out in slices of the frame that it came in.
    this.seal();
    this.bytes += value.length;
    for (let at = 0; at < value.length; at += CHUNK_BYTES) this.chunks.push(value.subarray(at, at + CHUNK_BYTES));
  }

  private texts(values: readonly Buffer[]): void {
    // One dimension, no nulls, the type of the elements, their count and the first index.
    const header = [1, 0, TEXT_OID, values.length, 1];
    this.int32(values.reduce((length, value) => length + 4 + value.length, header.length * 4));
    for (const word of header) this.int32(word);
    for (const value of values) this.text(value);
  }

  private reserve(length: number): void {
    this.bytes += length;
    if (this.used + length <= this.open.length) return;
    this.seal();
    this.open = Buffer.allocUnsafe(CHUNK_BYTES);
  }

  private seal(): void {
    if (this.used > 0) this.chunks.push(this.open.subarray(0, this.used));
    this.open = this.open.subarray(this.used);
    this.used = 0;
  }
}
