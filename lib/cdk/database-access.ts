import { Stack, Tokenization } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct, type IConstruct } from 'constructs';
import { type Environment, toEnvironment } from '../lambda/settings.ts';
import { addressOf, type DatabaseProps, databaseGroupsOf, secretOf } from './database-props.ts';
import { type EndpointService, ensureEndpoints } from './endpoints.ts';
import { allow, allowDecrypting } from './grants.ts';
import { warn } from './mistakes.ts';

const NO_GROUP =
  'The database has no known security group, so no rule admits the functions. ' +
  'Set databaseSecurityGroup (database.securityGroupId in a config file), unless it admits them already.';
const IPV6_ONLY =
  "Without its IPv4 add-on, Supabase's direct host has only an IPv6 address, which a function outside a VPC " +
  'cannot reach. Use the host of the pooler.';

export function allowReadingSecret(grantee: IGrantable, secret: ISecret): void {
  // A secret that was imported by name lacks the six characters that end its ARN.
  allow(grantee, ['secretsmanager:GetSecretValue'], [secret.secretFullArn ?? `${secret.secretArn}-??????`]);
  allowDecrypting(grantee, secret.encryptionKey);
}

export function createFunctionGroup(scope: Construct, id: string, vpc: ec2.IVpc): ec2.ISecurityGroup {
  // The default description is the construct's path, which may hold characters that EC2 refuses.
  return new ec2.SecurityGroup(scope, id, { vpc, description: 'Functions of outbox-relay', allowAllOutbound: false });
}

/** A function's access to a database: network, address and login. It adds nothing to the database's own stack. */
export class DatabaseAccess extends Construct implements ec2.IConnectable {
  /** Has no security group outside a VPC. */
  readonly connections: ec2.Connections;
  /** What `locateDatabase` reads in the function. */
  readonly environment: Environment;
  /** What must exist before a function can connect, such as an Aurora cluster's instances. */
  readonly prerequisites: IConstruct[];
  private readonly secret: ISecret | undefined;

  /** `services` are the other AWS services that the functions call, for which isolated subnets need endpoints. */
  constructor(
    scope: Construct,
    id: string,
    readonly props: DatabaseProps,
    services: readonly EndpointService[] = [],
  ) {
    super(scope, id);
    const { vpc, database } = props;
    const { hostname, port } = addressOf(database);
    this.secret = secretOf(props);
    this.environment = toEnvironment({
      databaseHost: hostname,
      databasePort: Tokenization.stringifyNumber(port),
      databaseName: props.databaseName,
      databaseSecret: this.secret?.secretArn,
      databaseIamUser: props.iamUser,
      databaseSslmode: props.sslmode,
      databaseCa: props.certificateAuthority,
    });
    this.prerequisites = 'host' in database ? [] : [database];
    if (!vpc) {
      this.connections = new ec2.Connections();
      if (/^db\.\w+\.supabase\.co$/i.test(hostname)) warn(this, 'ipv6Host', IPV6_ONLY);
      return;
    }

    const group = props.securityGroup ?? createFunctionGroup(this, 'SecurityGroup', vpc);
    this.connections = group.connections;
    this.connections.allowToAnyIpv4(ec2.Port.HTTPS, 'AWS services');
    const groups = databaseGroupsOf(props);
    if (groups.length === 0) warn(this, 'noDatabaseSecurityGroup', NO_GROUP);
    for (const peer of groups.length > 0 ? groups : [ec2.Peer.anyIpv4()]) {
      this.connections.allowTo(peer, ec2.Port.tcp(port), 'outbox-relay to PostgreSQL');
    }

    const needed = new Set<EndpointService>([...(this.secret ? (['secretsmanager'] as const) : []), ...services]);
    this.prerequisites.push(group, ...groups, ...ensureEndpoints(this, { ...props, vpc }, [...needed]));
  }

  grantLogin(grantee: IGrantable): void {
    const { database, iamUser, iamResourceIds = [] } = this.props;
    if (this.secret) allowReadingSecret(grantee, this.secret);
    else if ('grantConnect' in database) database.grantConnect(grantee, iamUser as string);
    for (const id of iamResourceIds) {
      const arn = Stack.of(this).formatArn({ service: 'rds-db', resource: `dbuser:${id}`, resourceName: iamUser });
      allow(grantee, ['rds-db:connect'], [arn]);
    }
  }
}
