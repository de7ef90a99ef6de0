import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { offlineAws } from './test/support/offline-aws.ts';

/** Vitest starts the largest files first. These are short but slow, and would be left running alone at the end. */
const SLOW = /\/(deployed|demo|templates)\.test\.ts$/;

class SlowFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).sort((a, b) => SLOW.test(b.moduleId) - SLOW.test(a.moduleId));
  }
}

export default defineConfig({
  resolve: { tsconfigPaths: true },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    env: offlineAws(),
    // Tests mostly wait on servers, so more workers than cores pay off.
    maxWorkers: 4,
    sequence: { sequencer: SlowFirst },
    // A worker imports the SDK and the CDK once, not once for each file.
    isolate: false,
    unstubEnvs: true,
    restoreMocks: true,
    testTimeout: 120_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 60_000, interval: 20 } },
  },
});
