import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { COMMAND_FLAGS, commandEnvironment } from './offline-aws.ts';
import { STANDALONE } from './standalone.ts';

const ROOT = join(import.meta.dirname, '../..');
/** Inside node_modules, so that a release finds today's dependencies. */
const CACHE = join(ROOT, 'node_modules/.cache');

const RELEASES = {
  '0.1.0': { commit: '5512776', paths: [], prepare: stubRdsRoots },
  '0.2.0': { commit: 'eb54c3a', paths: ['scripts/inline-files.ts'], prepare: inlineFiles },
};

/** 0.1.0 took the RDS roots from a package that is no longer a dependency. A loopback server needs none of them. */
function stubRdsRoots(work) {
  const roots = join(work, 'node_modules/aws-ssl-profiles');
  mkdirSync(roots, { recursive: true });
  writeFileSync(join(roots, 'package.json'), '{ "main": "index.js" }');
  writeFileSync(join(roots, 'index.js'), 'exports.ca = [];');
}

/** Applies the release's own build plugin to its sources, because a synchronous build takes no plugins. */
function inlineFiles(work) {
  const script = `import { readdirSync, writeFileSync } from 'node:fs';
    import { inlineFiles } from './scripts/inline-files.ts';
    const paths = readdirSync('lib', { recursive: true }).map((name) => 'lib/' + name);
    inlineFiles.setup({ onLoad({ filter }, load) {
      for (const path of paths.filter((name) => filter.test(name))) {
        const inlined = load({ path });
        if (inlined) writeFileSync(path, inlined.contents);
      }
    } });`;
  execFileSync(process.execPath, ['--import', 'tsx', '--input-type=module', '--eval', script], { cwd: work });
}

function build(work) {
  const common = {
    absWorkingDir: work,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    platform: 'node',
    format: 'esm',
  };
  const library = ['lib/consumer/index.ts', 'lib/saga/index.ts'];
  buildSync({ ...common, entryPoints: library, outdir: 'dist/lib', packages: 'external' });
  // With their dependencies inside, the programs start in half the time.
  buildSync({
    ...common,
    ...STANDALONE,
    entryPoints: {
      'bin/outbox-relay': 'bin/outbox-relay.ts',
      'lambdas/migration/index': 'lambdas/migration.ts',
      'lambdas/relay/index': 'lambdas/relay.ts',
    },
    outdir: 'dist',
    chunkNames: 'bin/[name]-[hash]',
    minifyWhitespace: true,
    mainFields: ['module', 'main'],
  });
}

/**
 * Builds a release from the git history, once, and fails in a shallow clone. The folder's dist has
 * bin/outbox-relay.mjs, and an index.mjs in lib/consumer, lib/saga, lambdas/migration and lambdas/relay.
 */
export function releaseFolder(version) {
  const { commit, paths, prepare } = RELEASES[version];
  const folder = join(CACHE, `outbox-relay-${commit}`);
  if (existsSync(folder)) return folder;
  const archive = ['archive', commit, 'bin', 'lib', 'lambdas', 'package.json', ...paths];
  const { status, stdout: input } = spawnSync('git', archive, { cwd: ROOT, maxBuffer: 2 ** 26 });
  if (status !== 0) throw new Error(`The tests build ${version} from commit ${commit}. Run them in a full git clone.`);
  mkdirSync(CACHE, { recursive: true });
  const work = mkdtempSync(`${folder}-`);
  execFileSync('tar', ['-x', '-C', work], { input });
  prepare(work);
  build(work);
  renameSync(work, folder);
  return folder;
}

/** Builds every release that the history has. A test that needs one of the others fails. */
export function buildReleases() {
  for (const [version, { commit }] of Object.entries(RELEASES)) {
    if (spawnSync('git', ['cat-file', '-e', commit], { cwd: ROOT }).status === 0) releaseFolder(version);
  }
}

/** Starts a release's command. `done` gives its exit code and all that it printed. */
export function startRelease(version, args, env) {
  const command = join(releaseFolder(version), 'dist/bin/outbox-relay.mjs');
  const child = spawn(process.execPath, [...COMMAND_FLAGS, command, ...args], { env: commandEnvironment(env) });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (text) => {
      output += text;
    });
  }
  return { child, done: once(child, 'close').then(([code]) => ({ code, output })) };
}

export async function runRelease(version, args, env) {
  const { code, output } = await startRelease(version, args, env).done;
  if (code !== 0 && code !== 2) throw new Error(`${version}'s "${args.join(' ')}" ended with ${code}: ${output}`);
  return output;
}
