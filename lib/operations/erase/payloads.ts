import { aggregatePrefix, contentKey, ownerTag, typePrefix } from '../../destinations/payload-key.ts';
import type { OutboxEvent } from '../../event/event.ts';
import { MAX_PAYLOAD_BYTES } from '../../event/payload.ts';
import { readBinding } from '../../store/binding.ts';
import { takingTurns } from '../../waiting.ts';
import { openBucket } from '../archive.ts';
import type { Bucket } from '../bucket.ts';
import { readLocated } from '../rows/find.ts';
import { type Erasure, listRows } from './table.ts';

const LOOKUPS_AT_ONCE = 16;

export type StoredPayload = Pick<OutboxEvent, 'id' | 'payload' | 'payloadKind'>;

/** An aggregate's objects in the payload bucket. */
export class PayloadObjects {
  private constructor(
    readonly bucket: Bucket,
    private readonly erasure: Erasure,
    private readonly source: string,
    private readonly prefix: string,
    /** Whether a release before 0.3.0 has run on this database. */
    readonly upgraded: boolean,
  ) {}

  static async open(erasure: Erasure, bucket: string): Promise<PayloadObjects> {
    const { outbox, aggregate: aggregateId } = erasure;
    const { source = '', keyScope = null } = (await readBinding(outbox)) ?? {};
    const prefix = aggregatePrefix({ source, keyScope, aggregateId });
    // A new install records all versions at once.
    const upgraded = (await outbox.query('select distinct applied_at from outbox_relay.migrations')).length > 1;
    return new PayloadObjects(await openBucket(bucket), erasure, source, prefix, upgraded);
  }

  /** Deleting a key that does not exist succeeds, if deleting is allowed. */
  assertWritable(): Promise<void> {
    return this.bucket.delete(this.prefix);
  }

  /** Those under its prefix, and those from before 0.3.0 that its rows and `repairs` lead to. */
  async list(repairs: readonly StoredPayload[]): Promise<string[]> {
    const { outbox, includeOthers } = this.erasure;
    const keys = (await this.listByPrefix()).filter((key) => includeOthers || !this.isForeign(key));
    const events = [...repairs];
    const locators = this.upgraded ? await listRows(this.erasure) : [];
    for await (const { contents, bytes } of readLocated(outbox, locators, 2 * MAX_PAYLOAD_BYTES)) {
      if (contents) events.push({ ...contents, payloadKind: outbox.layout.payloadKind });
      if (events.length >= LOOKUPS_AT_ONCE || bytes > 2 ** 20)
        keys.push(...(await this.listByContent(events.splice(0))));
    }
    return [...keys, ...(await this.listByContent(events))];
  }

  /** Before 0.3.0, only the payload itself led to its object. A queue's limit may be so low that any event has one. */
  async listByContent(events: readonly StoredPayload[]): Promise<string[]> {
    if (!this.upgraded) return [];
    const inTurn = takingTurns(LOOKUPS_AT_ONCE);
    const lookUp = ({ id, payload, payloadKind }: StoredPayload): Promise<string[]> => {
      const body = Buffer.from(payload ?? '', payloadKind === 'bytes' ? 'base64' : 'utf8');
      return this.keys(contentKey({ source: this.source, id }, body));
    };
    return (await Promise.all(events.map((event) => inTurn(() => lookUp(event))))).flat();
  }

  /** How many another outbox has stored for an aggregate with the same source and id. */
  async countForeign(): Promise<number> {
    return (await this.listByPrefix()).filter((key) => this.isForeign(key)).length;
  }

  /** The digests of the aggregate types that these keys name. */
  typesOf(keys: readonly string[]): string[] {
    const named = keys.filter((key) => key.startsWith(this.prefix));
    return named.map((key) => key.slice(this.prefix.length).slice(0, typePrefix(null).length));
  }

  async delete(keys: readonly string[]): Promise<void> {
    for (const key of keys) await this.bucket.delete(key);
  }

  private isForeign(key: string): boolean {
    return !key.includes(ownerTag(this.erasure.outbox.uid));
  }

  private listByPrefix(): Promise<string[]> {
    const { aggregateType } = this.erasure;
    return this.keys(this.prefix + (aggregateType ? typePrefix(aggregateType) : ''));
  }

  private async keys(prefix: string): Promise<string[]> {
    const keys = [];
    for await (const key of this.bucket.keys(prefix)) keys.push(key);
    return keys;
  }
}
