import type { ArchivedObject } from '../archive.ts';
import { awaitUploads } from '../cleanup/archive.ts';
import { STEP_MS } from '../operation.ts';
import { readRepairs } from './repairs.ts';
import type { Stores } from './stores.ts';

const OBJECTS_AT_ONCE = 4;

/** An object of the archive with events of the aggregate, and what only those lead to. */
export interface Found extends ArchivedObject {
  readonly ids: readonly string[];
  readonly repairs: number;
  readonly payloadKeys: readonly string[];
}

/**
 * Any object may have events of the aggregate, so this reads all after the key `after`, for the length of a step. An
 * object is read and visited again until `visit` returns true. Returns the last key, or undefined at the end.
 */
export async function searchArchive(
  stores: Stores,
  after: string | undefined,
  visit: (found: Found, rewrite: (etag?: string) => Promise<boolean>) => Promise<boolean>,
): Promise<string | undefined> {
  const { archive, payloads, aggregate, aggregateType, includeOthers } = stores;
  if (!archive) return undefined;
  if (after === undefined) await awaitUploads(stores.outbox);

  const search = async (key: string): Promise<void> => {
    const object = await archive.read(key, { aggregate, aggregateType });
    if (object.records.length === 0) return;
    const ids = object.records.map(({ id }) => id);
    const repairs = await readRepairs(stores, ids);
    const events = object.records.map((record) => ({ ...record, payloadKind: record.payload_kind }));
    const payloadKeys = (await payloads?.listByContent([...events, ...repairs])) ?? [];
    const found = { ...object, ids, repairs: repairs.length, payloadKeys };
    if (!(await visit(found, (etag) => archive.rewrite(key, object.otherLines, etag)))) await search(key);
  };

  const deadline = performance.now() + STEP_MS;
  const keys: string[] = [];
  for await (const key of archive.keys(after)) {
    if (archive.isForeign(key) && !includeOthers) continue;
    if (keys.push(key) < OBJECTS_AT_ONCE) continue;
    await Promise.all(keys.splice(0).map(search));
    if (performance.now() > deadline) return key;
  }
  await Promise.all(keys.map(search));
  return undefined;
}
