import { Annotations, Stack, Token } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { type IKey, Key } from 'aws-cdk-lib/aws-kms';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { DatabaseInstance } from 'aws-cdk-lib/aws-rds';
import { Bucket, type IBucket } from 'aws-cdk-lib/aws-s3';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { type ITopic, Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import type { Construct, IConstruct } from 'constructs';
import { parseAddress } from '../../destinations/address.ts';
import { OutboxError } from '../../errors.ts';
import { createFunctionGroup } from '../database-access.ts';
import type { Destination } from '../relay/destination.ts';
import type { OutboxRelayProps } from '../relay/props.ts';
import type { OutboxConfig } from './read.ts';

/** All of `Keys` must be given, if only as undefined. */
type Every<Keys extends keyof OutboxRelayProps> = { readonly [Key in Keys & string]: OutboxRelayProps[Key] };
/** The props that no key of an entry has the name of. A new prop fails to compile until the config file can set it. */
type Renamed = Every<Exclude<keyof OutboxRelayProps, keyof OutboxConfig>>;

/** An entry as the construct's props, with the resources that it names imported into `scope`. */
export function propsOf(scope: Construct, outbox: OutboxConfig, vpcEndpointStack?: Stack): OutboxRelayProps {
  const { payloadBucket, archiveBucket, logRetention } = outbox;
  const bucket = (id: string, bucketName: string, keyArn: string | undefined): IBucket =>
    Bucket.fromBucketAttributes(scope, id, { bucketName, encryptionKey: importKey(scope, `${id}Key`, keyArn) });
  return {
    ...outbox,
    ...importNetwork(scope, outbox),
    ...importDatabase(scope, outbox),
    vpcEndpoints: outbox.vpc?.endpoints,
    vpcEndpointZones: outbox.vpc?.endpointZones,
    vpcEndpointCidrs: outbox.vpc?.endpointCidrs,
    vpcEndpointStack,
    destination: importDestination(scope, outbox.to),
    destinationKey: importKey(scope, 'DestinationKey', outbox.destinationKeyArn),
    payloadBucket:
      typeof payloadBucket === 'string' ? bucket('Payloads', payloadBucket, outbox.payloadBucketKeyArn) : payloadBucket,
    archiveBucket: archiveBucket ? bucket('Archive', archiveBucket, outbox.archiveBucketKeyArn) : undefined,
    alarmTopic: alarmTopicOf(scope, outbox),
    logRetention:
      logRetention === 'forever' ? RetentionDays.INFINITE : Number.parseInt(`${logRetention}`, 10) || undefined,
  } satisfies OutboxRelayProps & Renamed;
}

const importKey = (scope: Construct, id: string, arn: string | undefined): IKey | undefined =>
  arn ? Key.fromKeyArn(scope, id, arn) : undefined;

/** What entries share belongs to their stack, under an id that does not depend on which of them comes first. */
function shared<Made extends IConstruct | undefined>(
  scope: Construct,
  id: string,
  create: (stack: Stack, id: string) => Made,
): Made {
  const stack = Stack.of(scope);
  return (stack.node.tryFindChild(id) as Made | undefined) ?? create(stack, id);
}

type Network = Every<'vpc' | 'vpcSubnets' | 'securityGroup' | 'databaseSecurityGroup'>;

function importNetwork(scope: Construct, { vpc: config, database }: OutboxConfig): Network {
  if (!config)
    return { vpc: undefined, vpcSubnets: undefined, securityGroup: undefined, databaseSecurityGroup: undefined };
  const { id: vpcId, subnetIds, routeTableIds = [] } = config;
  // The CDK wants a zone, though nothing uses it when subnets are named.
  const vpc = subnetIds
    ? shared(scope, vpcId, (stack, id) =>
        ec2.Vpc.fromVpcAttributes(stack, id, { vpcId, availabilityZones: ['unused'] }),
      )
    : shared(scope, `${vpcId}-lookup`, (stack, id) => lookUpVpc(stack, id, vpcId));
  const subnets = subnetIds?.map((subnetId, index) =>
    ec2.Subnet.fromSubnetAttributes(scope, subnetId, { subnetId, routeTableId: routeTableIds[index] }),
  );
  // Only a new S3 endpoint needs route tables, and the config file is checked for that.
  Annotations.of(scope).acknowledgeWarning('@aws-cdk/aws-ec2:noSubnetRouteTableId');

  const { securityGroupId, host } = database;
  const importGroup = (parent: Construct, id: string): ec2.ISecurityGroup | undefined =>
    securityGroupId ? ec2.SecurityGroup.fromSecurityGroupId(parent, id, securityGroupId) : undefined;
  const network = { vpc, vpcSubnets: subnets && { subnets } };
  if (!config.sharedSecurityGroup) {
    return { ...network, securityGroup: undefined, databaseSecurityGroup: importGroup(scope, 'Group') };
  }
  return {
    ...network,
    securityGroup: shared(scope, `Functions ${vpcId} ${securityGroupId ?? host}`, (stack, id) =>
      createFunctionGroup(stack, id, vpc),
    ),
    databaseSecurityGroup: shared(scope, `Database ${securityGroupId}`, importGroup),
  };
}

function lookUpVpc(stack: Stack, id: string, vpcId: string): ec2.IVpc {
  if (![stack.account, stack.region].some(Token.isUnresolved)) return ec2.Vpc.fromLookup(stack, id, { vpcId });
  throw new OutboxError(
    'AWS_CREDENTIALS',
    `There are no valid AWS credentials with which to look up the subnets of ${vpcId}.`,
    'Log in or set AWS_PROFILE, or list them in vpc.subnetIds.',
  );
}

function importDatabase(
  scope: Construct,
  { database: config }: OutboxConfig,
): Every<'database' | 'databaseName' | 'iamUser' | 'iamResourceIds' | 'sslmode' | 'secret' | 'migrationSecret'> {
  const { host, port, name, iamUser, sslmode } = config;
  const [resourceId, ...others] = [config.resourceId ?? []].flat();
  const encryptionKey = importKey(scope, 'SecretKey', config.secretKeyArn);
  const secret = (id: string, secretCompleteArn: string | undefined): ISecret | undefined =>
    secretCompleteArn ? Secret.fromSecretAttributes(scope, id, { secretCompleteArn, encryptionKey }) : undefined;
  // An instance's attributes serve for a cluster or a proxy too: only the address and the resource id are used.
  const attributes = { instanceIdentifier: host, instanceEndpointAddress: host, instanceResourceId: resourceId, port };
  return {
    database: iamUser
      ? DatabaseInstance.fromDatabaseInstanceAttributes(scope, 'Database', { ...attributes, securityGroups: [] })
      : { host, port },
    databaseName: name,
    iamUser,
    iamResourceIds: iamUser ? others : undefined,
    sslmode,
    secret: secret('Secret', config.secretArn),
    migrationSecret: secret('MigrationSecret', config.migrationSecretArn),
  };
}

function importDestination(scope: Construct, to: string): Destination {
  const address = parseAddress(to);
  if (address.kind === 'sns') return Topic.fromTopicArn(scope, 'Topic', address.arn);
  if (address.kind === 'eventbridgev2') return { eventBusV2Arn: address.arn };
  if (address.kind === 'sqs') {
    const { url: queueUrl, region, account, name: resource } = address;
    const queueArn = Stack.of(scope).formatArn({ service: 'sqs', region, account, resource });
    return Queue.fromQueueAttributes(scope, 'Queue', { queueUrl, queueArn });
  }
  const { bus } = address as typeof address & { kind: 'eventbridge' };
  return bus.startsWith('arn:')
    ? EventBus.fromEventBusArn(scope, 'Bus', bus)
    : EventBus.fromEventBusName(scope, 'Bus', bus);
}

function alarmTopicOf(scope: Construct, { alarmTopicArn, alarmEmail }: OutboxConfig): ITopic | undefined {
  if (alarmTopicArn) return Topic.fromTopicArn(scope, 'Alarms', alarmTopicArn);
  if (!alarmEmail) return undefined;
  const topic = new Topic(scope, 'Alarms', { enforceSSL: true });
  topic.addSubscription(new EmailSubscription(alarmEmail));
  return topic;
}
