import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CliCredentialsStackSynthesizer, type Stack } from 'aws-cdk-lib';
import { OutboxError } from '../../errors.ts';
import { NAMED_AT_DEPLOYMENT } from '../relay/outbox-relay.ts';
import { createApp } from './app.ts';
import { type Config, readConfig } from './read.ts';
import { createStacks } from './stacks.ts';

export interface TemplateOptions {
  /** The path of the config file. */
  readonly config: string;
  /** The folder to write to. */
  readonly out: string;
  /** @default the file has no environments */
  readonly environment?: string;
  /** @default the only one */
  readonly stack?: string;
}

/** Warnings are returned, because the CDK's own report of them points into a temporary folder. */
const CONTEXT = { [NAMED_AT_DEPLOYMENT]: true, '@aws-cdk/core:annotationsInValidationReport': false };

type Resource = { Type: string; Properties: { Code: { S3Key?: string } | string } };

/**
 * Writes `template.json`, in which each function's `Code` is a folder beside it, as `aws cloudformation package` and
 * SAM expect. It needs no credentials and no bootstrap. Returns what whoever deploys it should know.
 */
export function writeTemplate({ config: path, out, environment, stack: wanted }: TemplateOptions): string[] {
  const config = readConfig(path, environment);
  assertNoLookup(config);
  const outdir = mkdtempSync(join(tmpdir(), 'outbox-template-'));
  try {
    const app = createApp({ outdir, analyticsReporting: false, autoSynth: false, context: CONTEXT });
    const stacks = createStacks(app, config, () => ({ synthesizer: new CliCredentialsStackSynthesizer() }));
    const stack = choose(stacks, wanted);
    const { template, messages } = app.synth().getStackArtifact(stack.artifactId);

    mkdirSync(out, { recursive: true });
    for (const { Type, Properties } of Object.values<Resource>(template.Resources)) {
      if (Type !== 'AWS::Lambda::Function') continue;
      const hash = (Properties.Code as { S3Key: string }).S3Key.replace(/\.zip$/, '');
      Properties.Code = `code/${hash.slice(0, 16)}`;
      cpSync(join(outdir, `asset.${hash}`), join(out, Properties.Code), { recursive: true });
    }
    writeFileSync(join(out, 'template.json'), `${JSON.stringify(template, null, 1)}\n`);
    return [
      ...messages.map(({ id, entry }) => `${id}: ${entry.data}`),
      ...stack.dependencies.map(({ stackName }) => `Deploy ${stackName} first: it holds the VPC endpoints.`),
    ];
  } finally {
    rmSync(outdir, { recursive: true });
  }
}

function assertNoLookup({ outboxes }: Config): void {
  const names = outboxes.filter(({ vpc }) => vpc && !vpc.subnetIds).map(({ name }) => name);
  if (names.length === 0) return;
  const problem = `A template is made offline, so the subnets of ${names.join(', ')} cannot be looked up.`;
  throw new OutboxError('BAD_SETTING', problem, 'List them in vpc.subnetIds.');
}

function choose(stacks: readonly Stack[], wanted: string | undefined): Stack {
  const [stack, another] = stacks.filter(({ stackName }) => wanted === undefined || stackName === wanted);
  if (stack && !another) return stack;
  const problem = `The config file has ${another ? 'several stacks' : `no stack ${JSON.stringify(wanted)}`}.`;
  const names = stacks.map(({ stackName }) => stackName).join(', ');
  throw new OutboxError('BAD_SETTING', problem, `Choose one with --stack: ${names}.`);
}
