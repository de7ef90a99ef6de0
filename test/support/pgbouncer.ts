import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { requirePackage } from './install.ts';
import { freePort, unprivilegedUser } from './postgres-server.ts';

/** Puts pgbouncer, in transaction mode, in front of the database at `url` until the test ends. Returns the new URL. */
export async function startPgbouncer(url) {
  const through = new URL(url);
  const folder = mkdtempSync(join(tmpdir(), 'outbox-pgbouncer-'));
  chmodSync(folder, 0o755);
  const port = await freePort();
  const configuration = `[databases]
* = host=127.0.0.1 port=${through.port} user=${through.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
`;
  writeFileSync(join(folder, 'pgbouncer.ini'), configuration);
  const child = spawn(requirePackage('pgbouncer'), [join(folder, 'pgbouncer.ini')], unprivilegedUser());
  const closed = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await closed;
    rmSync(folder, { recursive: true });
  });
  let log = '';
  child.stderr.on('data', (text) => {
    log += text;
  });
  await expect.poll(() => log).toContain('process up');
  through.port = String(port);
  return through.href;
}
