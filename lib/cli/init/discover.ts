import { DescribeDBClustersCommand, DescribeDBInstancesCommand, RDSClient } from '@aws-sdk/client-rds';
import { proxiedHandler } from '../../aws/client.ts';
import { messageOf, OutboxError } from '../../errors.ts';
import { describeNetwork, type VpcConfig } from './network.ts';

/** What AWS knows of a database, spelt as in the config file. */
export interface Discovered {
  readonly name: string;
  readonly account?: string;
  readonly region?: string;
  readonly vpc: VpcConfig;
  readonly database: { readonly port?: number } & {
    readonly [Key in 'host' | 'name' | 'securityGroupId' | 'secretArn' | 'secretKeyArn']?: string;
  };
  /** Tells the user whether VPC endpoints are needed. */
  readonly network: string;
}

const TIMEOUT_MS = 30_000;
const RIGHTS =
  'rds:DescribeDBInstances, rds:DescribeDBClusters, ec2:DescribeVpcs, ec2:DescribeSubnets, ec2:DescribeRouteTables and ec2:DescribeVpcEndpoints';

/** Only reads. `id` names an RDS instance or cluster. */
export async function discover(id: string, to: string | undefined): Promise<Discovered> {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  try {
    return await describeDatabase(id, to, AbortSignal.timeout(TIMEOUT_MS));
  } catch (error) {
    if (error instanceof OutboxError) throw error;
    const remedy = `Check AWS_PROFILE and AWS_REGION, and that you are allowed ${RIGHTS}.`;
    throw new OutboxError('AWS_CREDENTIALS', `AWS could not describe ${id}: ${messageOf(error)}.`, remedy);
  }
}

async function describeDatabase(id: string, to: string | undefined, abortSignal: AbortSignal): Promise<Discovered> {
  const rds = new RDSClient({ requestHandler: proxiedHandler() });
  // A filter finds nothing where an identifier would throw.
  const filter = (Name: string, value: string): object => ({ Filters: [{ Name, Values: [value] }] });
  const instanceBy = async (name: string) =>
    (await rds.send(new DescribeDBInstancesCommand(filter(name, id)), { abortSignal })).DBInstances?.[0];
  const instance = (await instanceBy('db-instance-id')) ?? (await instanceBy('db-cluster-id'));
  if (!instance?.DBSubnetGroup?.VpcId || !instance.Engine?.includes('postgres')) {
    const problem = `There is no PostgreSQL instance or cluster ${JSON.stringify(id)} in ${await rds.config.region()}.`;
    throw new OutboxError('BAD_SETTING', problem, 'Check the id, AWS_REGION and the account of your credentials.');
  }
  // An instance stops being its cluster's writer at a failover, so the cluster's endpoint is the one to use.
  const { DBClusterIdentifier: clusterId } = instance;
  const cluster = clusterId
    ? (await rds.send(new DescribeDBClustersCommand({ DBClusterIdentifier: clusterId }), { abortSignal }))
        .DBClusters?.[0]
    : undefined;
  const { MasterUserSecret: secret, VpcSecurityGroups: groups } = cluster ?? instance;
  const [, , , region, account] = instance.DBInstanceArn?.split(':') ?? [];
  const subnetIds = instance.DBSubnetGroup.Subnets?.map(({ SubnetIdentifier }) => SubnetIdentifier) ?? [];
  return {
    name: clusterId ?? instance.DBInstanceIdentifier ?? id,
    account,
    region,
    database: {
      host: cluster?.Endpoint ?? instance.Endpoint?.Address,
      port: cluster?.Port ?? instance.Endpoint?.Port,
      name: cluster?.DatabaseName ?? instance.DBName,
      securityGroupId: groups?.[0]?.VpcSecurityGroupId,
      secretArn: secret?.SecretArn,
      secretKeyArn: secret?.KmsKeyId?.includes(':key/') ? secret.KmsKeyId : undefined,
    },
    ...(await describeNetwork({ vpcId: instance.DBSubnetGroup.VpcId, subnetIds, to }, abortSignal)),
  };
}
