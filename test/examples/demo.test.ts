import { execFile, spawn } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tally } from '../../examples/demo/tally.ts';

test('the demo delivers every committed payment through its faults, whatever AWS settings the machine has', async () => {
  const env = { ...process.env, AWS_PROFILE: 'absent', AWS_ENDPOINT_URL_EVENTBRIDGE: 'http://127.0.0.1:9' };
  const { stdout, stderr } = await promisify(execFile)('npm', ['run', '--silent', 'demo'], { env });
  expect(stderr).toBe('');
  expect(stdout).toMatch(/committed +360\s+delivered +360\s+repeated +[1-9]\d*\s+lost +0\s+out of order +0/);
});

test("the console's demo relays its traffic, and parks the four payments that it announces", async () => {
  const demo = spawn(process.execPath, ['--import', 'tsx', 'examples/demo/main.ts', '--ui', '--no-open']);
  onTestFinished(() => void demo.kill('SIGKILL'));
  let output = '';
  demo.stdout.on('data', (text) => {
    output += text;
  });
  const [, origin, token] = await vi.waitUntil(() => /(http:\S+)\/#token=(\S+)\n/.exec(output), 60_000);
  async function list(table, state) {
    const response = await fetch(`${origin}/api/ask`, {
      method: 'POST',
      headers: { origin, authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ group: '', operation: 'list', request: { table, state } }),
    });
    const { result, error } = await response.json();
    expect(error).toBeUndefined();
    return result.events;
  }
  const patience = { timeout: 30_000, interval: 250 };
  await expect.poll(() => list('payments.outbox', 'parked'), patience).toHaveLength(4);
  await expect.poll(() => list('shipping.outbox', 'published'), patience).not.toHaveLength(0);
});

test('the tally sees each kind of fault', () => {
  const committed = ['A1', 'A2', 'A3', 'B1', 'B2'].map((id) => ({ id, aggregate: id[0], n: Number(id[1]) }));
  expect(tally(committed, ['A3', 'B1', 'A1', 'A2', 'A1', 'C1'])).toEqual({
    committed: 5,
    delivered: 4,
    repeated: 1,
    lost: 1,
    outOfOrder: 2,
    neverCommitted: 1,
  });
});
