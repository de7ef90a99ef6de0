import { X509Certificate } from 'node:crypto';
import { Token } from 'aws-cdk-lib';
import type { IConnectable, ISecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { IDatabaseCluster, IDatabaseInstance, IDatabaseProxy } from 'aws-cdk-lib/aws-rds';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { NetworkProps } from './endpoints.ts';
import type { Rule } from './mistakes.ts';

/** Any PostgreSQL server, such as one at Neon or Supabase. */
export interface HostedDatabase {
  readonly host: string;
  /** @default 5432 */
  readonly port?: number;
}

export type Database = IDatabaseInstance | IDatabaseCluster | IDatabaseProxy | HostedDatabase;

export interface DatabaseProps extends NetworkProps {
  /** An RDS instance, cluster or proxy, from any stack or imported, or `{ host }`. */
  readonly database: Database;
  /** The PostgreSQL database that holds the table. */
  readonly databaseName: string;
  /** Holds `username` and `password`. @default the secret that the CDK made for `database` */
  readonly secret?: ISecret;
  /** Logs in as this database user with an IAM token, in place of a secret. @default a secret is used */
  readonly iamUser?: string;
  /** Other RDS resource ids that `iamUser` may log in to, such as the green one of a Blue/Green deployment. @default none */
  readonly iamResourceIds?: readonly string[];
  /** The group that is opened to the functions. @default the groups of `database`; an imported proxy has none */
  readonly databaseSecurityGroup?: ISecurityGroup;
  /** The functions' group. Constructs that share one need one rule on the database. @default a new group */
  readonly securityGroup?: ISecurityGroup;
  /** @default 'verify-full' */
  readonly sslmode?: 'verify-full' | 'disable';
  /** The root certificate of a private CA, as PEM text. @default the public CAs and those of RDS */
  readonly certificateAuthority?: string;
}

export const RESOURCE_ID = /^(db|cluster|prx)-\w+$/;
const DEFAULT_PORT = 5432;
/** A function's environment holds 4 KB in all. */
const MAX_CA_BYTES = 2600;
/** RDS Proxy, and the poolers of Neon and Supabase. */
const POOLER_HOST = /\.proxy-\w+\..*\brds\.|-pooler\..*\.neon\.tech$|\.pooler\.supabase\.com$/i;
const SUPABASE_HOST = /\.supabase\.com?$/i;

export function addressOf(database: Database): { readonly hostname: string; readonly port: number } {
  if ('host' in database) return { hostname: database.host, port: database.port ?? DEFAULT_PORT };
  if ('dbProxyArn' in database) return { hostname: database.endpoint, port: DEFAULT_PORT };
  return 'clusterEndpoint' in database ? database.clusterEndpoint : database.instanceEndpoint;
}

export function secretOf({ database, secret, iamUser }: DatabaseProps): ISecret | undefined {
  return iamUser ? undefined : (secret ?? (database as { secret?: ISecret } | undefined)?.secret);
}

export function databaseGroupsOf({ database, databaseSecurityGroup }: DatabaseProps): ISecurityGroup[] {
  if (databaseSecurityGroup) return [databaseSecurityGroup];
  return (database as Partial<IConnectable> | undefined)?.connections?.securityGroups ?? [];
}

/** Why the functions could not verify `host` with this CA, if they could not. */
function certificateMistake(host: string, pem: string | undefined): string | undefined {
  if (pem === undefined) {
    return SUPABASE_HOST.test(host) ? 'Supabase has its own CA, so give the certificate from its dashboard' : undefined;
  }
  if (pem.includes('PRIVATE KEY')) return 'it holds a private key, so give the certificate alone';
  if (pem.length > MAX_CA_BYTES) return `give only the root certificate, in at most ${MAX_CA_BYTES} bytes`;
  try {
    return void new X509Certificate(pem);
  } catch {
    return 'use a certificate in PEM format, which begins with -----BEGIN CERTIFICATE-----';
  }
}

/** A connection as a config file or the props describe it. Its values have not been checked. */
type Connection = {
  readonly [Key in 'vpc' | 'needsVpc' | 'secret' | 'iamUser' | 'sslmode' | 'capture' | 'isProxy']?: unknown;
} & {
  readonly host: unknown;
  readonly certificateAuthority?: string;
};

/** The rules that a config file and the constructs share. */
export function connectionRules(connection: Connection): Rule[] {
  const { vpc, needsVpc, secret, iamUser, sslmode, capture, isProxy, certificateAuthority: pem } = connection;
  const host = typeof connection.host === 'string' ? connection.host : '';
  const certificate = sslmode === 'disable' ? undefined : certificateMistake(host, pem);
  return [
    [!secret === !iamUser, 'secret', 'give either a secret or iamUser'],
    [sslmode === 'disable' && (iamUser || pem), 'sslmode', 'iamUser and a private CA need TLS, so remove this'],
    [sslmode === 'disable' && !vpc, 'sslmode', 'with no vpc the password would cross the internet, so remove this'],
    [needsVpc && !vpc, 'vpc', 'security groups, subnets and endpoints need one'],
    [
      capture && (isProxy || POOLER_HOST.test(host)),
      'database',
      'capture needs the server itself, not a proxy or pooler',
    ],
    [certificate, 'certificateAuthority', `${certificate}`],
  ];
}

export function databaseRules(props: DatabaseProps): Rule[] {
  const { database, secret = secretOf(props), iamUser, iamResourceIds: ids = [] } = props;
  const address = database && addressOf(database);
  const needsVpc = props.vpcSubnets || props.vpcEndpoints || props.securityGroup || databaseGroupsOf(props).length > 0;
  const isWrongId = (id: string): boolean => !Token.isUnresolved(id) && !RESOURCE_ID.test(id);
  return [
    [!address, 'database', 'give an RDS instance, cluster or proxy, or { host }'],
    [!props.databaseName, 'databaseName', 'name the PostgreSQL database that holds the table'],
    [iamUser && address && 'host' in database, 'iamUser', 'it needs an RDS instance, cluster or proxy as database'],
    [ids.length > 0 && !iamUser, 'iamResourceIds', 'it needs iamUser'],
    [ids.some(isWrongId), 'iamResourceIds', 'use RDS resource ids, such as db-ABCDEFGHIJKL01234'],
    ...connectionRules({
      ...props,
      host: address?.hostname,
      isProxy: address && 'dbProxyArn' in database,
      secret,
      needsVpc,
    }),
  ];
}
