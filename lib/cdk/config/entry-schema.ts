import { RemovalPolicy } from 'aws-cdk-lib';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import * as z from 'zod';
import { parseAddress, STACK_ADDRESS_PATTERN, STACK_ADDRESSES } from '../../destinations/address.ts';
import { OutboxError } from '../../errors.ts';
import { bucketName, matching, setting, trueOrFalse } from '../../settings.ts';
import { mappingSchema } from '../../table/mapping.ts';
import { connectionRules, RESOURCE_ID } from '../database-props.ts';
import { ENDPOINT_SERVICES } from '../endpoints.ts';
import type { Rule } from '../mistakes.ts';
import { deploymentRules, deploymentSettings, object, whole } from '../relay/settings.ts';

export const like = (pattern: RegExp, what: string, example: string): z.ZodString =>
  matching(pattern, `use ${what}, such as ${example}`);
export const list = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> =>
  z.array(item, { error: 'use a list, in [ ]' }).min(1, { error: 'list at least one' });
export const optional = <Schema extends z.ZodType>(
  schema: Schema,
  description: string,
  unset?: string,
): z.ZodOptional<Schema> => setting(schema.optional(), description, { unset });

const id = (prefix: string, what: string): z.ZodString =>
  like(new RegExp(`^${prefix}-[0-9a-f]{8,17}$`), `the id of ${what}`, `${prefix}-0123456789abcdef0`);
const arn = (service: string, rest: string, what: string, example: string): z.ZodString =>
  like(
    new RegExp(`^arn:aws[a-z-]*:${service}:[a-z0-9-]+:\\d{12}:${rest}$`),
    `the full ARN of ${what}`,
    `arn:aws:${service}:eu-west-1:123456789012:${example}`,
  );

export const stackName = like(/^[A-Za-z][A-Za-z0-9-]{0,127}$/, 'letters, digits and hyphens', 'outbox-relay');
export const secretArn = arn('secretsmanager', 'secret:.+-[A-Za-z0-9]{6}', 'a secret', 'secret:shop-AbCdEf');
const keyArn = arn('kms', 'key/[\\w-]+', 'a KMS key', 'key/1234abcd-12ab-34cd-56ef-1234567890ab');
const resourceId = like(RESOURCE_ID, 'the RDS resource id', 'db-ABCDEFGHIJKL01234');
const ENDPOINTS = `use "create", "existing", or a list of those to create from ${ENDPOINT_SERVICES.join(', ')}`;
const PORT = 'use a port number, such as 5432';

const LOG_DAYS = Object.values(RetentionDays).filter((days) => Number(days) < RetentionDays.INFINITE);
const logRetention = z.literal([...LOG_DAYS, ...LOG_DAYS.map((days) => `${days}d`), 'forever'], {
  error: `use "forever", or a number of days that CloudWatch Logs takes: ${LOG_DAYS.join(', ')}`,
});
const REMOVAL_POLICIES = [RemovalPolicy.DESTROY, RemovalPolicy.RETAIN, RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE];

const vpc = object({
  id: setting(id('vpc', 'the VPC'), 'The VPC. With no vpc, the functions run outside any'),
  subnetIds: optional(
    list(id('subnet', 'a subnet')).refine((ids) => new Set(ids).size === ids.length, {
      error: 'list each subnet once',
    }),
    'Where the functions run. With these, synthesis needs no credentials',
    'private, else isolated, else public',
  ),
  routeTableIds: optional(
    list(id('rtb', "a subnet's route table")),
    'One for each of subnetIds, needed only to create the S3 endpoint',
  ),
  endpoints: optional(
    z.union([z.enum(['create', 'existing']), z.array(z.enum(ENDPOINT_SERVICES))], { error: ENDPOINTS }),
    'The VPC endpoints to make: create for all that are needed, existing for none, or a list',
  ),
  endpointZones: optional(whole(1, 10), 'How many Availability Zones a new endpoint is in', '2'),
  endpointCidrs: optional(
    list(z.cidrv4({ error: 'use an IPv4 range, such as 10.0.0.0/16' })),
    'The ranges that new endpoints admit',
    "the VPC's, or with subnetIds the private ranges",
  ),
  sharedSecurityGroup: optional(
    trueOrFalse,
    "One security group, and so one rule, for a stack's entries on the same server",
    'false',
  ),
});

const database = object({
  host: setting(
    like(/^[\w.-]+$/, "the writer's or proxy's host name alone", 'shop.abc123.eu-west-1.rds.amazonaws.com'),
    'The host name of the writer, or of its proxy or pooler',
  ),
  port: setting(z.int({ error: PORT }).min(1, { error: PORT }).max(65_535, { error: PORT }).default(5432), 'Its port'),
  name: setting(
    like(/^.+$/, 'the name of the database that holds the table', 'shop'),
    'The database that holds the table',
  ),
  securityGroupId: optional(
    id('sg', "the database's security group"),
    'Gets a rule that admits the functions. Required for RDS with a vpc',
  ),
  secretArn: optional(secretArn, 'A secret with the keys username and password. Required unless iamUser is set'),
  migrationSecretArn: optional(secretArn, "The secret of the table's owner, used only to migrate", "the relay's login"),
  secretKeyArn: optional(keyArn, "The secrets' customer-managed KMS key"),
  iamUser: optional(
    like(/^\S+$/, 'a database user that has the role rds_iam', 'outbox_relay'),
    'Logs in as this user with an IAM token',
  ),
  resourceId: optional(
    z.union([resourceId, list(resourceId)], {
      error: 'use an RDS resource id, such as db-ABCDEFGHIJKL01234, or a list',
    }),
    'The RDS resource id, which iamUser needs, or a list of them for a Blue/Green deployment',
  ),
  sslmode: optional(
    z.enum(['verify-full', 'disable'], { error: 'use verify-full or disable' }),
    'verify-full, or disable inside a VPC',
    'verify-full',
  ),
  caFile: optional(
    like(/^.+$/, 'the path of a PEM file', 'ca.crt'),
    'The root certificate of a private CA, relative to the config file',
    'the public CAs and those of RDS',
  ),
});

