import { SecretsProvider } from '@aws-lambda-powertools/parameters/secrets';
import * as z from 'zod';
import { messageOf, OutboxError } from '../errors.ts';
import type { Credentials } from '../postgres/connect.ts';

const secretShape = z.object({ username: z.string(), password: z.string() });

// The SDK has no timeout of its own, and from a subnet with no outbound route a call gets no answer at all.
const requestHandler = { connectionTimeout: 2000, requestTimeout: 3000, throwOnRequestTimeout: true };
const secrets = new SecretsProvider({ clientConfig: { maxAttempts: 2, requestHandler } });

/** Cached for a few seconds unless `fresh`, so that a burst of new connections makes one call. */
export async function readSecret(arn: string, fresh = false): Promise<Credentials> {
  const text = await secrets.get<string>(arn, { forceFetch: fresh }).catch((error: Error) => {
    throw new OutboxError(
      'SECRET_UNREADABLE',
      `The secret ${arn} cannot be read: ${messageOf(error.cause ?? error)}`,
      'Check its ARN and its KMS key, and that the subnets have a NAT gateway or a secretsmanager endpoint.',
    );
  });
  try {
    // A secret that was made from a file can begin with a byte order mark, which trim drops.
    return secretShape.parse(JSON.parse(String(text).trim()));
  } catch {
    // The parser's own message would quote the secret.
    throw new OutboxError(
      'SECRET_UNREADABLE',
      `The secret ${arn} does not hold database credentials.`,
      'Store JSON with the keys "username" and "password".',
    );
  }
}
