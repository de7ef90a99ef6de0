import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { migrate } from '../../lib/install/migrate.ts';
import { connect, disconnect } from '../../lib/postgres/connect.ts';
import { installNpmPackages, installPgbouncer } from './install.ts';
import { startPostgres } from './postgres-server.ts';

/** A database that holds the default table. Copying it costs a test far less than migrating. */
async function createTemplate(serverUrl, name) {
  const admin = connect(serverUrl, { timeoutSeconds: 0 });
  await admin`create database ${admin(name)}`.finally(() => disconnect(admin));
  const pool = connect(new URL(`/${name}`, serverUrl).href, { timeoutSeconds: 0 });
  await migrate(pool, { table: 'outbox' }).finally(() => disconnect(pool));
  return name;
}

export default async function setup(project) {
  // Here, because test files that share these would race to install them.
  for (const folder of ['lambda', '../producer/orms']) installNpmPackages(join(import.meta.dirname, folder));
  // Anyone else is told the command by the few tests that need it.
  if (process.getuid?.() === 0) installPgbouncer();
  // Autovacuum would visit each of the suite's hundreds of databases every minute.
  const server = await startPostgres({ autovacuum_naptime: '1d', full_page_writes: 'off' });
  try {
    project.provide('postgresUrl', server.url);
    project.provide('outboxTemplate', await createTemplate(server.url, 'outbox_template'));
  } catch (error) {
    await server.stop();
    throw error;
  }
  // Workers are killed, so the CDK never removes the folders that it makes for itself.
  const assemblies = mkdtempSync(join(tmpdir(), 'outbox-assemblies-'));
  project.provide('assemblies', assemblies);
  return () => server.stop().finally(() => rmSync(assemblies, { recursive: true }));
}
