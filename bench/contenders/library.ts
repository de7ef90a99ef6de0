import { type Contender, SOURCE } from './contender.ts';
import { command } from './product.ts';

const ENTRY = new URL('../../dist/lib/index.js', import.meta.url).href;

/** `runRelay` from the built package, which loads its dependencies file by file. */
export const library: Contender = {
  ...command,
  name: 'outbox-relay, runRelay',
  program: (database, { aws, to }) => ({
    args: [
      '--input-type=module',
      '--eval',
      `import { runRelay } from ${JSON.stringify(ENTRY)};
      process.on('SIGTERM', () => process.exit());
      await runRelay(${JSON.stringify({ database, source: SOURCE, to })});`,
    ],
    env: aws,
  }),
};
