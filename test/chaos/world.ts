import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import pg from 'pg';
import { startStandIn } from '../support/aws/stand-in.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { releaseFolder } from '../support/releases.ts';
import { FENCE, watchFence } from './fence.ts';
import { buildMutant } from './mutations.ts';
import { createTenant } from './tenants.ts';
import { LEDGER } from './workload.ts';
import { Writers } from './writers.ts';

const PROGRAM = fileURLToPath(new URL('../../dist/bin/outbox-relay.mjs', import.meta.url));

/** Starts a database and a destination of the run's own. `defer` takes what must be undone. */
export async function createWorld(basics, defer) {
  const { table, checker, mutation, startsOnLastRelease } = basics;
  const scratch = mkdtempSync(join(tmpdir(), 'outbox-chaos-'));
  defer(() => rmSync(scratch, { recursive: true }));
  const startServer = async () => {
    // Frequent checkpoints keep recovery from a crash short.
    const server = await startPostgres({ max_wal_size: '256MB' });
    defer(server.stop);
    return server;
  };
  const postgres = await startServer();
  const admin = new pg.Pool({ connectionString: postgres.url }).on('error', () => {});
  defer(() => admin.end());
  await admin.query(`${LEDGER}; ${FENCE}; ${table.create ?? ''}`);
  const aws = await startStandIn({ latencyMs: 2, onAccepted: (entry) => checker.delivered(entry) });
  defer(aws.close);

  const interceptors = new Set();
  aws.intercept((call) => [...interceptors].map((interceptor) => interceptor(call)).find(Boolean));
  const env = { ...aws.env, DATABASE_URL: postgres.url, NODE_OPTIONS: process.env.NODE_OPTIONS };
  const current = mutation ? await buildMutant(mutation, scratch) : PROGRAM;
  const programs = {
    current,
    last: startsOnLastRelease && join(releaseFolder('0.2.0'), 'dist/bin/outbox-relay.mjs'),
  };
  async function runProgram(...args) {
    for (let attempt = 1; ; attempt++) {
      try {
        return await promisify(execFile)(process.execPath, args, { env });
      } catch (error) {
        // A migration gives way to writers that never pause, and says to run it again.
        if (attempt === 3 || !error.stderr?.includes('TABLE_BUSY')) throw error;
      }
    }
  }
  return {
    ...basics,
    startServer,
    programs,
    runProgram,
    tenants: { live: [], made: 0 },
    scratch,
    postgres,
    aws,
    interceptors,
    env,
    program: programs.last || current,
    query: async (text) => (await admin.query(text)).rows,
    command: (...args) => runProgram(current, ...args, '--table', table.name),
  };
}

/** Makes the outbox and sets the writers going: first the writers, where the table is adopted under them. */
export async function startService(world, { rate, random }, defer) {
  const { table, clock, checker } = world;
  const writers = new Writers({
    url: world.postgres.url,
    table,
    tenants: world.tenants.live,
    random,
    rate,
    clock,
    checker,
  });
  defer(() => writers.stop());
  if (table.live) {
    writers.start();
    await clock.until('the table holds pending rows', () => writers.committed > 100);
  }

  if (table.tenants) for (let count = 0; count < table.tenants; count++) await createTenant(world);
  else await migrate(world);
  writers.lockFirst = Boolean(table.alwaysLockFirst);
  if (!table.live) writers.start();
  return writers;
}

export async function migrate({ table, scratch, program, runProgram, query }) {
  const mappingFile = join(scratch, 'mapping.json');
  if (table.mapping) writeFileSync(mappingFile, JSON.stringify(table.mapping));
  const flags = [...(table.flags ?? []), ...(table.mapping ? ['--mapping', mappingFile] : [])];
  await runProgram(program, 'migrate', '--table', table.name, ...flags);
  await query(watchFence(table.rows.relation));
}
