import { CfnOutput, Duration, Stack } from 'aws-cdk-lib';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { OutboxError } from '../../errors.ts';
import { toEnvironment } from '../../lambda/settings.ts';
import { type BundledFunctionProps, bundledFunction } from '../function.ts';
import { allow } from '../grants.ts';

interface AdminProps extends Pick<BundledFunctionProps, 'access' | 'logGroup' | 'environment'> {
  readonly name: string;
  readonly repair?: boolean;
  readonly erase?: boolean;
}

/** What the command calls when given `--stack`. IAM cannot see a request, so each right is a function. */
export class Admin extends Construct {
  readonly lookFunction: IFunction;
  readonly changeFunction: IFunction;
  /** Present with the prop `repair`. */
  readonly repairFunction?: IFunction;
  /** Present with the prop `erase`. */
  readonly eraseFunction?: IFunction;

  constructor(scope: Construct, id: string, { name, repair, erase, environment, ...shared }: AdminProps) {
    super(scope, id);
    const create = (id: string, access: string): IFunction =>
      bundledFunction(this, id, {
        ...shared,
        bundle: 'admin',
        description: `Lets "outbox-relay --stack" ${{ look: 'look at', erase: 'erase from' }[access] ?? access} the outbox ${name}`,
        timeout: Duration.minutes(5),
        // It unpacks several objects of the archive at once, and one line can hold the largest payload.
        memorySize: access === 'erase' ? 2048 : undefined,
        environment: { ...environment, ...toEnvironment({ access }) },
      });
    this.lookFunction = create('Look', 'look');
    this.changeFunction = create('Change', 'change');
    this.repairFunction = repair ? create('Repair', 'repair') : undefined;
    this.eraseFunction = erase ? create('Erase', 'erase') : undefined;

    // The command finds this output by the id within its key.
    new CfnOutput(this, 'OutboxAdmin', {
      description: `The functions behind "outbox-relay --stack" for the outbox ${name}`,
      value: Stack.of(this).toJsonString({
        outbox: name,
        look: this.lookFunction.functionArn,
        change: this.changeFunction.functionArn,
        repair: this.repairFunction?.functionArn,
        erase: this.eraseFunction?.functionArn,
      }),
    });
  }

  /** Every right includes looking. */
  grant(grantee: IGrantable, right: 'look' | 'change' | 'repair' | 'erase'): Grant {
    const own = this[`${right}Function`];
    if (!own) {
      const problem = `OutboxRelay "${this.node.scope?.node.id}" has no right to ${right}.`;
      throw new OutboxError('BAD_SETTING', problem, `Set ${right} to true.`);
    }
    allow(grantee, ['cloudformation:DescribeStacks'], [Stack.of(this).stackId]);
    const resourceArns = [...new Set([this.lookFunction, own])].map(({ functionArn }) => functionArn);
    return Grant.addToPrincipal({ grantee, actions: ['lambda:InvokeFunction'], resourceArns });
  }
}
