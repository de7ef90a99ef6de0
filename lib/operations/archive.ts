// Gzipped JSON Lines, in a folder for each UTC day of publication. Cleanup writes it, replay reads it, erase rewrites it.
import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { promisify } from 'node:util';
import { constants, gunzip, gzip } from 'node:zlib';
import * as z from 'zod';
import { captureOf } from '../capture/state.ts';
import { ownerTag } from '../destinations/payload-key.ts';
import { OutboxError } from '../errors.ts';
import type { Outbox } from '../store/outbox.ts';
import type { Bucket, WriteOptions } from './bucket.ts';
import type { Filters } from './rows/selection.ts';
import { count } from './wording.ts';

/** The folder of rows whose publish time is not finite. */
export const NO_DAY = '1970-01-01';

const optional = z.string().nullable();

/** A line of the archive, as every release has written it. */
const record = z.object({
  id: z.string(),
  type: optional,
  aggregate_type: optional,
  aggregate_id: optional,
  created_at: z.string(),
  published_at: optional,
  sequence: optional,
  headers: optional,
  payload_kind: z.enum(['json', 'text', 'bytes']),
  payload: optional,
  columns: z.string(),
});
export type ArchivedRecord = z.output<typeof record>;

/** Where an outbox's rows are archived, and how the archive spells their aggregates. */
export interface ArchiveLocation {
  readonly bucket: string;
  /** Begins every key, and ends before the day. */
  readonly prefix: string;
  readonly owner: string;
  /** The types of the columns that hold the aggregate's id and type. */
  readonly idColumn?: string;
  readonly typeColumn?: string;
}

export interface ArchivedObject {
  /** Those that match the filters. */
  readonly records: readonly ArchivedRecord[];
  readonly otherLines: readonly string[];
  readonly etag?: string;
}

export async function locateArchive(outbox: Outbox, bucket: string | undefined): Promise<ArchiveLocation | undefined> {
  if (bucket === undefined) return undefined;
  const { layout } = outbox;
  const table = (await captureOf(outbox))?.source ?? `${layout.table.schema}.${layout.table.name}`;
  return {
    bucket,
    prefix: `${table}/day=`,
    owner: ownerTag(outbox.uid),
    idColumn: layout.typeOf(layout.mapping.aggregateId),
    typeColumn: layout.typeOf(layout.mapping.aggregateType),
  };
}

export const describeForeign = (objects: number): string =>
  `${count(objects, 'S3 object')} that another outbox has stored. If that was this one, before it was set up anew or its database got a new name, add --include-others.`;

/** Most commands need not load the S3 client. */
export const openBucket = async (name: string): Promise<Bucket> => new (await import('./bucket.ts')).Bucket(name);

export class Archive {
  private constructor(
    readonly bucket: Bucket,
    readonly location: ArchiveLocation,
  ) {}

  static async open(location: ArchiveLocation): Promise<Archive> {
    return new Archive(await openBucket(location.bucket), location);
  }

  /** By day. Other files may share the folder, as Athena's results do. */
  async *keys(after?: string): AsyncGenerator<string> {
    for await (const key of this.bucket.keys(this.location.prefix, after)) if (key.endsWith('.jsonl.gz')) yield key;
  }

  /** Whether an outbox of the same name in another database stored it. Before 0.3.0, keys named no owner. */
  isForeign(key: string): boolean {
    const owner = /_(\w+)\.jsonl\.gz$/.exec(key)?.[1];
    return owner !== undefined && owner !== this.location.owner;
  }

  /** An object is named for its content, so it can replace only itself. A crash at worst leaves rows here twice. */
  async add(day: string, lines: readonly string[], signal: AbortSignal): Promise<void> {
    const { prefix, owner } = this.location;
    const text = textOf(lines);
    await this.put(`${prefix}${day}/${hash('sha256', text)}_${owner}.jsonl.gz`, text, { signal });
  }

  /** Returns false, and changes nothing, unless the object still has `etag`. */
  rewrite(key: string, lines: readonly string[], etag: string | undefined): Promise<boolean> {
    return this.put(key, textOf(lines), { etag });
  }

  async read(key: string, filters: Filters): Promise<ArchivedObject> {
    const { body, etag } = await this.bucket.read(key);
    const object = { records: [] as ArchivedRecord[], otherLines: [] as string[], etag };
    try {
      for (const line of (await promisify(gunzip)(body)).toString().split('\n').filter(Boolean)) {
        const parsed = record.parse(JSON.parse(line));
        parsed.aggregate_id &&= spelling(parsed.aggregate_id, this.location.idColumn);
        parsed.aggregate_type &&= spelling(parsed.aggregate_type, this.location.typeColumn);
        if (this.matches(parsed, filters)) object.records.push(parsed);
        else object.otherLines.push(line);
      }
      return object;
    } catch {
      // The cause would quote a payload.
      const problem = `s3://${this.bucket.name}/${key} is damaged, or is not an object that cleanup wrote.`;
      throw new OutboxError(
        'BUCKET_FAILED',
        problem,
        'Restore an earlier version of it, or move it out of the folder.',
      );
    }
  }

  /** What `filtered` is to a row. */
  private matches(record: ArchivedRecord, { ids, type, aggregate, aggregateType }: Filters): boolean {
    return (
      (!ids || ids.includes(record.id)) &&
      (!type || record.type === type) &&
      (!aggregate || record.aggregate_id === spelling(aggregate, this.location.idColumn)) &&
      (!aggregateType || record.aggregate_type === spelling(aggregateType, this.location.typeColumn))
    );
  }

  private async put(key: string, text: Buffer, options: WriteOptions): Promise<boolean> {
    // In a function the time costs more than the storage that a higher level would save.
    const body = await promisify(gzip)(text, { level: constants.Z_BEST_SPEED, chunkSize: 2 ** 20 });
    return this.bucket.write(key, body, 'application/gzip', options);
  }
}

const textOf = (lines: readonly string[]): Buffer => Buffer.from(lines.map((line) => `${line}\n`).join(''));

/** An aggregate as events spell it today. The archive has a `citext` in any case, and before 0.3.0 a `bytea` in hex. */
export function spelling(text: string, columnType: string | undefined): string {
  if (columnType === 'citext') return text.toLowerCase();
  if (columnType !== 'bytea' || !/^\\x[\da-f]*$/.test(text)) return text;
  const bytes = Buffer.from(text.slice(2), 'hex');
  return isUtf8(bytes) && !/[^\P{Cc}\t\n\r]/u.test(bytes.toString()) ? bytes.toString() : text;
}
