import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { offlineAws } from './test/support/offline-aws.ts';

/**
 * The files that start first, in this order. The chaos run writes at a fixed rate, and so has more to do the longer it
 * takes: its neighbours mostly wait. The rest are short but slow, and Vitest, which starts the largest files first, would
 * leave them running alone at the end.
 */
const FIRST = [
  ...['chaos', 'writers', 'table-changes', 'destination-faults', 'lambda/relay', 'deployed'],
  ...['package', 'templates', 'demo', 'safeguards', 'smoke', 'testing', 'upgrade', 'rollback'],
  ...['shop/orders', 'shop/stack'],
];

const QUICK_WASM = join(import.meta.dirname, 'test/support/quick-wasm.cjs');

class SlowFirst extends BaseSequencer {
  async sort(files) {
    const sorted = await super.sort(files);
    const first = FIRST.flatMap((name) => sorted.filter(({ moduleId }) => moduleId.endsWith(`/${name}.test.ts`)));
    return [...new Set([...first, ...sorted])];
  }
}

export default defineConfig({
  resolve: { tsconfigPaths: true },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    env: { ...offlineAws(), NODE_OPTIONS: `--require ${JSON.stringify(QUICK_WASM)}` },
    // A larger young generation spares most collections, and the compiler's work on inlining is not repaid.
    execArgv: ['--min-semi-space-size=32', '--max-semi-space-size=32', '--single-threaded-gc', '--no-turbo-inlining'],
    // Tests mostly wait on servers, so more workers than cores pay off.
    maxWorkers: 6,
    sequence: { sequencer: SlowFirst },
    // A worker imports the SDK and the CDK once, not once for each file.
    isolate: false,
    unstubEnvs: true,
    restoreMocks: true,
    testTimeout: 120_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
  },
});
