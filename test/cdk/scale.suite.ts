import { rootCertificates } from 'node:tls';
import { AwsSolutionsChecks } from 'cdk-nag';
import { expect, test, vi } from 'vitest';
import { createStacks } from '../../lib/cdk/config/stacks.ts';
import { hosted, read } from './config-file.ts';
import { ALARM, APP_CONTEXT, FUNCTION, messagesOf, newApp, templateOf } from './synth.ts';

const KEY = 'arn:aws:kms:us-east-1:123456789012:key/';
const TOPIC = 'arn:aws:sns:us-east-1:123456789012:orders.fifo';
const alarmTopicArn = 'arn:aws:sns:us-east-1:123456789012:on-call';
const subnetIds = [0, 1, 2].map((n) => `subnet-0123456789abcdef${n}`);
const VPC = { id: 'vpc-0123456789abcdef0', subnetIds, endpoints: 'create' };

const stacksOf = (config, files) => createStacks(newApp(APP_CONTEXT), read({ 'config.json': config, ...files }));

function synth(config, files) {
  const stacks = stacksOf(config, files);
  const assembly = stacks[0].node.root.synth();
  return Object.fromEntries(stacks.map((stack) => [stack.stackName, { stack, ...templateOf(assembly, stack) }]));
}

function expectClean({ stack }) {
  expect(new AwsSolutionsChecks().validateScope(stack).violations).toEqual([]);
  expect(messagesOf(stack)).toEqual([]);
}

test('an outbox with no VPC, a private CA, keys of its own, tags, a boundary and thresholds', () => {
  const entry = hosted('shop', {
    database: { caFile: 'ca.pem' },
    to: `sns:${TOPIC}`,
    destinationKeyArn: `${KEY}topic`,
    payloadBucket: 'payloads',
    payloadBucketKeyArn: `${KEY}payloads`,
    archiveBucket: 'archive',
    archiveBucketKeyArn: `${KEY}archive`,
    alarmThresholds: { staleSeconds: 300, lagSeconds: 90, parkedEvents: 5 },
    format: 'cloudevents-batch',
    assumeSubscribers: true,
    table: 'tenant_*.outbox',
    source: 'saas/{schema}',
    repair: true,
    alarmTopicArn,
  });
  const config = { tags: { team: 'payments' }, permissionsBoundary: 'developers', outboxes: [entry] };
  const template = synth(config, { 'ca.pem': rootCertificates[0] })['outbox-relay'];
  expectClean(template);
  expect(JSON.stringify(template.json)).not.toMatch(/VpcConfig|AWS::EC2|ec2:/);
  const relay = template.one(FUNCTION, 'shopRelay');
  // Under a pattern a relay runs for ten minutes before the next tick replaces it.
  expect(relay.Timeout).toBe(780);
  expect(relay.Environment.Variables).toMatchObject({
    NODE_EXTRA_CA_CERTS: '/var/runtime/ca-cert.pem',
    OUTBOX_DATABASE_CA: rootCertificates[0],
    OUTBOX_TO: `sns:${TOPIC}`,
    OUTBOX_FORMAT: 'cloudevents-batch',
    OUTBOX_ASSUME_SUBSCRIBERS: 'true',
    OUTBOX_STALE_SECONDS: '300',
  });
  const rights = [
    ['shopRelay', 'sns:Publish', TOPIC],
    ['shopRelay', 'sns:GetTopicAttributes', TOPIC],
    ['shopRelay', 'kms:GenerateDataKey', `${KEY}topic`],
    ['shopRelay', 'kms:GenerateDataKey', `${KEY}payloads`],
    ['shopCleanup', 'kms:GenerateDataKey', `${KEY}archive`],
  ];
  expect(rights.filter((right) => !template.allows(...right))).toEqual([]);
  expect(template.allows('shopAdminChange', 'sns:Publish', TOPIC)).toBe(false);
  expect(['shopLag', 'shopParked'].map((id) => template.one(ALARM, id).Threshold)).toEqual([90, 5]);
  expect(relay.Tags).toEqual([{ Key: 'team', Value: 'payments' }]);
  const boundaries = new Set(template.all('AWS::IAM::Role').map(({ PermissionsBoundary }) => PermissionsBoundary));
  expect([...boundaries]).toEqual(['arn:aws:iam::123456789012:policy/developers']);
});

