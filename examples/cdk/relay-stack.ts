import { Stack } from 'aws-cdk-lib';
import type { IVpc } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { type IRole, Role } from 'aws-cdk-lib/aws-iam';
import type { DatabaseInstance } from 'aws-cdk-lib/aws-rds';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { OutboxRelay } from 'outbox-relay/cdk';

interface Surroundings {
  readonly vpc: IVpc;
  readonly database: DatabaseInstance;
  readonly onCall: ITopic;
  readonly developers: IRole;
  readonly operators: IRole;
}

/** A relay in a stack of its own, for a database that another stack made. */
export class RelayStack extends Stack {
  constructor(scope: Construct, id: string, { vpc, database, onCall, developers, operators }: Surroundings) {
    super(scope, id);

    const relay = new OutboxRelay(this, 'payments', {
      vpc,
      database,
      databaseName: 'payments',
      source: 'payments',
      destination: EventBus.fromEventBusName(this, 'Bus', 'orders'),
      alarmTopic: onCall,
    });

    relay.grantLook(Role.fromRoleName(this, 'Developers', developers.roleName));
    relay.grantChange(Role.fromRoleName(this, 'Operators', operators.roleName));
  }
}
