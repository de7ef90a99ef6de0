import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { bundleOf } from '../../test/support/lambda/function.ts';
import { lambda } from '../contenders/lambda.ts';
import { library } from '../contenders/library.ts';
import { command, runCommand } from '../contenders/product.ts';
import type { Bench } from '../harness/bench.ts';
import { drain } from '../harness/drain.ts';
import { printTable } from '../harness/report.ts';
import { median } from '../harness/statistics.ts';
import { medianMs } from '../harness/timing.ts';

export const title = 'what each way in takes to start';

const ROOT = join(import.meta.dirname, '../..');
const IMPORTS = ['', '/producer', '/consumer', '/saga', '/cdk'].map((path) => `outbox-relay${path}`);

const node = (program: string, args: string[], env = {}): Promise<unknown> =>
  promisify(execFile)(program, args, { cwd: ROOT, env: { ...process.env, ...env } });
const importing = (program: string, name: string) => () =>
  node(program, ['--input-type=module', '--eval', `import ${JSON.stringify(name)}`]);

/** Runs the CDK app as `cdk synth` does, on a config file with this many outboxes. */
function synthesizing(folder: string, count: number): () => Promise<unknown> {
  const [outbox] = JSON.parse(readFileSync(join(ROOT, 'outbox.config.example.json'), 'utf8')).outboxes;
  const outboxes = Array.from({ length: count }, (_, n) => ({
    ...outbox,
    name: `s${n}`,
    source: `s${n}`,
    table: `t${n}`,
  }));
  const config = join(folder, `${count}.json`);
  writeFileSync(config, JSON.stringify({ outboxes }));
  const { context } = JSON.parse(readFileSync(join(ROOT, 'cdk.json'), 'utf8'));
  const env = { CDK_OUTDIR: join(folder, 'out'), CDK_CONTEXT_JSON: JSON.stringify({ ...context, config }) };
  return () => node(process.execPath, ['--import', 'tsx', 'bin/app.ts'], env);
}

export async function run(bench: Bench): Promise<void> {
  const runs = bench.scaled(5);
  const rows = [];
  for (const contender of bench.chosen([command, lambda, library])) {
    const times = [];
    while (times.length < runs) times.push((await drain(bench, contender, { events: 1 })).startUpMs);
    rows.push({ 'From starting the process to': `the first event, ${contender.name}`, 'Median ms': median(times) });
  }

  const folder = mkdtempSync(join(tmpdir(), 'outbox-bench-'));
  const programs = {
    'the exit of a program that does nothing': importing(process.execPath, 'node:os'),
    'outbox-relay --help': () => runCommand(['--help']),
    ...Object.fromEntries(IMPORTS.map((name) => [`importing ${name}`, importing(process.execPath, name)])),
    ...Object.fromEntries(
      readdirSync(bundleOf('')).map((name) => [
        `loading the ${name} function`,
        importing(process.execPath, join(bundleOf(name), 'index.mjs')),
      ]),
    ),
    'a stack of 1 outbox': synthesizing(folder, 1),
    'a stack of 10 outboxes': synthesizing(folder, 10),
  };
  for (const [name, program] of Object.entries(programs))
    rows.push({ 'From starting the process to': name, 'Median ms': await medianMs(runs, program) });
  rmSync(folder, { recursive: true });
  printTable(rows);
}
