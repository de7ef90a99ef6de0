import { Duration, Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import * as rds from 'aws-cdk-lib/aws-rds';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { beforeAll, describe, expect, test } from 'vitest';
import { RelayStack } from '../../examples/cdk/relay-stack.ts';
import { OutboxRelay } from '../../lib/cdk/index.ts';
import { ALARM, FUNCTION, messagesOf, newApp, templateOf } from './synth.ts';

const V2_BUS = 'arn:aws:events:us-east-1:123456789012:event-busv2/orders/0000000000000000000000001';

describe("in someone else's VPC, with everything in another stack", () => {
  let theirs;
  let ours;
  let second;
  beforeAll(() => {
    const app = newApp();
    const [service, relays, more] = ['Service', 'Relays', 'More'].map((id) => new Stack(app, id));
    const isolated = { subnetType: ec2.SubnetType.PRIVATE_ISOLATED };
    const vpc = new ec2.Vpc(service, 'Vpc', { subnetConfiguration: [{ name: 'isolated', ...isolated }] });
    const encryptionKey = new Key(service, 'Key');
    const instance = new rds.DatabaseInstance(service, 'Instance', {
      engine: rds.DatabaseInstanceEngine.postgres({ version: rds.PostgresEngineVersion.VER_17 }),
      credentials: rds.Credentials.fromGeneratedSecret('postgres', { encryptionKey }),
      storageEncrypted: true,
      vpc,
      vpcSubnets: isolated,
    });
    const cluster = new rds.DatabaseCluster(service, 'Cluster', {
      engine: rds.DatabaseClusterEngine.auroraPostgres({ version: rds.AuroraPostgresEngineVersion.VER_17_5 }),
      writer: rds.ClusterInstance.serverlessV2('Writer'),
      manageMasterUserPassword: true,
      storageEncrypted: true,
      vpc,
      vpcSubnets: isolated,
    });
    const proxy = instance.addProxy('Proxy', { vpc, vpcSubnets: isolated, secrets: [instance.secret], iamAuth: true });
    const queue = new Queue(service, 'Queue', { fifo: true, encryptionMasterKey: encryptionKey });
    const bus = new EventBus(service, 'Bus');
    const common = { vpc, vpcEndpoints: 'create', databaseName: 'shop', source: 'shop' };

    const a = new OutboxRelay(relays, 'A', {
      ...common,
      database: instance,
      destination: queue,
      workers: 4,
      repair: true,
      erase: true,
      maxRate: 100,
    });
    new OutboxRelay(relays, 'B', {
      ...common,
      database: cluster,
      destination: { eventBusV2Arn: V2_BUS },
      destinationKey: encryptionKey,
      drainEvery: Duration.minutes(10),
      retention: 'forever',
      payloadRetention: Duration.days(30),
      capture: 'log',
      alarmTopic: new Topic(service, 'Topic', { masterKey: encryptionKey }),
    });
    new OutboxRelay(more, 'C', {
      ...common,
      database: proxy,
      iamUser: 'relay',
      iamResourceIds: ['db-GREEN'],
      destination: bus,
      destinationKey: encryptionKey,
      payloadBucket: false,
    });
    new OutboxRelay(more, 'D', {
      ...common,
      database: rds.DatabaseProxy.fromDatabaseProxyAttributes(more, 'Imported', {
        dbProxyName: 'shop',
        dbProxyArn: 'arn:aws:rds:us-east-1:123456789012:db-proxy:prx-0123',
        endpoint: 'shop.proxy-abc.us-east-1.rds.amazonaws.com',
        securityGroups: [],
      }),
      databaseSecurityGroup: ec2.SecurityGroup.fromSecurityGroupId(more, 'Group', 'sg-0123456789abcdef0'),
      secret: Secret.fromSecretNameV2(more, 'Secret', 'shop'),
      destination: bus,
      dashboard: false,
    });
    const role = (id) => new Role(relays, id, { assumedBy: new AccountRootPrincipal() });
    a.grantLook(role('Viewer'));
    a.grantChange(role('Operator'));
    a.grantRepair(role('Mender'));
    a.grantErase(role('Eraser'));
    a.grantReadPayloads(role('Consumer'));

    // This throws on a cycle between the stacks.
    const assembly = app.synth();
    [theirs, ours, second] = [service, relays, more].map((stack) => templateOf(assembly, stack));
  });

  const variablesOf = (template, id) => template.one(FUNCTION, id).Environment.Variables;
  const grantsOn = (template, id, action) =>
    JSON.stringify(template.statementsOf(id).filter(({ Action }) => Action.includes(action)));

  test('their stack gains no rule, endpoint or policy', () => {
    expect(JSON.stringify(theirs.json.Resources)).not.toMatch(/outbox-relay|Relays|More|VPCEndpoint/);
    expect(ours.all('AWS::EC2::SecurityGroupIngress')).toHaveLength(2);
    expect(second.all('AWS::EC2::SecurityGroupIngress')).toMatchObject([
      { FromPort: 5432 },
      { FromPort: 5432, GroupId: 'sg-0123456789abcdef0' },
    ]);
  });

  test('each endpoint is made once for the VPC, across stacks', () => {
    const services = (template) =>
      template.all('AWS::EC2::VPCEndpoint').map(({ ServiceName }) => ServiceName.split('.').pop());
    expect([services(ours).sort(), services(second)]).toEqual([
      ['eventsv2', 's3', 'secretsmanager', 'sqs'],
      ['events'],
    ]);
    const admitted = ours.one('AWS::EC2::SecurityGroup', 'Outbox').SecurityGroupIngress.map(({ CidrIp }) => CidrIp);
    expect(admitted).toEqual(['10.0.0.0/16', '10.0.0.0/17', '10.0.128.0/17']);
  });

  test('each kind of database gives its own address and login', () => {
    const hostOf = (template, id) => JSON.stringify(variablesOf(template, id).OUTBOX_DATABASE_HOST);
    expect(hostOf(ours, 'ARelay')).toMatch(/Instance\w+EndpointAddress/);
    expect(hostOf(ours, 'BRelay')).toMatch(/Cluster[0-9A-F]+EndpointAddress/);
    expect(hostOf(second, 'CRelay')).toMatch(/Proxy\w+Endpoint/);
    expect(grantsOn(ours, 'ARelay', 'kms:Decrypt')).toMatch(/Key\w+Arn/);
    expect(grantsOn(ours, 'BRelay', 'secretsmanager:GetSecretValue')).toMatch(/MasterUserSecret/);
    expect(grantsOn(second, 'CRelay', 'rds-db:connect')).toMatch(/dbuser:.*\/relay/);
    const green = 'arn:aws:rds-db:us-east-1:123456789012:dbuser:db-GREEN/relay';
    for (const id of ['CRelay', 'CMigrationFunction']) expect(second.allows(id, 'rds-db:connect', green)).toBe(true);
    expect(variablesOf(second, 'CRelay')).not.toHaveProperty('OUTBOX_DATABASE_SECRET');
    const arn = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:shop-AbCdEf';
    expect(second.allows('DRelay', 'secretsmanager:GetSecretValue', arn)).toBe(true);
  });

  test('each kind of destination gets its grants', () => {
    expect(grantsOn(ours, 'ARelay', 'kms:GenerateDataKey')).toMatch(/Key\w+Arn/);
    expect(variablesOf(ours, 'BRelay').OUTBOX_TO).toBe(`eventbridgev2:${V2_BUS}`);
    const mayPut = (...sources) => ours.allows('BRelay', 'events:PutEvents', V2_BUS, sources);
    expect([mayPut('shop'), mayPut('shop', 'billing')]).toEqual([true, false]);
    expect(ours.allows('BRelay', 'events:ListSubscribers', '*')).toBe(true);
    expect(grantsOn(ours, 'BMigrationFunction', 'kms:Decrypt')).toMatch(/Key\w+Arn/);
    expect(grantsOn(second, 'CMigrationFunction', 'kms:Decrypt')).toMatch(/Key\w+Arn/);
    expect(variablesOf(second, 'CRelay')).not.toHaveProperty('OUTBOX_PAYLOAD_BUCKET');
    const payloads = ours.one('AWS::S3::Bucket', 'APayloads');
    expect(payloads.LifecycleConfiguration.Rules).toMatchObject([{ ExpirationInDays: 400 }]);
    expect(ours.one('AWS::S3::Bucket', 'BPayloads').LifecycleConfiguration.Rules[0].ExpirationInDays).toBe(30);
    expect(payloads.PublicAccessBlockConfiguration.BlockPublicPolicy).toBe(true);
    expect(ours.json.Resources[payloads.id].DeletionPolicy).toBe('RetainExceptOnCreate');
  });

  test('workers share the rate', () => {
    const inputs = ours
      .all('AWS::Scheduler::Schedule', 'ASchedulesWorker')
      .map(({ Target }) => JSON.parse(Target.Input).worker);
    expect([inputs, variablesOf(ours, 'ARelay').OUTBOX_MAX_RATE]).toEqual([[1, 2, 3, 4], '25']);
  });

  test('a scheduled drain moves the thresholds, and "forever" needs no cleanup', () => {
    expect(ours.one('AWS::Scheduler::Schedule', 'BSchedules').ScheduleExpression).toBe('rate(10 minutes)');
    expect(variablesOf(ours, 'BRelay')).toMatchObject({ OUTBOX_DRAIN: 'true', OUTBOX_STALE_SECONDS: '720' });
    expect(ours.one(ALARM, 'BLag')).toMatchObject({ Threshold: 690, Period: 600 });
    expect(ours.one(ALARM, 'BSilent').Period).toBe(600);
    expect([...ours.all(FUNCTION, 'BCleanup'), ...ours.all(ALARM, 'BCleanup')]).toEqual([]);
  });

  test('every alarm has a description that stands alone', () => {
    const descriptions = ours.all(ALARM).map(({ AlarmDescription }) => AlarmDescription);
    expect(descriptions).toHaveLength(14);
    for (const text of descriptions)
      expect(text).toMatch(/^[^/]+\. First run: outbox-relay .+ --stack Relays --outbox [AB]$/);
  });

  test("alarms may use the app's own topic and its key, and the topic keeps its default policy", () => {
    const alarms = (Action) => expect.objectContaining({ Principal: { Service: 'cloudwatch.amazonaws.com' }, Action });
    expect(theirs.one('AWS::SNS::TopicPolicy').PolicyDocument.Statement).toEqual([
      expect.objectContaining({ Condition: { StringEquals: { 'AWS:SourceOwner': '123456789012' } } }),
      alarms('sns:Publish'),
    ]);
    expect(theirs.one('AWS::KMS::Key').KeyPolicy.Statement).toContainEqual(
      alarms(['kms:Decrypt', 'kms:GenerateDataKey*']),
    );
  });

  test('looking, changing, repairing, erasing and reading payloads are granted apart', () => {
    const resourcesOf = (id) =>
      ours
        .one('AWS::IAM::Policy', id)
        .PolicyDocument.Statement.flatMap(({ Resource }) => Resource)
        .join();
    expect(resourcesOf('Viewer')).toMatch(/:stack\/[^,]+,[^,]+:function:AAdminLook\w+$/);
    expect(resourcesOf('Operator')).toMatch(/AAdminLook.*AAdminChange/);
    expect(resourcesOf('Operator')).not.toMatch(/Repair|Erase/);
    expect(resourcesOf('Eraser')).toMatch(/AAdminLook[^,]+,[^,]+AAdminErase\w+$/);
    expect(resourcesOf('Mender')).toMatch(/AAdminLook[^,]+,[^,]+AAdminRepair\w+$/);
    expect(resourcesOf('Consumer')).toMatch(/^arn:aws:s3:::apayloads\w+\/\*$/);
  });
});

describe('mistakes', () => {
  function surroundings() {
    const stack = new Stack(newApp(), 'Stack');
    const vpc = new ec2.Vpc(stack, 'Vpc', {
      subnetConfiguration: [{ name: 'isolated', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }],
    });
    const attributes = {
      instanceIdentifier: 'shop',
      instanceEndpointAddress: 'shop.example',
      port: 5432,
      securityGroups: [],
    };
    const database = rds.DatabaseInstance.fromDatabaseInstanceAttributes(stack, 'Database', attributes);
    const secret = Secret.fromSecretNameV2(stack, 'Secret', 'shop');
    return {
      stack,
      props: { vpc, database, databaseName: 'shop', secret, source: 'shop', destination: new Queue(stack, 'Queue') },
    };
  }

  test('subnets with no outbound route fail synthesis, which names the endpoints', () => {
    const { stack, props } = surroundings();
    new OutboxRelay(stack, 'Outbox', props);
    expect(messagesOf(stack).filter(({ type }) => type !== 'aws:cdk:warning')).toMatchObject([
      {
        type: 'aws:cdk:error',
        data: expect.stringMatching(/REGION\.secretsmanager, .*REGION\.sqs, .*REGION\.s3\. Set vpcEndpoints/),
      },
    ]);
  });

  test('an imported cluster with no security group gets a warning', () => {
    const { stack, props } = surroundings();
    const attributes = { clusterIdentifier: 'shop', clusterEndpointAddress: 'shop.example', port: 5432 };
    const database = rds.DatabaseCluster.fromDatabaseClusterAttributes(stack, 'Cluster', attributes);
    new OutboxRelay(stack, 'Outbox', {
      ...props,
      database,
      vpcEndpoints: 'existing',
      alarmTopic: new Topic(stack, 'Topic'),
    });
    expect(messagesOf(stack)).toMatchObject([{ data: expect.stringMatching(/no rule admits the functions/) }]);
  });

  test('an endpoint takes only one of the listed subnets of a zone', () => {
    const { stack, props } = surroundings();
    const subnets = ['a', 'a', 'b'].map((zone, n) =>
      ec2.Subnet.fromSubnetAttributes(stack, `Subnet${n}`, { subnetId: `subnet-${n}`, availabilityZone: zone }),
    );
    new OutboxRelay(stack, 'Outbox', { ...props, vpcSubnets: { subnets }, vpcEndpoints: ['sqs'] });
    const endpoints = stack.node.children.filter((child) => child instanceof ec2.CfnVPCEndpoint);
    expect(endpoints.map(({ subnetIds }) => subnetIds)).toEqual([['subnet-1', 'subnet-2']]);
  });

  test('relaxed order is refused for a FIFO topic', () => {
    const { stack, props } = surroundings();
    const destination = new Topic(stack, 'Topic', { fifo: true });
    expect(() => new OutboxRelay(stack, 'Outbox', { ...props, destination, order: 'relaxed' })).toThrow(
      /order is "relaxed": it would defeat/,
    );
  });

  test('a private key that is given for a certificate is not printed', () => {
    const { stack, props } = surroundings();
    const certificateAuthority = '-----BEGIN PRIVATE KEY-----\nhunter2';
    expect(() => new OutboxRelay(stack, 'Outbox', { ...props, certificateAuthority })).toThrow(
      /certificateAuthority is wrong: it holds a private key/,
    );
  });

  test('all wrong props are reported together', () => {
    const { stack, props } = surroundings();
    new OutboxRelay(stack, 'First', { ...props, name: 'shop' });
    const wrong = { name: 'shop', secret: undefined, source: 'aws.shop', workers: 0, drainEvery: Duration.seconds(90) };
    expect(() => new OutboxRelay(stack, 'Second', { ...props, ...wrong, migrate: false, existing: 'skip' })).toThrow(
      /secret is missing.*existing is "skip".*name is "shop".*source is "aws.shop".*workers is 0.*drainEvery is 1 minute 30 seconds: use whole minutes/s,
    );
  });
});

test("the guide's example grants to roles of the database's stack", () => {
  const app = newApp();
  const service = new Stack(app, 'Service');
  const vpc = new ec2.Vpc(service, 'Vpc');
  const role = (id) => new Role(service, id, { assumedBy: new AccountRootPrincipal() });
  const relay = new RelayStack(app, 'Relay', {
    vpc,
    database: new rds.DatabaseInstance(service, 'Database', {
      vpc,
      engine: rds.DatabaseInstanceEngine.POSTGRES,
      storageEncrypted: true,
    }),
    onCall: new Topic(service, 'OnCall'),
    developers: role('Developers'),
    operators: role('Operators'),
  });
  const policies = templateOf(app.synth(), relay).all('AWS::IAM::Policy');
  const grants = policies.filter((policy) => JSON.stringify(policy).includes('cloudformation:DescribeStacks'));
  expect(grants.map(({ Roles }) => JSON.stringify(Roles).match(/Developers|Operators/)?.[0])).toEqual([
    'Developers',
    'Operators',
  ]);
});