const fleet = (entries) => ({
  defaults: {
    vpc: { ...VPC, sharedSecurityGroup: true },
    database: { securityGroupId: 'sg-0123456789abcdef0' },
    payloadBucket: false,
    alarmTopicArn,
  },
  outboxes: entries,
});

test('forty entries in five stacks need five rules, and removing one changes no other', () => {
  // The validator is slow on this much, and the next test gives it the same kinds of resource.
  vi.stubEnv('CDK_VALIDATION', 'false');
  const entries = Array.from({ length: 40 }, (_, n) => hosted(`s${n}x`, { stack: `relays-${n % 5}` }));
  const stacks = synth(fleet(entries));
  const counts = (type) => Object.values(stacks).map((template) => template.all(type).length);
  expect(Object.keys(stacks)).toEqual(['relays-0', 'outbox-relay', 'relays-1', 'relays-2', 'relays-3', 'relays-4']);
  expect(counts('AWS::EC2::SecurityGroupIngress')).toEqual([1, 0, 1, 1, 1, 1]);
  expect(counts('AWS::EC2::VPCEndpoint')).toEqual([0, 2, 0, 0, 0, 0]);

  // The first entry is the one that made the endpoints and the shared group.
  const after = synth(fleet(entries.filter(({ stack }) => stack === 'relays-0').slice(1)));
  const others = ({ json }) =>
    Object.fromEntries(Object.entries(json.Resources).filter(([id]) => !/^(s0x|OutboxDashboard)/.test(id)));
  for (const name of ['relays-0', 'outbox-relay']) expect(others(after[name])).toEqual(others(stacks[name]));
});

test("endpoints are in two zones, under China's prefix where SQS has one, and come first", () => {
  const secretArn = 'arn:aws-cn:secretsmanager:cn-north-1:123456789012:secret:shop-AbCdEf';
  const topic = 'arn:aws-cn:sns:cn-north-1:123456789012:orders';
  const common = { database: { secretArn }, alarmTopicArn: topic, stack: 'more' };
  const to = 'sqs:https://sqs.cn-north-1.amazonaws.com.cn/123456789012/orders';
  const stacks = synth(fleet([hosted('a', { ...common, to }), hosted('b', { ...common, to: `sns:${topic}` })]));
  Object.values(stacks).forEach(expectClean);
  expect(stacks.more.stack.dependencies).toEqual([stacks['outbox-relay'].stack]);
  expect(stacks['outbox-relay'].all('AWS::EC2::VPCEndpoint')).toMatchObject(
    ['com.amazonaws.cn-north-1.secretsmanager', 'cn.com.amazonaws.cn-north-1.sqs', 'com.amazonaws.cn-north-1.sns'].map(
      (ServiceName) => ({ ServiceName, SubnetIds: subnetIds.slice(0, 2) }),
    ),
  );
});

