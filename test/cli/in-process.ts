import { vi } from 'vitest';
import { main } from '../../lib/cli/program.ts';

/** Runs the command in this process, which spares a start-up. One at a time, and not for a mistake in its syntax. */
export async function runInProcess(args, env) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const output = { stdout: '', stderr: '' };
  const spies = [
    ...['stdout', 'stderr'].map((stream) =>
      vi.spyOn(process[stream], 'write').mockImplementation((text) => {
        output[stream] += text;
        return true;
      }),
    ),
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
