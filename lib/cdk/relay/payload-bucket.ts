import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { acknowledge } from '../grants.ts';

/** A V2 bus can hold an event for 365 days, and a queue and its dead-letter queue for 14 each. */
const PAYLOAD_LIFETIME = Duration.days(400);

/** Kept when the stack goes, by default, since events that are still queued point into it. */
export function createPayloadBucket(
  scope: Construct,
  removalPolicy = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
): Bucket {
  const bucket = new Bucket(scope, 'Payloads', {
    encryption: BucketEncryption.S3_MANAGED,
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    lifecycleRules: [{ expiration: PAYLOAD_LIFETIME }],
    removalPolicy,
    autoDeleteObjects: removalPolicy === RemovalPolicy.DESTROY,
  });
  acknowledge(bucket, { S1: 'Access logs need a second bucket; give payloadBucket one of your own to have them.' });
  return bucket;
}
