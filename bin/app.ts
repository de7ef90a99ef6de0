import { existsSync } from 'node:fs';
import { App } from 'aws-cdk-lib';
import { readConfig } from '../lib/cdk/config/read.ts';
import { ConfigStack } from '../lib/cdk/config/stack.ts';
import { SandboxStack } from '../lib/cdk/sandbox.ts';
import { OutboxError } from '../lib/errors.ts';

const DEFAULT_CONFIG = 'outbox.config.json';

const app = new App();
const path: string | undefined = app.node.tryGetContext('config');
try {
  if (path !== undefined || existsSync(DEFAULT_CONFIG)) new ConfigStack(app, readConfig(path ?? DEFAULT_CONFIG));
  else new SandboxStack(app, 'outbox-relay-sandbox');
  app.synth();
} catch (error) {
  if (!(error instanceof OutboxError)) throw error;
  console.error(error.message);
  process.exit(1);
}
