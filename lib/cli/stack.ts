import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { awsClient } from '../aws/client.ts';
import { checkError } from '../destinations/failures.ts';
import { messageOf, OutboxError } from '../errors.ts';

const DESCRIBE_MS = 15_000;
const INVOKE_MS = 300_000;

function explain(error: unknown, target: string, action: string): Error {
  const { name } = error as Error;
  if (/AccessDenied/.test(name)) {
    const remedy = `Allow ${action} on it, as the construct's grants for looking and for changing do.`;
    return new OutboxError('ADMIN_DENIED', `Access to the ${target} was denied.`, remedy, { cause: error });
  }
  if (name === 'ResourceNotFoundException' || (name === 'ValidationError' && /does not exist/.test(messageOf(error)))) {
    const remedy = 'Check --stack, AWS_REGION and the account of your credentials.';
    return new OutboxError('STACK_MISSING', `The ${target} does not exist.`, remedy, { cause: error });
  }
  return checkError(error, target, action);
}

/** A stack's outputs, by key. */
export async function readStackOutputs(stack: string): Promise<Record<string, string>> {
  const client = awsClient(CloudFormationClient, { maxAttempts: 3 });
  try {
    const command = new DescribeStacksCommand({ StackName: stack });
    const { Stacks } = await client.call(command, AbortSignal.timeout(DESCRIBE_MS));
    return Object.fromEntries(
      (Stacks?.[0]?.Outputs ?? []).map(({ OutputKey, OutputValue }) => [OutputKey, OutputValue]),
    );
  } catch (error) {
    throw explain(error, `stack ${stack}`, 'cloudformation:DescribeStacks');
  } finally {
    client.close();
  }
}

/** Calls a function once, in the region that its ARN names, and waits for its result. */
export async function invokeFunction(arn: string, event: object): Promise<unknown> {
  const client = awsClient(LambdaClient, { region: arn.split(':')[3] });
  const command = new InvokeCommand({ FunctionName: arn, Payload: JSON.stringify(event) });
  const { FunctionError, Payload } = await client
    .call(command, AbortSignal.timeout(INVOKE_MS))
    .catch((error: unknown) => {
      throw explain(error, `function ${arn}`, 'lambda:InvokeFunction');
    })
    .finally(client.close);
  const result = JSON.parse(Payload?.transformToString() || 'null');
  if (!FunctionError) return result;
  const problem = `The function ${arn} failed: ${result?.errorMessage ?? FunctionError}.`;
  throw new OutboxError('ADMIN_FAILED', problem, 'Read its log. A change may have been made in part.');
}