test.each([
  [undefined, ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10']],
  [['10.1.0.0/16'], ['10.1.0.0/16']],
])('endpoints with the ranges %j admit %j, and IAM login takes a list of ids', (endpointCidrs, admitted) => {
  vi.stubEnv('CDK_VALIDATION', 'false');
  const database = { secretArn: undefined, iamUser: 'relay', resourceId: ['cluster-BLUE', 'cluster-GREEN'] };
  const template = synth(fleet([hosted('shop', { vpc: { endpointCidrs }, database })]))['outbox-relay'];
  const { SecurityGroupIngress } = template.one('AWS::EC2::SecurityGroup', 'Outbox');
  expect(SecurityGroupIngress.map(({ CidrIp }) => CidrIp)).toEqual(admitted);
  for (const id of database.resourceId) {
    const user = `arn:aws:rds-db:us-east-1:123456789012:dbuser:${id}/relay`;
    expect(template.allows('shopRelay', 'rds-db:connect', user)).toBe(true);
  }
});

test.each([
  'eventbridge:arn:aws:events:eu-west-1:123456789012:event-bus/orders',
  'eventbridgev2:arn:aws:events:eu-west-1:123456789012:event-busv2/orders/1',
  'sqs:https://sqs.eu-west-1.amazonaws.com/123456789012/orders',
  'sns:arn:aws:sns:eu-west-1:123456789012:orders',
])('%s, in another Region, needs an outbound route', (to) => {
  const through = (endpoints) => () => stacksOf(fleet([hosted('shop', { to, vpc: { endpoints } })]));
  expect(through('create')).toThrow(
    /destination is wrong: it is in eu-west-1, which no VPC endpoint in us-east-1 reaches/,
  );
  expect(through(['secretsmanager'])).not.toThrow();
});

test('a stack that is too full says so, and how to split it', () => {
  const entries = Array.from({ length: 14 }, (_, n) => hosted(`s${n}`));
  expect(() => stacksOf({ outboxes: entries })).toThrow(
    /outbox-relay is too full: its 14 entries need \d+ resources.*"stack": "outbox-relay-2"/,
  );
});

test('synthesis warns of what would fail in silence', () => {
  const [stack] = stacksOf({
    outboxes: [
      hosted('a', { alarmTopicArn }),
      hosted('b', { source: 'a', alarmTopicArn }),
      hosted('c'),
      hosted('d', { source: 'bestellungen-köln', alarmTopicArn }),
      hosted('e', { table: 'tenant_*.outbox', alarmTopicArn }),
    ],
  });
  expect(messagesOf(stack).map(({ data }) => data)).toEqual([
    expect.stringMatching(/^outbox-relay\/a also has the source "a"/),
    expect.stringMatching(/^The alarms notify nobody/),
    expect.stringMatching(/^The source is not a URI reference/),
    expect.stringMatching(/^The source has no {schema} or {table}/),
  ]);
});

test.each([
  [{ to: `sns:${TOPIC}`, order: 'relaxed' }, /order is "relaxed": it would defeat/],
  [{ table: 'tenant_*.outbox', capture: 'log' }, /capture is "log": each table of a pattern/],
  [{ vpc: { ...VPC, subnetIds: [subnetIds[0], subnetIds[0]] } }, /list each subnet once/],
  [{ alarmTopicArn: alarmTopicArn.replace('us-east-1', 'eu-west-1') }, /is in eu-west-1.*use a topic in us-east-1/],
  [{ payloadRetention: '36h' }, /payloadRetention is "36h": use whole days/],
  [
    { payloadRetention: '30d', payloadBucket: 'mine' },
    /payloadRetention is "30d": it is for the bucket that the stack makes/,
  ],
  [{ adoptMatches: true }, /adoptMatches is true: it needs a pattern/],
  [{ format: 'cloudevents-batch' }, /outboxes\[0]\.format is .*a classic bus cannot carry an array/],
  [{ database: { sslmode: 'disable' } }, /sslmode is "disable": with no vpc/],
  [{ database: { host: 'ep-a-1-pooler.us-east-1.aws.neon.tech' }, capture: 'log' }, /host is .*not a proxy or pooler/],
  [{ database: { host: 'aws-0-us-east-1.pooler.supabase.com' } }, /caFile is missing: Supabase has its own CA/],
  [{ database: { caFile: 'config.json' } }, /caFile is "config.json": use a certificate in PEM format/],
  [
    { database: { securityGroupId: 'sg-0123456789abcdef0' } },
    /vpc is missing: security groups, subnets and endpoints need one/,
  ],
])('what cannot work is refused: %j', (entry, message) => {
  expect(() => stacksOf({ outboxes: [hosted('shop', entry)] })).toThrow(message);
});
