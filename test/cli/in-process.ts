import { vi } from 'vitest';
import { main } from '../../lib/cli/program.ts';

/** Runs the command in this process, which spares a start-up. One at a time. */
export async function runInProcess(args, env) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const output = { stdout: '', stderr: '' };
  const spies = [
    ...['stdout', 'stderr'].map((stream) =>
      vi.spyOn(process[stream], 'write').mockImplementation((text, written) => {
        output[stream] += text;
        if (written) process.nextTick(written);
        return true;
      }),
    ),
    // A mistake in the syntax ends the command, and must not end the worker.
    vi.spyOn(process, 'exit').mockImplementation((code) => {
      throw new Error(`exit ${code}`);
    }),
    // The command's listeners would outlive it.
    vi.spyOn(process, 'once').mockReturnThis(),
    vi.spyOn(process.stdout, 'on').mockReturnThis(),
  ];
  try {
    await main(args);
    return { code: process.exitCode ?? 0, ...output };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}
