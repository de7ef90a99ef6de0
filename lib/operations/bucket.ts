import { hash } from 'node:crypto';
import { DeleteObjectCommand, GetObjectCommand, ListObjectsV2Command, PutObjectCommand } from '@aws-sdk/client-s3';
import type { SdkCommand } from '../aws/client.ts';
import { s3Client } from '../aws/s3.ts';
import { callFailure, statusOf } from '../destinations/failures.ts';
import { OutboxError } from '../errors.ts';

const CALL_MS = 60_000;
/** Another writer has changed the object, or is changing it. */
const OVERTAKEN = [409, 412];

export interface WriteOptions {
  /** The write is refused unless the object still has this. */
  readonly etag?: string;
  readonly signal?: AbortSignal;
}

/** An S3 bucket, as operators' commands use it. Each failure names the permission that the call needs. */
export class Bucket {
  private readonly client = s3Client({ maxAttempts: 3 });

  constructor(readonly name: string) {}

  /** In ascending order. */
  async *keys(Prefix: string, after?: string): AsyncGenerator<string> {
    for (let StartAfter = after, more = true; more; ) {
      const page = await this.call('ListBucket', new ListObjectsV2Command({ Bucket: this.name, Prefix, StartAfter }));
      const keys = page.Contents?.map(({ Key }) => Key as string) ?? [];
      yield* keys;
      [StartAfter, more] = [keys.at(-1), Boolean(page.IsTruncated)];
    }
  }

  async read(Key: string): Promise<{ body: Buffer; etag?: string }> {
    const { Body, ETag } = await this.call('GetObject', new GetObjectCommand({ Bucket: this.name, Key }));
    return { body: Buffer.from((await Body?.transformToByteArray()) ?? []), etag: ETag };
  }

  /** Returns false if the object no longer has `etag`. */
  async write(Key: string, Body: Buffer, ContentType: string, { etag, signal }: WriteOptions): Promise<boolean> {
    // S3 refuses the object unless it arrives with this checksum.
    const ChecksumSHA256 = hash('sha256', Body, 'base64');
    const input = { Bucket: this.name, Key, Body, IfMatch: etag, ChecksumSHA256, ContentType };
    return this.call('PutObject', new PutObjectCommand(input), signal).then(
      () => true,
      (error: Error) => (etag && OVERTAKEN.includes(statusOf(error.cause) ?? 0) ? false : Promise.reject(error)),
    );
  }

  async delete(Key: string): Promise<void> {
    await this.call('DeleteObject', new DeleteObjectCommand({ Bucket: this.name, Key }));
  }

  close(): void {
    this.client.close();
  }

  private call<Output>(action: string, command: SdkCommand<Output>, signal?: AbortSignal): Promise<Output> {
    return this.client.call(command, signal ?? AbortSignal.timeout(CALL_MS)).catch((cause: unknown) => {
      const problem = `The bucket ${this.name} cannot be used (${callFailure(cause).reason}).`;
      throw new OutboxError('BUCKET_FAILED', problem, `Check its name and AWS_REGION, and allow s3:${action} on it.`, {
        cause,
      });
    });
  }
}
