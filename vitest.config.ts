import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { offlineAws } from './test/support/offline-aws.ts';

/**
 * The files that start first, in this order, so that no slow one runs alone at the end. Each line begins with some that
 * mostly wait for the product's timers, and goes on with others that keep the cores busy meanwhile.
 */
const FIRST = [
  ...['writers', 'table-changes', 'relay/tenants', 'chaos', 'package', 'templates', 'safeguards'],
  ...['destination-faults', 'shop/orders', 'console/console', 'hostile-tables', 'demo', 'copies'],
  ...['deployed', 'destinations/local', 'console/changes', 'upgrade/upgrade', 'capture/lifecycle', 'rollback'],
  ...['container', 'smoke', 'database-faults', 'lambda/relay', 'slot', 'testing'],
  ...['capture/faults', 'capture/upgrade', 'stream', 'shapes'],
  ...['relay/subscribers', 'search', 'restores', 'erase'],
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
    // Tests mostly wait on servers, so more workers than cores pay off, but each must warm up its own copy of the code.
    maxWorkers: 5,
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
