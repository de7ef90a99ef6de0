import { execFile, execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, chownSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { requirePackage } from './install.ts';

/**
 * The path of a PostgreSQL program such as `pg_dump`, installing the server first if the machine has none.
 * To test another version, set POSTGRES_BIN to the folder of its programs.
 */
export const postgresProgram = (name) => join(requirePackage('postgresql'), name);

let postgresUser;

/** Spawn options for programs that refuse to run as root. */
export function unprivilegedUser() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'postgres'], { encoding: 'utf8' }));
  postgresUser ??= { uid: id('-u'), gid: id('-g') };
  return postgresUser;
}

const WORKER_PORTS = 2500;
let portsTaken = randomInt(WORKER_PORTS);

/**
 * No other socket takes it while a server starts or restarts: each worker goes through a range of its own, below the
 * ports that the system hands out.
 */
export async function freePort() {
  const port = 10_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 8) * WORKER_PORTS + (portsTaken++ % WORKER_PORTS);
  const server = createServer().listen(port, '127.0.0.1');
  try {
    await once(server, 'listening');
  } catch (error) {
    if (error.code !== 'EADDRINUSE') throw error;
    return freePort();
  }
  await once(server.close(), 'close');
  return port;
}

function newFolder() {
  // Installing the server also makes its user.
  postgresProgram('initdb');
  const { uid, gid } = unprivilegedUser();
  const folder = mkdtempSync(join(process.env.POSTGRES_FOLDERS ?? tmpdir(), 'outbox-postgres-'));
  if (uid) chownSync(folder, uid, gid);
  return folder;
}

async function initialize(folder) {
  const args = ['-D', folder, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'];
  await promisify(execFile)(postgresProgram('initdb'), args, { ...unprivilegedUser(), cwd: folder });
}

/** Makes a cluster for later ones to copy, which costs a fraction of initdb. They then share a system identifier. */
export async function createClusterTemplate() {
  const folder = newFolder();
  await initialize(folder);
  process.env.POSTGRES_TEMPLATE = folder;
}

/** Spares a server that lives for minutes, and starts a backend for nearly every query, work that no test looks at. */
export const BRIEF = {
  full_page_writes: 'off',
  wal_init_zero: 'off',
  bgwriter_lru_maxpages: 0,
  update_process_title: 'off',
  shared_preload_libraries: 'plpgsql',
};

/**
 * Starts a throwaway cluster on loopback. `settings` are lines of postgresql.conf, and `env` is added to the server's
 * environment. Given a `primary`, it is its standby.
 */
export async function startPostgres(settings = {}, primary = undefined, env = {}) {
  const folder = newFolder();
  const user = unprivilegedUser();
  const template = process.env.POSTGRES_TEMPLATE;
  const run = (program, ...args) =>
    promisify(execFile)(program, ['-D', folder, ...args], { ...user, cwd: folder, env: { ...process.env, ...env } });
  const control = (...args) => run(postgresProgram('pg_ctl'), '-l', join(folder, 'server.log'), '-w', ...args);

  if (primary) await run(postgresProgram('pg_basebackup'), '-d', primary.url, '-R', '-c', 'fast', '--no-sync');
  else if (template) await promisify(execFile)('cp', ['-R', `${template}/.`, folder], user);
  else await initialize(folder);
  const port = await freePort();
  const configuration = {
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    fsync: 'off',
    max_connections: 300,
    wal_level: 'logical',
    max_replication_slots: 50,
    max_wal_senders: 50,
    ...settings,
  };
  const lines = Object.entries(configuration).map(([name, value]) => `${name} = '${value}'\n`);
  appendFileSync(join(folder, 'postgresql.conf'), lines.join(''));
  await control('start');

  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    port,
    folder,
    start: () => control('start'),
    crash: () => control('-m', 'immediate', 'stop'),
    reload: () => control('reload'),
    async stop() {
      if (existsSync(join(folder, 'postmaster.pid'))) await control('-m', 'immediate', 'stop');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
