import { fork } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { installNpmPackages } from '../install.ts';

const HERE = fileURLToPath(new URL('.', import.meta.url));

/** The folder that `npm run build` makes of lambdas/NAME.ts. */
export const bundleOf = (name) => join(HERE, '../../../dist/lambdas', name);

/** The path of the Node release that Lambda runs, installed on first use. */
export async function lambdaNode() {
  await installNpmPackages(HERE);
  return join(HERE, 'node_modules/node/bin/node');
}

/** Lambda turns off `require` of ES modules, and fits the heap to the function's memory. */
export const lambdaFlags = (memoryMegabytes) => [
  '--no-experimental-require-module',
  `--max-old-space-size=${Math.floor(memoryMegabytes * 0.9)}`,
  `--max-semi-space-size=${Math.floor(memoryMegabytes * 0.05)}`,
];

/** Most instances live too briefly to repay the optimising compilers. */
const BRIEF_FLAGS = [
  '--liftoff-only',
  '--no-maglev',
  '--no-turbo-inlining',
  '--single-threaded-gc',
  '--min-semi-space-size=12',
];

/**
 * Starts one execution environment: a process that has loaded the bundle in `folder`, sees only `env`, and takes one
 * invocation at a time. The caller stops it. With `exact`, Node runs just as on Lambda, so that its memory counts.
 */
export async function startFunction(options) {
  const { folder, env, exact = false, memoryMegabytes = 256, timeoutMs: defaultTimeoutMs = 180_000 } = options;
  const cache = exact ? {} : { NODE_COMPILE_CACHE: join(tmpdir(), 'outbox-compiled') };
  const child = fork(join(HERE, 'runtime.mjs'), [join(folder, 'index.mjs')], {
    execPath: await lambdaNode(),
    execArgv: [...lambdaFlags(memoryMegabytes), ...(exact ? [] : BRIEF_FLAGS)],
    env: { AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(memoryMegabytes), ...cache, ...env },
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  const lines = [];
  const output = createInterface({ input: child.stdout });
  output.on('line', (line) => (line === 'END' ? output.emit('ended') : lines.push(line)));
  createInterface({ input: child.stderr }).on('line', (line) => lines.push(line));

  const closed = once(child, 'close');
  const died = closed.then(() => Promise.reject(new Error(`The function died or timed out:\n${lines.join('\n')}`)));
  await Promise.race([once(child, 'message'), died]);

  /** An instance runs one invocation at a time, as on Lambda. */
  let previous = Promise.resolve();
  async function run(event, timeoutMs) {
    const timer = setTimeout(() => child.kill('SIGKILL'), timeoutMs);
    child.send({ event, deadline: Date.now() + timeoutMs });
    const answered = Promise.all([once(child, 'message'), once(output, 'ended')]);
    const [[{ result, error, peakMegabytes }]] = await Promise.race([answered, died]).finally(() =>
      clearTimeout(timer),
    );
    instance.peakMegabytes = peakMegabytes;
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  const records = () => lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  const instance = {
    /** Everything it has written. */
    lines,
    logs: () => records().filter((record) => !record._aws),
    metricRecords: () => records().filter((record) => record._aws),
    /** Every value emitted for one metric, in order. */
    metric: (name) => instance.metricRecords().flatMap((record) => record[name] ?? []),
    /** The most memory it had used when the last invocation ended. */
    peakMegabytes: 0,
    /** Resolves to the handler's result, or rejects with its error. At the timeout the process is killed. */
    invoke(event = {}, { timeoutMs = defaultTimeoutMs } = {}) {
      const result = previous.then(() => run(event, timeoutMs));
      previous = result.catch(() => {});
      return result;
    },
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
  return instance;
}