const to = like(STACK_ADDRESS_PATTERN, STACK_ADDRESSES, 'eventbridge:orders').check(({ value, issues }) => {
  try {
    if (issues.length === 0) parseAddress(value);
  } catch (error) {
    if (!(error instanceof OutboxError)) throw error;
    issues.push({ code: 'custom', input: value, message: error.remedy.replace(/\.$/, '') });
  }
});

/** One entry of `outboxes`, with the defaults and an environment's overrides merged in. */
export const entrySchema = object({
  ...deploymentSettings.shape,
  mapping: optional(
    z.union([z.string(), mappingSchema], { error: 'use a mapping, or the path of a mapping file' }),
    'Which column holds what in an existing table, or the path of a mapping file',
    'the usual column names are recognised',
  ),
  stack: optional(stackName, 'The stack that holds this entry', 'stackName'),
  vpc: vpc.optional(),
  database,
  to: setting(to, `The destination: ${STACK_ADDRESSES}`),
  destinationKeyArn: optional(keyArn, "The destination's customer-managed KMS key"),
  payloadBucket: optional(
    z.union([bucketName, z.literal(false)], { error: 'use the name of an S3 bucket, or false' }),
    "The S3 bucket for payloads over the destination's limit, or false to park such events",
    'a new bucket',
  ),
  payloadBucketKeyArn: optional(keyArn, "That bucket's customer-managed KMS key"),
  archiveBucket: optional(bucketName, 'The S3 bucket to which cleanup writes rows before it deletes them'),
  archiveBucketKeyArn: optional(keyArn, "That bucket's customer-managed KMS key"),
  alarmEmail: optional(
    z.email({ error: 'use an email address' }),
    'An address to notify of alarms. AWS asks it to confirm',
  ),
  alarmTopicArn: optional(arn('sns', '[\\w-]+', 'an SNS topic', 'on-call'), 'An SNS topic to notify of alarms'),
  logRetention: optional(logRetention, 'How long logs are kept: days, as 90 or 90d, or forever', '30d'),
  removalPolicy: optional(
    z.enum(REMOVAL_POLICIES, { error: `use ${REMOVAL_POLICIES.join(', ')}` }),
    'destroy or retain, for the logs and the payload bucket. Never for the table',
    'the bucket is kept, and the logs only with capture',
  ),
});

/** An entry as it is written, where any key may come from `defaults` or an environment. */
export const partialEntry = entrySchema.extend({ vpc: vpc.partial(), database: database.partial() }).partial();

/** The keys of the props that `connectionRules` names. */
const KEYS: Record<string, string> = {
  database: 'database.host',
  secret: 'database.secretArn',
  sslmode: 'database.sslmode',
  certificateAuthority: 'database.caFile',
};

/** Each rule names a key. `entry` may have other mistakes, so that all are reported at once. */
export function entryRules(entry: z.input<typeof partialEntry>, certificateAuthority: string | undefined): Rule[] {
  const { vpc, capture, payloadBucket, archiveBucket } = entry;
  const { host, secretArn: secret, iamUser, resourceId, sslmode, securityGroupId } = entry.database ?? {};
  const connection = { host, secret, iamUser, sslmode, certificateAuthority, vpc, capture, needsVpc: securityGroupId };
  const { endpoints, subnetIds, routeTableIds } = vpc ?? {};
  const createsS3 = endpoints === 'create' || (Array.isArray(endpoints) && endpoints.includes('s3'));
  const usesS3 = payloadBucket !== false || archiveBucket;
  const address = to.safeParse(entry.to).data;
  return [
    ...deploymentRules(entry, address ? parseAddress(address) : undefined),
    ...connectionRules(connection).map(([broken, prop, remedy]): Rule => [broken, KEYS[prop] ?? prop, remedy]),
    [iamUser && !resourceId, 'database.resourceId', 'iamUser needs the RDS resource id, such as db-ABCDEFGHIJKL01234'],
    [
      vpc && !securityGroupId && typeof host === 'string' && /\.rds\..*amazonaws\./.test(host),
      'database.securityGroupId',
      "use the id of the database's security group, which must admit the functions",
    ],
    [entry.alarmEmail && entry.alarmTopicArn, 'alarmEmail', 'subscribe it to alarmTopicArn, or remove that'],
    [entry.payloadBucketKeyArn && !payloadBucket, 'payloadBucket', 'name the bucket that payloadBucketKeyArn is for'],
    [entry.archiveBucketKeyArn && !archiveBucket, 'archiveBucket', 'name the bucket that archiveBucketKeyArn is for'],
    [
      createsS3 && usesS3 && subnetIds && routeTableIds?.length !== subnetIds.length,
      'vpc.routeTableIds',
      'the S3 endpoint needs each subnet\'s route table, in the order of subnetIds, such as ["rtb-0123456789abcdef0"]',
    ],
  ];
}
