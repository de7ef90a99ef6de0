import { createHash, hash } from 'node:crypto';
import type { OutboxEvent } from '../event/event.ts';

const digest = (parts: readonly unknown[]): string => hash('sha256', JSON.stringify(parts)).slice(0, 32);

/** Begins the key of each of an aggregate id's payloads, so that `erase` finds them long after their rows have gone. */
export const aggregatePrefix = (event: Pick<OutboxEvent, 'source' | 'keyScope' | 'aggregateId'>): string =>
  digest([event.source, event.keyScope, event.aggregateId]);

/** Follows the aggregate's prefix. */
export const typePrefix = (aggregateType: string | null): string => digest([aggregateType]).slice(16);

/** In the key of each object that an outbox stores, since outboxes of several databases may share a source and a bucket. */
export const ownerTag = (outboxUid: string): string => digest([outboxUid]).slice(16);

/** Ends the key, and before 0.3.0 was all of it. With the content in it, no other row's payload can replace this one. */
export const contentKey = ({ source, id }: Pick<OutboxEvent, 'source' | 'id'>, body: Buffer): string =>
  createHash('sha256')
    .update(JSON.stringify([source, id]))
    .update(body)
    .digest('hex');

export const payloadKey = (event: OutboxEvent, body: Buffer): string =>
  aggregatePrefix(event) + typePrefix(event.aggregateType) + ownerTag(event.outboxUid) + contentKey(event, body);
