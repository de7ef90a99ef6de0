import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';

/** Release 0.1.0, whose format is version 1. */
const COMMIT = '5512776';
const ROOT = join(import.meta.dirname, '../..');
/** Inside node_modules, so that it finds today's dependencies. */
const CACHE = join(ROOT, 'node_modules/.cache');

/** False in a shallow clone or a source archive. */
export const hasFirstRelease = spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: ROOT }).status === 0;

/** Builds 0.1.0 from the git history, once. Its command is dist/bin/outbox-relay.mjs in the folder that this returns. */
export function firstRelease() {
  const folder = join(CACHE, `outbox-relay-${COMMIT}`);
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  const work = mkdtempSync(`${folder}-`);
  const input = execFileSync('git', ['archive', COMMIT, 'bin', 'lib', 'package.json'], {
    cwd: ROOT,
    maxBuffer: 2 ** 26,
  });
  execFileSync('tar', ['-x', '-C', work], { input });
  // 0.1.0 took the RDS roots from a package that is no longer a dependency. A loopback server needs none of them.
  const roots = join(work, 'node_modules/aws-ssl-profiles');
  mkdirSync(roots, { recursive: true });
  writeFileSync(join(roots, 'package.json'), '{ "main": "index.js" }');
  writeFileSync(join(roots, 'index.js'), 'exports.ca = [];');
  buildSync({
    absWorkingDir: work,
    entryPoints: ['bin/outbox-relay.ts', 'lib/consumer/index.ts', 'lib/saga/index.ts'],
    outdir: 'dist',
    outExtension: { '.js': '.mjs' },
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  });
  try {
    renameSync(work, folder);
  } catch (error) {
    // Another test file may have built it meanwhile.
    rmSync(work, { recursive: true });
    if (!existsSync(folder)) throw error;
  }
  return folder;
}

/** Starts 0.1.0's command. `done` gives its exit code and all that it printed. */
export function startFirstRelease(args, env) {
  const command = join(firstRelease(), 'dist/bin/outbox-relay.mjs');
  const child = spawn(process.execPath, [command, ...args], { env: { ...process.env, ...env } });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (text) => {
      output += text;
    });
  }
  return { child, done: once(child, 'close').then(([code]) => ({ code, output })) };
}

export async function runFirstRelease(args, env) {
  const { code, output } = await startFirstRelease(args, env).done;
  if (code !== 0 && code !== 2) throw new Error(`0.1.0's "${args.join(' ')}" ended with ${code}: ${output}`);
  return output;
}
