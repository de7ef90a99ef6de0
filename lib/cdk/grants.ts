import { Stack, Validations } from 'aws-cdk-lib';
import { type Conditions, type IGrantable, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct, IConstruct } from 'constructs';

/** Changes only the grantee's own policy. A resource's `grant…` may edit a key in its own stack, which makes a cycle. */
export function allow(grantee: IGrantable, actions: string[], resources: string[], conditions?: Conditions): void {
  grantee.grantPrincipal.addToPrincipalPolicy(new PolicyStatement({ actions, resources, conditions }));
}

export function allowDecrypting(grantee: IGrantable, key: IKey | undefined): void {
  if (key) allow(grantee, ['kms:Decrypt'], [key.keyArn]);
}

/** Lets the grantee write to something that is encrypted with `key`, if there is one. */
export function allowEncrypting(grantee: IGrantable, key: IKey | undefined): void {
  if (key) allow(grantee, ['kms:Decrypt', 'kms:GenerateDataKey'], [key.keyArn]);
}

export function allowListing(grantee: IGrantable, bucket: IBucket | undefined): void {
  if (bucket) allow(grantee, ['s3:ListBucket'], [bucket.bucketArn]);
}

export function allowReadingObjects(grantee: IGrantable, bucket: IBucket | undefined): void {
  if (bucket) allow(grantee, ['s3:GetObject'], [bucket.arnForObjects('*')]);
  allowDecrypting(grantee, bucket?.encryptionKey);
}

export function allowWritingObjects(grantee: IGrantable, bucket: IBucket | undefined): void {
  if (bucket) allow(grantee, ['s3:PutObject'], [bucket.arnForObjects('*')]);
  allowEncrypting(grantee, bucket?.encryptionKey);
}

/** A role that `service` can take only on behalf of this account. */
export function serviceRole(scope: Construct, id: string, service: string): Role {
  const conditions = { StringEquals: { 'aws:SourceAccount': Stack.of(scope).account } };
  return new Role(scope, id, { assumedBy: new ServicePrincipal(service, { conditions }) });
}

/** Records why rules of cdk-nag's AwsSolutions pack do not apply within `scope`. */
export function acknowledge(scope: IConstruct, reasons: Record<string, string>): void {
  for (const [rule, reason] of Object.entries(reasons)) {
    Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
  }
}
