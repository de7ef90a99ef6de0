import { existsSync, readdirSync, rmSync } from 'node:fs';
import { basename } from 'node:path';
import { type BuildOptions, build } from 'esbuild';
import { buildConsole } from './build-console.ts';
import { buildLibrary } from './build-library.ts';
import { inlineFiles } from './inline-files.ts';

const bundle: BuildOptions = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  // Chunks behind a dynamic import, such as an unused destination's client, are never parsed.
  splitting: true,
  minifyWhitespace: true,
  minifySyntax: true,
  mainFields: ['module', 'main'],
  outExtension: { '.js': '.mjs' },
  plugins: [inlineFiles],
  external: ['aws-cdk-lib', 'constructs'],
  // A copy of this API finds the application's SDK only if it is no newer than the application's own copy.
  alias: { '@opentelemetry/api': 'opentelemetry-api-oldest' },
  // Bundled CommonJS packages still require Node's built-in modules.
  banner: {
    js: "import{createRequire as __requireFrom}from'node:module';const require=__requireFrom(import.meta.url);",
  },
};

// `npx outbox-relay` in this folder runs `prepare`, and a rebuild would pull files from under a running relay.
const byNpx = process.env.npm_command === 'exec' && process.env.npm_lifecycle_event === 'prepare';
if (byNpx && existsSync('dist/lib/index.js')) process.exit();

rmSync('dist', { recursive: true, force: true });
await Promise.all([
  buildLibrary(bundle),
  buildConsole(),
  build({ ...bundle, target: 'node20', entryPoints: ['bin/outbox-relay.ts'], outdir: 'dist/bin' }),
  ...readdirSync('lambdas').map((file) =>
    build({
      ...bundle,
      target: 'node24',
      minifyIdentifiers: true,
      entryPoints: { index: `lambdas/${file}` },
      outdir: `dist/lambdas/${basename(file, '.ts')}`,
    }),
  ),
]);
