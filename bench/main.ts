// Installs the peers, then runs the benchmark on the Node.js release that Lambda runs, which the newest peers need too.
import { spawnSync } from 'node:child_process';
import { installNpmPackages } from '../test/support/install.ts';
import { lambdaNode } from '../test/support/lambda/function.ts';
import { typescript } from './harness/processes.ts';

await installNpmPackages(import.meta.dirname);
const args = [...typescript(new URL('run.ts', import.meta.url)), ...process.argv.slice(2)];
process.exitCode = spawnSync(await lambdaNode(), args, { stdio: 'inherit' }).status ?? 1;
