import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const DEBIAN_POSTGRES = '/usr/lib/postgresql';
export const PYTHON = '/usr/bin/python3';

const inPath = () => process.env.PATH.split(delimiter);
const firstIn = (folders, file) => folders.map((folder) => join(folder, file)).find(existsSync);
const foldersOf = (parent) => (existsSync(parent) ? readdirSync(parent).map((name) => join(parent, name)) : []);

function findPostgres() {
  const newestFirst = foldersOf(DEBIAN_POSTGRES).sort((a, b) => b.localeCompare(a, 'en', { numeric: true }));
  const folders = [...newestFirst.map((folder) => join(folder, 'bin')), ...inPath()];
  return folders.find((folder) => ['initdb', 'postgres', 'pg_dump'].every((name) => existsSync(join(folder, name))));
}

const findPythonModule = (name) => () =>
  spawnSync(PYTHON, ['-c', `import importlib.util, sys; sys.exit(not importlib.util.find_spec('${name}'))`]).status ===
  0;

/** The Debian packages that the tests need, and how to find each. */
const PACKAGES = {
  postgresql: () => process.env.POSTGRES_BIN || findPostgres(),
  pgbouncer: () => firstIn([...inPath(), '/usr/sbin'], 'pgbouncer'),
  // The same engine as the full browser, whose own windows would cost more than the pages under test.
  'chromium-headless-shell': () => process.env.CHROMIUM || firstIn(inPath(), 'chromium-headless-shell'),
  libfaketime: () => firstIn(foldersOf('/usr/lib'), 'faketime/libfaketime.so.1'),
  ...Object.fromEntries(
    ['psycopg', 'psycopg2', 'boto3', 'django'].map((name) => [`python3-${name}`, findPythonModule(name)]),
  ),
};

/** Installs Debian packages when root; anyone else is given the command. */
export function installDebianPackages(...names) {
  const command = `apt-get update && apt-get install -y ${names.join(' ')}`;
  if (process.getuid?.() !== 0)
    throw new Error(`The tests need ${names.join(', ')}. Install with: sudo sh -c '${command}'`);
  execFileSync('sh', ['-c', command], { stdio: 'inherit', env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } });
}

/** Installs every package that is missing. apt allows one run at a time, so this must come before the tests start. */
export function installMissingPackages() {
  const missing = Object.keys(PACKAGES).filter((name) => !PACKAGES[name]());
  if (missing.length > 0) installDebianPackages(...missing);
}

/** Where a package's program or library is, after installing it if need be. */
export function requirePackage(name) {
  const found = PACKAGES[name]();
  if (found) return found;
  installDebianPackages(name);
  return PACKAGES[name]();
}

/** Installs a folder's own npm packages, which are kept out of the root so that installing the product stays quick. */
export async function installNpmPackages(folder) {
  const installed = join(folder, 'node_modules/.package-lock.json');
  if (existsSync(installed) && statSync(installed).mtimeMs >= statSync(join(folder, 'package-lock.json')).mtimeMs)
    return;
  const [code] = await once(spawn('npm', ['ci'], { cwd: folder, stdio: ['ignore', 'ignore', 'inherit'] }), 'close');
  if (code !== 0) throw new Error(`npm ci failed in ${folder}`);
}
