import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { COMMAND_FLAGS, commandEnvironment } from './offline-aws.ts';

export const COMMAND = fileURLToPath(new URL('../../dist/bin/outbox-relay.mjs', import.meta.url));

/** Starts the built command. `output` fills as it runs, and `done` adds the exit code. */
export function startCommand(args, env = {}) {
  const child = spawn(process.execPath, [...COMMAND_FLAGS, COMMAND, ...args], { env: commandEnvironment(env) });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  return { child, output, done: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

export function runCommand(args, env) {
  const { child, done } = startCommand(args, env);
  child.stdin.end();
  return done;
}
