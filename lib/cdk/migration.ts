import { CustomResource, Duration, FileSystem } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Provider } from 'aws-cdk-lib/custom-resources';
import { Construct } from 'constructs';
import { type Environment, toEnvironment } from '../lambda/settings.ts';
import { allowReadingSecret } from './database-access.ts';
import { type BundledFunctionProps, bundledFunction, bundlePath } from './function.ts';
import { acknowledge } from './grants.ts';

/** The bundle's handler is made by `customResource`. The environment is for an operator's invocation, which has no settings. */
interface MigrationProps extends Pick<BundledFunctionProps, 'bundle' | 'access' | 'logGroup' | 'environment'> {
  readonly secret?: ISecret;
  /** Given as the resource's properties, so that a rollback or a deletion sees the old ones. */
  readonly settings: Environment;
}

/**
 * Prepares a database at deploy time. The provider's own functions run outside the VPC, so CloudFormation gets its
 * answer even from subnets with no outbound route, and they call ours again for as long as it has work left.
 */
export class Migration extends Construct {
  readonly function: IFunction;
  readonly resource: CustomResource;
  /** Everything that the function is told. */
  readonly settings: Environment;

  constructor(scope: Construct, id: string, props: MigrationProps) {
    super(scope, id);
    const { bundle, access, logGroup, secret, settings } = props;
    this.function = bundledFunction(this, 'Function', {
      ...props,
      description: 'Prepares the database when the stack is deployed',
      // The provider waits for 15 minutes.
      timeout: Duration.minutes(14),
    });
    if (secret) allowReadingSecret(this.function, secret);

    const provider = new Provider(this, 'Provider', {
      onEventHandler: this.function,
      isCompleteHandler: this.function,
      queryInterval: Duration.seconds(5),
      totalTimeout: Duration.minutes(30),
      logGroup,
    });
    const cdkOwned = "This is the CDK's own provider framework, which calls one function and holds no data.";
    acknowledge(provider, { IAM4: cdkOwned, IAM5: cdkOwned, L1: cdkOwned, SF1: cdkOwned, SF2: cdkOwned });

    this.settings = { ...access.environment, ...settings, ...toEnvironment({ migrationSecret: secret?.secretArn }) };
    this.resource = new CustomResource(this, 'Resource', {
      resourceType: 'Custom::OutboxMigration',
      serviceToken: provider.serviceToken,
      properties: {
        ...this.settings,
        // A new release of the package may bring a migration.
        Release: FileSystem.fingerprint(bundlePath(bundle)),
      },
    });
    this.resource.node.addDependency(this.function);
  }
}
