import { existsSync, readdirSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename } from 'node:path';
import { cyclonedxEsbuildPlugin } from '@cyclonedx/cyclonedx-esbuild';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { buildConsole } from './build-console.ts';
import { buildLibrary } from './build-library.ts';
import { inlineFiles } from './inline-files.ts';
import { describeThirdParties, SBOM } from './third-party.ts';

/** prom-client requires the whole of this API. If it shared our copy, every producer and consumer would load all that. */
const ownApiForPrometheus: Plugin = {
  name: 'own-api-for-prometheus',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^@opentelemetry\/api$/ }, ({ importer, path }) =>
      importer.includes('prom-client') ? { path: createRequire(importer).resolve(path) } : undefined,
    ),
};

const bundle: BuildOptions = {
  bundle: true,
  metafile: true,
  platform: 'node',
  format: 'esm',
  // Chunks behind a dynamic import, such as an unused destination's client, are never parsed.
  splitting: true,
  minifyWhitespace: true,
  minifySyntax: true,
  mainFields: ['module', 'main'],
  outExtension: { '.js': '.mjs' },
  plugins: [inlineFiles, ownApiForPrometheus],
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

// esbuild and tsc are Go programs, and take a sixth less time if they collect garbage less often.
process.env.GOGC ??= '400';
rmSync('dist', { recursive: true, force: true });
const builds = await Promise.all([
  buildLibrary(bundle),
  buildConsole(),
  build({
    ...bundle,
    target: 'node20',
    minifyIdentifiers: true,
    entryPoints: ['bin/outbox-relay.ts'],
    outdir: 'dist/bin',
  }),
  ...readdirSync('lambdas').map((file) =>
    build({
      ...bundle,
      target: 'node24',
      minifyIdentifiers: true,
      // A function's code is deployed without the package, so it carries an SBOM of its own.
      plugins: [
        inlineFiles,
        cyclonedxEsbuildPlugin({ outputFile: SBOM, outputReproducible: true, validate: false, logLevel: 'silent' }),
      ],
      entryPoints: { index: `lambdas/${file}` },
      outdir: `dist/lambdas/${basename(file, '.ts')}`,
    }),
  ),
]);
describeThirdParties(builds.flat().flatMap(({ metafile }) => metafile ?? []));
