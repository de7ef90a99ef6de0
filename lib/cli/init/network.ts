import {
  DescribeRouteTablesCommand,
  DescribeSubnetsCommand,
  DescribeVpcEndpointsCommand,
  DescribeVpcsCommand,
  EC2Client,
  type Route,
  type RouteTable,
} from '@aws-sdk/client-ec2';
import { proxiedHandler } from '../../aws/client.ts';
import { destinationServices } from '../../destinations/address.ts';

export interface VpcConfig {
  readonly id: string;
  readonly subnetIds: readonly (string | undefined)[];
  readonly routeTableIds?: readonly (string | undefined)[];
  readonly endpoints: 'existing' | readonly string[];
  readonly endpointCidrs?: readonly (string | undefined)[];
}

interface Place {
  readonly vpcId: string;
  /** The database's subnets. */
  readonly subnetIds: readonly (string | undefined)[];
  readonly to: string | undefined;
}

/** An internet gateway is of no use to a function, which has no public address. */
const isOutbound = ({ DestinationCidrBlock, State, GatewayId }: Route): boolean =>
  DestinationCidrBlock === '0.0.0.0/0' && State === 'active' && !GatewayId?.startsWith('igw-');

/** Chooses subnets for the functions, one in each zone: those with an outbound route, or else the database's own. */
export async function describeNetwork(
  { vpcId, subnetIds, to }: Place,
  abortSignal: AbortSignal,
): Promise<{ vpc: VpcConfig; network: string }> {
  const ec2 = new EC2Client({ requestHandler: proxiedHandler() });
  const inVpc = { Filters: [{ Name: 'vpc-id', Values: [vpcId] }] };
  const [{ Subnets = [] }, { RouteTables = [] }, { VpcEndpoints = [] }] = await Promise.all([
    ec2.send(new DescribeSubnetsCommand(inVpc), { abortSignal }),
    ec2.send(new DescribeRouteTablesCommand(inVpc), { abortSignal }),
    ec2.send(new DescribeVpcEndpointsCommand(inVpc), { abortSignal }),
  ]);
  const tableOf = (subnetId: string | undefined): RouteTable | undefined =>
    RouteTables.find(({ Associations }) => Associations?.some(({ SubnetId }) => SubnetId === subnetId)) ??
    RouteTables.find(({ Associations }) => Associations?.some(({ Main }) => Main));
  const outbound = Subnets.filter(({ SubnetId }) => tableOf(SubnetId)?.Routes?.some(isOutbound));
  const usable = outbound.length > 0 ? outbound : Subnets.filter(({ SubnetId }) => subnetIds.includes(SubnetId));
  const chosen = [...new Map(usable.map(({ AvailabilityZone, SubnetId }) => [AvailabilityZone, SubnetId])).values()];
  const existing = { id: vpcId, subnetIds: chosen, endpoints: 'existing' } as const;
  if (outbound.length > 0) {
    return { vpc: existing, network: 'The chosen subnets have an outbound route, so no VPC endpoints are needed.' };
  }

  const routeTableIds = chosen.map((subnetId) => tableOf(subnetId)?.RouteTableId);
  const present = VpcEndpoints.filter(
    ({ PrivateDnsEnabled, RouteTableIds = [] }) =>
      PrivateDnsEnabled || routeTableIds.every((table) => RouteTableIds.includes(String(table))),
  ).map(({ ServiceName }) => ServiceName?.split('.').pop());
  // A stack makes only those of the list that its destination needs.
  const needed = ['secretsmanager', ...destinationServices(to), 's3'];
  const endpoints = needed.filter((each) => !present.includes(each));
  if (endpoints.length === 0) return { vpc: existing, network: 'The VPC already has the endpoints that are needed.' };
  // Synthesis cannot see these, and would admit every private range.
  const { Vpcs = [] } = await ec2.send(new DescribeVpcsCommand(inVpc), { abortSignal });
  const ranges = Vpcs[0]?.CidrBlockAssociationSet?.filter(
    ({ CidrBlockState }) => CidrBlockState?.State === 'associated',
  );
  return {
    vpc: { ...existing, routeTableIds, endpoints, endpointCidrs: ranges?.map(({ CidrBlock }) => CidrBlock) },
    network:
      `The VPC has no NAT gateway, so VPC endpoints are needed. The deployment creates those that it uses of ${endpoints.join(', ')}. ` +
      "Each but s3 costs about 15 dollars a month, takes over that service's traffic for the whole VPC, " +
      'and needs enableDnsHostnames and enableDnsSupport.',
  };
}
