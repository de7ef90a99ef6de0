import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdtempSync, statfsSync } from 'node:fs';
import { freemem, tmpdir } from 'node:os';
import { join } from 'node:path';
import { migrate } from '../../lib/install/migrate.ts';
import { connect, disconnect } from '../../lib/postgres/connect.ts';
import { buildIfChanged } from './build.ts';
import { installMissingPackages, installNpmPackages } from './install.ts';
import { BRIEF, createClusterTemplate, startPostgres } from './postgres-server.ts';
import { buildReleases } from './releases.ts';

/** A database that holds the default table. Copying it costs a test far less than migrating. */
async function createTemplate(serverUrl, name) {
  const admin = connect(serverUrl, { timeoutSeconds: 0 });
  await admin`create database ${admin(name)}`.finally(() => disconnect(admin));
  const pool = connect(new URL(`/${name}`, serverUrl).href, { timeoutSeconds: 0 });
  await migrate(pool, { table: 'outbox' }).finally(() => disconnect(pool));
  return name;
}

const MEMORY = '/dev/shm';
/** Twice what the run's databases take. */
const ROOM_BYTES = 10e9;

function memoryHasRoom() {
  if (!existsSync(MEMORY)) return false;
  const { bavail, bsize } = statfsSync(MEMORY);
  return Math.min(bavail * bsize, freemem()) > ROOM_BYTES;
}

/** Gives the run temporary directories of its own, because a killed worker or child leaves its folders behind. */
function useScratchFolders() {
  const parents = { TMPDIR: tmpdir(), POSTGRES_FOLDERS: memoryHasRoom() ? MEMORY : tmpdir() };
  const folders = Object.entries(parents).map(([variable, parent]) => {
    const folder = mkdtempSync(join(parent, 'outbox-tests-'));
    // Servers run as another user.
    chmodSync(folder, 0o1777);
    process.env[variable] = folder;
    return folder;
  });
  // Node would take seconds longer over the databases' files.
  return () => void execFileSync('rm', ['-rf', ...folders]);
}

/** What test files share, and would race to install or build. */
async function installShared() {
  const folders = ['lambda', '../producer/orms', '../install/orms'].map((folder) => join(import.meta.dirname, folder));
  const installing = Promise.all(folders.map(installNpmPackages));
  // Anyone else is told the command by the tests that need a package.
  if (process.getuid?.() === 0) installMissingPackages();
  buildIfChanged();
  buildReleases();
  await installing;
}

export default async function setup(project) {
  await installShared();
  const removeScratch = useScratchFolders();
  await createClusterTemplate();
  // Autovacuum would visit each of the suite's hundreds of databases every minute.
  const server = await startPostgres({ ...BRIEF, autovacuum_naptime: '1d' });
  const tearDown = () => server.crash().finally(removeScratch);
  try {
    project.provide('postgresUrl', server.url);
    project.provide('outboxTemplate', await createTemplate(server.url, 'outbox_template'));
  } catch (error) {
    await tearDown();
    throw error;
  }
  return tearDown;
}
