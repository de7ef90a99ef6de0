import { defineConfig } from 'vitest/config';
import { offlineAws } from './test/support/offline-aws.ts';

export default defineConfig({
  resolve: { tsconfigPaths: true },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    env: offlineAws(),
    // Tests mostly wait on servers, so more workers than cores pay off.
    maxWorkers: 3,
    // A worker imports the SDK and the CDK once, not once for each file.
    isolate: false,
    unstubEnvs: true,
    restoreMocks: true,
    testTimeout: 120_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 60_000, interval: 20 } },
  },
});
