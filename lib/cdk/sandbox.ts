import { Annotations, CfnOutput, Duration, RemovalPolicy, Stack, type StackProps } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { EventBus, Rule } from 'aws-cdk-lib/aws-events';
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import * as rds from 'aws-cdk-lib/aws-rds';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { bundledFunction } from './function.ts';
import { acknowledge } from './grants.ts';
import { OutboxRelay } from './relay/outbox-relay.ts';
import { createProbeTargets } from './sandbox-probes.ts';

const SOURCE = 'sandbox';
const DATABASE_NAME = 'sandbox';

/** Everything needed to see an event go from a row to a queue, as cheaply as AWS allows. Destroying it leaves nothing. */
export class SandboxStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, { description: 'A throwaway database, bus and queue for trying outbox-relay', ...props });
    const vpc = new ec2.Vpc(this, 'Vpc', {
      // RDS wants subnets in two zones even for one instance.
      maxAzs: 2,
      // Nothing uses that group, and the function that empties it would leave its log behind.
      restrictDefaultSecurityGroup: false,
      subnetConfiguration: [{ name: 'isolated', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }],
    });
    acknowledge(vpc, { VPC7: 'A sandbox with no route to the internet has no traffic worth logging.' });

    const database = this.createDatabase(vpc);
    const bus = new EventBus(this, 'Bus');
    const queue = this.createQueue(bus);
    Annotations.of(this).acknowledgeWarning('outbox-relay:noAlarmTopic');
    const relay = new OutboxRelay(this, 'Outbox', {
      name: 'sandbox',
      vpc,
      // Endpoints are billed for each zone.
      vpcSubnets: { subnets: vpc.isolatedSubnets.slice(0, 1) },
      vpcEndpoints: 'create',
      database,
      databaseName: DATABASE_NAME,
      source: SOURCE,
      destination: bus,
      payloadBucket: false,
    });

    const writer = bundledFunction(this, 'Writer', {
      bundle: 'sandbox-writer',
      description: 'Commits test events for "npm run smoke", since the database is private',
      access: relay.access,
      logGroup: relay.logGroup,
      timeout: Duration.minutes(1),
    });
    new CfnOutput(this, 'WriterFunction', { value: writer.functionName });
    new CfnOutput(this, 'QueueUrl', { value: queue.queueUrl });
    new CfnOutput(this, 'QueueArn', { value: queue.queueArn });
    new CfnOutput(this, 'BusArn', { value: bus.eventBusArn });
    createProbeTargets(this, SOURCE);
  }

  private createDatabase(vpc: ec2.IVpc): rds.DatabaseInstance {
    const database = new rds.DatabaseInstance(this, 'Database', {
      engine: rds.DatabaseInstanceEngine.postgres({ version: rds.PostgresEngineVersion.VER_17 }),
      instanceType: ec2.InstanceType.of(ec2.InstanceClass.T4G, ec2.InstanceSize.MICRO),
      vpc,
      vpcSubnets: { subnetType: ec2.SubnetType.PRIVATE_ISOLATED },
      databaseName: DATABASE_NAME,
      allocatedStorage: 20,
      storageType: rds.StorageType.GP3,
      storageEncrypted: true,
      publiclyAccessible: false,
      backupRetention: Duration.days(0),
      removalPolicy: RemovalPolicy.DESTROY,
    });
    const throwaway = 'The sandbox holds only test events, and is meant to be cheap and easy to destroy.';
    acknowledge(database, { RDS3: throwaway, RDS10: throwaway, RDS11: throwaway, RDS13: throwaway, SMG4: throwaway });
    return database;
  }

  private createQueue(eventBus: EventBus): Queue {
    const deadLetters = new Queue(this, 'DeadLetters', { enforceSSL: true, retentionPeriod: Duration.days(14) });
    const queue = new Queue(this, 'Events', {
      enforceSSL: true,
      deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
    });
    new Rule(this, 'AllEvents', {
      eventBus,
      eventPattern: { source: [SOURCE] },
      targets: [new SqsQueue(queue, { deadLetterQueue: deadLetters })],
    });
    return queue;
  }
}
