import { GetObjectCommand } from '@aws-sdk/client-s3';
import { s3Client } from '../aws/s3.ts';

const TIMEOUT_MS = 20_000;

const client = s3Client({ maxAttempts: 3 });

export async function download(Bucket: string, Key: string): Promise<Buffer> {
  const { Body } = await client.call(new GetObjectCommand({ Bucket, Key }), AbortSignal.timeout(TIMEOUT_MS));
  return Buffer.from((await Body?.transformToByteArray()) ?? []);
}
