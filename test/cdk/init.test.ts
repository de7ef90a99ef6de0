import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { readConfig } from '../../lib/cdk/config/read.ts';
import { COMMAND } from '../support/command.ts';
import { offlineAws } from '../support/offline-aws.ts';
import { folderWith, hosted, secretIn } from './config-file.ts';

const node = (cwd, args, env) => promisify(execFile)(process.execPath, args, { cwd, env: { ...process.env, ...env } });
const id = (prefix, n) => `${prefix}-0123456789abcdef${n}`;

/** `{ a: [1, 2] }` becomes `<a>1</a><a>2</a>`. */
const xml = (value) =>
  typeof value === 'object'
    ? Object.entries(value)
        .flatMap(([tag, members]) => [members].flat().map((member) => `<${tag}>${xml(member)}</${tag}>`))
        .join('')
    : value;

/** Answers as RDS and EC2 would for an Aurora cluster in subnets 0 and 1. Subnet 2 has the default route `route`. */
async function account(route) {
  const instance = {
    DBInstanceIdentifier: 'shop-1',
    DBClusterIdentifier: 'shop',
    DBInstanceArn: 'arn:aws:rds:us-east-1:123456789012:db:shop-1',
    Engine: 'aurora-postgresql',
    Endpoint: { Address: 'shop-1.abc.us-east-1.rds.amazonaws.com', Port: 5432 },
    DBSubnetGroup: {
      VpcId: id('vpc', 0),
      Subnets: { Subnet: [0, 1].map((n) => ({ SubnetIdentifier: id('subnet', n) })) },
    },
  };
  const cluster = {
    Endpoint: 'shop.cluster-abc.us-east-1.rds.amazonaws.com',
    Port: 5433,
    DatabaseName: 'orders',
    VpcSecurityGroups: { VpcSecurityGroupMembership: { VpcSecurityGroupId: id('sg', 0) } },
    MasterUserSecret: { SecretArn: secretIn('us-east-1') },
  };
  const tables = [
    { routeTableId: id('rtb', 0), associationSet: { item: { main: true } } },
    {
      routeTableId: id('rtb', 1),
      associationSet: { item: { subnetId: id('subnet', 2) } },
      routeSet: { item: { destinationCidrBlock: '0.0.0.0/0', state: 'active', ...route } },
    },
  ];
  const ranges = ['associated', 'disassociated', 'associated'].map((state, n) => ({
    cidrBlock: `10.${n}.0.0/16`,
    cidrBlockState: { state },
  }));
  const server = createServer(async (request, response) => {
    const query = new URLSearchParams(await text(request));
    const filter = `${query.get('Filters.Filter.1.Name')}=${query.get('Filters.Filter.1.Values.Value.1')}`;
    const matches = ['db-instance-id=shop-1', 'db-cluster-id=shop'].includes(filter);
    const answers = {
      DescribeDBInstances: { DescribeDBInstancesResult: { DBInstances: { DBInstance: matches ? instance : [] } } },
      DescribeDBClusters: { DescribeDBClustersResult: { DBClusters: { DBCluster: cluster } } },
      DescribeSubnets: {
        subnetSet: { item: [0, 1, 2].map((n) => ({ subnetId: id('subnet', n), availabilityZone: `z${n}` })) },
      },
      DescribeVpcs: { vpcSet: { item: { cidrBlockAssociationSet: { item: ranges } } } },
      DescribeRouteTables: { routeTableSet: { item: tables } },
      DescribeVpcEndpoints: {
        vpcEndpointSet: { item: { serviceName: 'com.amazonaws.us-east-1.secretsmanager', privateDnsEnabled: true } },
      },
    };
    response.end(xml({ [`${query.get('Action')}Response`]: answers[query.get('Action')] }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return offlineAws(`http://127.0.0.1:${server.address().port}`);
}

async function initFrom(rds, route) {
  const folder = folderWith();
  const { stderr } = await node(
    folder,
    [COMMAND, 'init', '--rds', rds, '--source', 'shop', '--to', 'eventbridge:orders'],
    await account(route),
  );
  return { stderr, ...readConfig(join(folder, 'outbox.config.json')) };
}

test("an instance's id gives its cluster's endpoint, and the subnets behind a NAT gateway", async () => {
  const { stderr, outboxes, region } = await initFrom('shop-1', { natGatewayId: id('nat', 0) });
  expect(region).toBe('us-east-1');
  expect(outboxes[0].vpc).toEqual({ id: id('vpc', 0), subnetIds: [id('subnet', 2)], endpoints: 'existing' });
  expect(outboxes[0].database).toEqual({
    host: 'shop.cluster-abc.us-east-1.rds.amazonaws.com',
    port: 5433,
    name: 'orders',
    securityGroupId: id('sg', 0),
    secretArn: secretIn('us-east-1'),
  });
  expect(stderr).toContain('no VPC endpoints are needed');
  expect(stderr).not.toContain('Fill in');
});

test('with only an internet gateway, the endpoints that the VPC lacks are listed, and admit only its ranges', async () => {
  const { stderr, outboxes } = await initFrom('shop', { gatewayId: id('igw', 0) });
  expect(outboxes[0].vpc).toMatchObject({
    subnetIds: [id('subnet', 0), id('subnet', 1)],
    routeTableIds: [id('rtb', 0), id('rtb', 0)],
    endpoints: ['events', 's3'],
    endpointCidrs: ['10.0.0.0/16', '10.2.0.0/16'],
  });
  expect(stderr).toContain('VPC endpoints are needed');
});

test('an unknown id writes nothing', async () => {
  const folder = folderWith();
  await expect(node(folder, [COMMAND, 'init', '--rds', 'shpo'], await account({}))).rejects.toThrow(
    /no PostgreSQL instance or cluster "shpo" in us-east-1/,
  );
  expect(readdirSync(folder)).toEqual([]);
});

test("init keeps a project's own cdk.json, and its app synthesizes the config file once no placeholder is left", async () => {
  const folder = folderWith({ 'cdk.json': 'mine' });
  const { stderr } = await node(folder, [COMMAND, 'init', '--source', '/orders/{schema}', '--to', 'eventbridge:a']);
  expect(readFileSync(join(folder, 'cdk.json'), 'utf8')).toBe('mine');
  expect(stderr).toMatch(/Fill in .*database\.host.*cdk deploy --app "node outbox.app.mjs"/s);

  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(resolve('.'), join(folder, 'node_modules/outbox-relay'));
  const path = join(folder, 'outbox.config.json');
  const [entry] = JSON.parse(readFileSync(path, 'utf8')).outboxes;
  expect(entry.name).toBe('orders-schema');
  const keys = stderr.match(/Fill in .*: (.*)\./)[1].split(', ');
  const refused = await Promise.resolve(path)
    .then(readConfig)
    .catch(({ problem }) => problem.trim().split('\n').slice(1));
  expect(refused).toEqual(keys.map((key) => expect.stringMatching(`${key}\\S* is "<.*>": replace the placeholder$`)));

  writeFileSync(path, JSON.stringify({ outboxes: [{ ...entry, vpc: undefined, database: hosted('shop').database }] }));
  await node(folder, ['outbox.app.mjs'], { CDK_OUTDIR: 'cdk.out', CDK_VALIDATION: 'false' });
  expect(readFileSync(join(folder, 'cdk.out/outbox-relay.template.json'), 'utf8')).toContain('Custom::OutboxMigration');
});
