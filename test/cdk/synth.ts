import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { readTemplate } from '../support/lambda/template.ts';

export const FUNCTION = 'AWS::Lambda::Function';
export const ALARM = 'AWS::CloudWatch::Alarm';

/** What `cdk deploy` gives the sandbox and the config file's stack. */
export const APP_CONTEXT = JSON.parse(readFileSync('cdk.json', 'utf8')).context;

/** Synthesis throws if the CDK's template validator finds anything. */
export const newApp = (context = {}) =>
  new App({
    outdir: mkdtempSync(join(tmpdir(), 'outbox-assembly-')),
    context: {
      '@aws-cdk/core:validateAgainstDefaultRules': true,
      'aws:cdk:disable-asset-staging': true,
      'aws:cdk:disable-creation-stack-traces': true,
      ...context,
    },
  });

export const templateOf = (assembly, stack) => readTemplate(assembly.getStackArtifact(stack.artifactId).template);

export const messagesOf = (stack) =>
  stack.node
    .findAll()
    .flatMap(({ node }) => node.metadata)
    .filter(({ type }) => /^aws:cdk:(error|warning|info)$/.test(type));
