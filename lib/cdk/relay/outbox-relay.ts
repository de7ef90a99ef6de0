import { Aws, CfnOutput, Duration, RemovalPolicy, Stack, Stage } from 'aws-cdk-lib';
import { type Dashboard, Metric, type MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import type { Grant, IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { destinationServices } from '../../destinations/address.ts';
import { migrationOptions, toEnvironment, type Values } from '../../lambda/settings.ts';
import { METRIC_DIMENSION, METRIC_NAMESPACE, METRICS, type MetricName } from '../../metrics.ts';
import { settings as outboxSettings } from '../../settings.ts';
import { isPattern } from '../../table/pattern.ts';
import { DatabaseAccess } from '../database-access.ts';
import type { EndpointService } from '../endpoints.ts';
import { type BundledFunctionProps, bundledFunction, createLogGroup } from '../function.ts';
import { allow, allowListing, allowReadingObjects, allowWritingObjects } from '../grants.ts';
import { Migration } from '../migration.ts';
import { Schedules } from '../schedules.ts';
import { Admin } from './admin.ts';
import { createAlarms, type OutboxAlarms } from './alarms.ts';
import { settingsOf, warnOfSource } from './check.ts';
import { OutboxDashboard } from './dashboard.ts';
import { allowInspecting, allowSending, type Route, routeTo } from './destination.ts';
import { type Pace, paceOf } from './pace.ts';
import { createPayloadBucket } from './payload-bucket.ts';
import type { OutboxRelayProps } from './props.ts';
import type { DeploymentSettings } from './settings.ts';
import { sourcePatterns } from './sources.ts';

/** A context key, set for a template that whoever deploys it gives a name. */
export const NAMED_AT_DEPLOYMENT = 'outbox-relay:namedAtDeployment';

/** Publishes one outbox table, or all that match a pattern, to one destination. A stack can hold several. */
export class OutboxRelay extends Construct implements IConnectable {
  /** What `--outbox` takes. */
  readonly outboxName: string;
  /** The security group that all of its functions share. */
  readonly connections: Connections;
  readonly access: DatabaseAccess;
  readonly logGroup: ILogGroup;
  readonly payloadBucket?: IBucket;
  /** Depend on this for anything that needs the table to exist. */
  readonly migration: Migration;
  readonly relayFunction: IFunction;
  /** Absent when rows are kept for ever. */
  readonly cleanupFunction?: IFunction;
  readonly admin: Admin;
  readonly schedules: Schedules;
  readonly alarms: OutboxAlarms;
  readonly dashboard?: Dashboard;

  private readonly settings: DeploymentSettings;
  private readonly pace: Pace;
  private readonly route: Route;
  /** With the stack's name, so that two stages in one account do not share metrics. */
  private readonly dimension: string;
  private readonly flags: string;

  constructor(
    scope: Construct,
    id: string,
    private readonly props: OutboxRelayProps,
  ) {
    super(scope, id);
    const stack = Stack.of(this);
    const others = (Stage.of(this) ?? stack).node
      .findAll()
      .filter((other): other is OutboxRelay => other instanceof OutboxRelay && other !== this);
    const taken = others.filter((other) => Stack.of(other) === stack).map(({ outboxName }) => outboxName);
    this.settings = settingsOf(this, props, taken);
    this.outboxName = this.settings.name;
    warnOfSource(this, this.settings, new Map(others.map((other) => [other, other.settings])));
    const stackName = this.node.tryGetContext(NAMED_AT_DEPLOYMENT) ? Aws.STACK_NAME : stack.stackName;
    this.dimension = `${stackName}/${this.outboxName}`;
    this.flags = `--stack ${stackName} --outbox ${this.outboxName}`;
    this.pace = paceOf(this.settings);
    this.route = routeTo(props.destination, props.destinationKey);

    // If a deletion cannot drop the replication slot, only the log says so.
    const logRemoval = props.removalPolicy ?? (props.capture && RemovalPolicy.RETAIN);
    this.logGroup = createLogGroup(this, props.logRetention, logRemoval);
    const { payloadBucket = createPayloadBucket(this, this.settings.payloadRetention, props.removalPolicy) } = props;
    this.payloadBucket = payloadBucket || undefined;
    const services: EndpointService[] = destinationServices(this.route.to);
    if (props.migrationSecret) services.push('secretsmanager');
    if (this.payloadBucket || props.archiveBucket) services.push('s3');
    this.access = new DatabaseAccess(this, 'Access', props, services);
    this.connections = this.access.connections;

    this.migration = this.createMigration();
    this.relayFunction = this.createRelay();
    this.cleanupFunction = this.settings.retention === 'forever' ? undefined : this.createCleanup();
    this.admin = this.createAdmin();
    const { relayFunction, cleanupFunction, pace } = this;
    const { workers, table, migrate } = this.settings;
    const migration = isPattern(table) && migrate ? this.migration : undefined;
    this.schedules = new Schedules(this, 'Schedules', { relayFunction, cleanupFunction, migration, workers, ...pace });

    this.alarms = createAlarms(this, this.settings, this.flags, props.alarmTopic);
    this.alarms.silent.node.addDependency(this.schedules);
    this.dashboard = this.settings.dashboard ? OutboxDashboard.of(this).addOutbox(this, pace) : undefined;
  }

  metric(name: MetricName, options?: MetricOptions): Metric {
    return new Metric({
      namespace: METRIC_NAMESPACE,
      metricName: name,
      dimensionsMap: { [METRIC_DIMENSION]: this.dimension },
      statistic: METRICS[name].statistic,
      period: this.pace.interval,
      ...options,
    });
  }

  /** Allows `status`, `list`, `show` and `doctor` with `--stack`. `show` prints payloads. */
  grantLook(grantee: IGrantable): Grant {
    return this.admin.grant(grantee, 'look');
  }

  /** Allows every command with `--stack`, except replacing a payload and erasing. */
  grantChange(grantee: IGrantable): Grant {
    return this.admin.grant(grantee, 'change');
  }

  /** Allows looking, and `retry ID --payload FILE`, which changes what consumers receive. Needs the prop `repair`. */
  grantRepair(grantee: IGrantable): Grant {
    return this.admin.grant(grantee, 'repair');
  }

  /** Allows looking, and `erase`, which cannot be undone. Needs the prop `erase`. */
  grantErase(grantee: IGrantable): Grant {
    return this.admin.grant(grantee, 'erase');
  }

  /** Lets a consumer fetch the payloads that were too large to travel in their events. */
  grantReadPayloads(grantee: IGrantable): void {
    allowReadingObjects(grantee, this.payloadBucket);
  }

  private createMigration(): Migration {
    const { mapping, table } = this.settings;
    const own = { ...this.pick(migrationOptions), mapping: JSON.stringify(mapping), flags: this.flags };
    const { environment: settings, ...shared } = this.functionProps(own);
    const secret = this.props.migrationSecret;
    const environment = toEnvironment({ name: this.dimension, table, migrationSecret: secret?.secretArn });
    const migration = new Migration(this, 'Migration', {
      ...shared,
      bundle: 'migration',
      secret,
      settings,
      environment,
    });
    allowInspecting(migration.function, this.route);
    new CfnOutput(this, 'State', {
      description: `How the outbox ${this.outboxName} stood when it was last deployed`,
      value: migration.resource.getAttString('State'),
    });
    new CfnOutput(this, 'MigrationFunctionName', {
      description: `Invoke it with {"down": true} before the outbox ${this.outboxName} goes back to release 0.2.0`,
      value: migration.function.functionName,
    });
    return migration;
  }

  private createRelay(): IFunction {
    const { maxRate, workers, drainEvery, capture } = this.settings;
    // Capture holds a row of its own beside those that are being sent.
    const { memorySize = capture ? 512 : 256 } = this.settings;
    const relay = bundledFunction(this, 'Relay', {
      ...this.functionProps({ maxRate: maxRate && maxRate / workers, drain: drainEvery !== undefined }),
      bundle: 'relay',
      description: `Publishes the outbox ${this.outboxName}`,
      timeout: this.pace.timeout,
      memorySize,
    });
    allowInspecting(relay, this.route);
    allowSending(relay, this.route, sourcePatterns(this.settings.source, this.settings.table));
    allowWritingObjects(relay, this.payloadBucket);
    // New code must not run on the old schema, nor a new stack before it has been held for cutover.
    relay.node.addDependency(this.migration.resource);
    return relay;
  }

  private createCleanup(): IFunction {
    const cleanup = bundledFunction(this, 'Cleanup', {
      ...this.functionProps(),
      bundle: 'cleanup',
      description: `Deletes rows of the outbox ${this.outboxName} that are past retention`,
      timeout: Duration.minutes(15),
      // Writing an archive takes a whole core to keep up with the relay.
      memorySize: this.props.archiveBucket && 1769,
    });
    allowWritingObjects(cleanup, this.props.archiveBucket);
    cleanup.node.addDependency(this.migration.resource);
    return cleanup;
  }

  private createAdmin(): Admin {
    const { payloadBucket, outboxName: name } = this;
    const { archiveBucket, repair, erase } = this.props;
    const admin = new Admin(this, 'Admin', { ...this.functionProps(), name, repair, erase });
    const { lookFunction, changeFunction, eraseFunction } = admin;
    for (const grantee of [lookFunction, changeFunction]) allowInspecting(grantee, this.route);
    allowListing(lookFunction, payloadBucket);
    allowWritingObjects(changeFunction, archiveBucket);
    if (!eraseFunction) return admin;
    for (const bucket of [payloadBucket, archiveBucket]) allowListing(eraseFunction, bucket);
    if (payloadBucket) allow(eraseFunction, ['s3:DeleteObject'], [payloadBucket.arnForObjects('*')]);
    allowReadingObjects(eraseFunction, archiveBucket);
    allowWritingObjects(eraseFunction, archiveBucket);
    return admin;
  }

  /** What every function is given, with its `own` settings added. */
  private functionProps(own: Values = {}): Required<Pick<BundledFunctionProps, 'access' | 'logGroup' | 'environment'>> {
    const { access, logGroup, route, pace, dimension: name } = this;
    const shared = { ...this.pick(outboxSettings.shape), name, to: route.to, staleSeconds: pace.staleSeconds };
    const [payloadBucket, archiveBucket] = [this.payloadBucket?.bucketName, this.props.archiveBucket?.bucketName];
    return { access, logGroup, environment: toEnvironment({ ...shared, payloadBucket, archiveBucket, ...own }) };
  }

  /** The settings that a function's schema declares. */
  private pick(shape: object): Values {
    return Object.fromEntries(Object.entries(this.settings).filter(([key]) => key in shape)) as Values;
  }
}
