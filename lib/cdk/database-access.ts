import { Tokenization } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IDatabaseCluster, IDatabaseInstance, IDatabaseProxy } from 'aws-cdk-lib/aws-rds';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct, type IConstruct } from 'constructs';
import { type Environment, toEnvironment } from '../lambda/settings.ts';
import { type EndpointService, type NetworkProps, reach } from './endpoints.ts';
import { allow, allowDecrypting } from './grants.ts';

export type Database = IDatabaseInstance | IDatabaseCluster | IDatabaseProxy;

export interface DatabaseProps extends NetworkProps {
  /** From this stack, from another, or imported by its attributes. */
  readonly database: Database;
  /** The PostgreSQL database that holds the table. */
  readonly databaseName: string;
  /** Holds `username` and `password`. @default the secret that the CDK made for `database` */
  readonly secret?: ISecret;
  /** Logs in as this database user with an IAM token, in place of a secret. @default a secret is used */
  readonly iamUser?: string;
  /** The group that is opened to the functions. @default the groups of `database`; an imported proxy has none */
  readonly databaseSecurityGroup?: ec2.ISecurityGroup;
  /** @default 'verify-full' */
  readonly sslmode?: 'verify-full' | 'disable';
}

const PROXY_PORT = 5432;

export const isProxy = (database: Database): database is IDatabaseProxy => 'dbProxyArn' in database;

function addressOf(database: Database): { readonly hostname: string; readonly port: number } {
  if (isProxy(database)) return { hostname: database.endpoint, port: PROXY_PORT };
  return 'clusterEndpoint' in database ? database.clusterEndpoint : database.instanceEndpoint;
}

function secretOf({ database, secret, iamUser }: DatabaseProps): ISecret | undefined {
  return iamUser ? undefined : (secret ?? (database as { secret?: ISecret }).secret);
}

/** What is wrong with `props`, so that a construct can report it along with its own mistakes. */
export function databaseMistakes(props: DatabaseProps): string[] {
  const { secret, iamUser, sslmode, databaseName } = props;
  return [
    !databaseName && 'databaseName is missing: name the PostgreSQL database that holds the table',
    secret && iamUser && 'secret and iamUser are both set: keep one',
    !iamUser && !secretOf(props) && 'secret is missing: this database brings none, so give secret or iamUser',
    iamUser && sslmode === 'disable' && 'sslmode is "disable": iamUser needs TLS',
  ].filter((mistake): mistake is string => Boolean(mistake));
}

export function allowReadingSecret(grantee: IGrantable, secret: ISecret): void {
  // A secret that was imported by name lacks the six characters that end its ARN.
  allow(grantee, ['secretsmanager:GetSecretValue'], [secret.secretFullArn ?? `${secret.secretArn}-??????`]);
  allowDecrypting(grantee, secret.encryptionKey);
}

/** A function's way to a database: network, address and login. It adds nothing to the database's own stack. */
export class DatabaseAccess extends Construct implements ec2.IConnectable {
  readonly connections: ec2.Connections;
  /** What `locateDatabase` reads in the function. */
  readonly environment: Environment;
  /** What must exist before a function can connect, an Aurora cluster's instances for one. */
  readonly prerequisites: IConstruct[];
  private readonly secret: ISecret | undefined;

  /** `services` are the others that the functions call, and that subnets with no way out need endpoints for. */
  constructor(
    scope: Construct,
    id: string,
    readonly props: DatabaseProps,
    services: readonly EndpointService[] = [],
  ) {
    super(scope, id);
    const { vpc, database, databaseSecurityGroup } = props;
    const { hostname, port } = addressOf(database);
    this.secret = secretOf(props);
    this.environment = toEnvironment({
      databaseHost: hostname,
      databasePort: Tokenization.stringifyNumber(port),
      databaseName: props.databaseName,
      databaseSecret: this.secret?.secretArn,
      databaseIamUser: props.iamUser,
      databaseSslmode: props.sslmode,
    });

    // The default description is the construct's path, which may hold characters that EC2 refuses.
    const description = 'Functions of outbox-relay';
    const group = new ec2.SecurityGroup(this, 'SecurityGroup', { vpc, description, allowAllOutbound: false });
    this.connections = group.connections;
    this.connections.allowToAnyIpv4(ec2.Port.HTTPS, 'AWS services');
    const own = (database as Partial<ec2.IConnectable>).connections?.securityGroups ?? [];
    const groups = databaseSecurityGroup ? [databaseSecurityGroup] : own;
    for (const peer of groups.length > 0 ? groups : [ec2.Peer.anyIpv4()]) {
      this.connections.allowTo(peer, ec2.Port.tcp(port), 'outbox-relay to PostgreSQL');
    }

    const needed = new Set<EndpointService>([...(this.secret ? (['secretsmanager'] as const) : []), ...services]);
    this.prerequisites = [database, group, ...groups, ...reach(this, props, [...needed])];
  }

  grantLogin(grantee: IGrantable): void {
    if (this.secret) allowReadingSecret(grantee, this.secret);
    else this.props.database.grantConnect(grantee, this.props.iamUser as string);
  }
}
