import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { migrateInbox, processOnce } from '../../lib/consumer/index.ts';
import { inspectSchema } from '../../lib/install/diagnose.ts';
import { migrate } from '../../lib/install/migrate.ts';
import { runRelay } from '../../lib/run.ts';
import { defineSaga } from '../../lib/saga/index.ts';
import { openOutbox } from '../../lib/store/open.ts';
import { runInProcess } from '../cli/in-process.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { client, copiesOf } from '../support/database.ts';
import { relayPool } from '../support/outbox.ts';
import { runProgram } from '../support/postgres-tools.ts';
import { CHECKOUT, reply } from './checkout.ts';

const quiet = { info() {}, warn() {}, error() {} };

const FIXTURE = join(import.meta.dirname, 'version-1.sql');
const copyFixture = copiesOf((url) => runProgram('psql', ['-X', '-q', '-v', 'ON_ERROR_STOP=1', '-f', FIXTURE, url]));

/** The database that make-fixture.ts made with 0.1.0, and a bus. */
async function restoreFixture() {
  const { url, sql } = await copyFixture();
  const standIn = await startStandIn({ buses: ['events'] });
  onTestFinished(() => standIn.close());
  vi.stubEnv('AWS_ENDPOINT_URL', standIn.url);
  const pool = relayPool(url);
  const env = { ...standIn.env, DATABASE_URL: url };
  const events = () => standIn.accepted.map(({ body }) => JSON.parse(body));
  return {
    ...{ url, sql, pool, standIn, env },
    async command(line) {
      const { code, stderr } = await runInProcess(line.split(' '), env);
      // 2 means done, with parked events.
      expect([0, 2], stderr).toContain(code);
    },
    relay: (table, rest) =>
      runRelay({ database: pool, table, source: table, to: 'eventbridge:events', log: quiet, ...rest }),
    /** The payloads of an aggregate's events, in the order of their first acceptance. */
    sent: (aggregate) => [...new Set(events().flatMap(({ subject, data }) => (subject === aggregate ? data : [])))],
    put: (name, table = 'outbox', connection = sql) =>
      connection.unsafe(`insert into ${table} (aggregate_id, event_type, payload)
        values ('${name.replace(/\d+$/, '')}', 'test', '"${name}"')`),
    makeDue: (table) => sql.unsafe(`update ${table} set relay_deliver_at = now() where payload::text = '"pending9"'`),
  };
}

test.each([
  ['outbox', 'outbox', ['pending1', 'pending2', 'pending3']],
  ['adopted', 'adopted', ['pending1', 'pending2', 'pending3']],
  ['captured', 'outbox_relay.captured_1', ['pending1', 'pending2']],
])('the %s table is upgraded with every row as it was, and goes on in order', async (table, storedIn, pending) => {
  const { sql, pool, command, put, makeDue, sent } = await restoreFixture();
  const columns = (await sql.unsafe(`select * from ${storedIn}`)).columns.map(({ name }) => name);
  const rows = () => sql.unsafe(`select ${columns} from ${storedIn} order by id`);
  const before = await rows();
  expect(before.filter((row) => row.relay_parked_at || row.relay_discarded_at)).toHaveLength(2);

  await command(`migrate --table ${table}`);
  expect(await rows()).toEqual(before);
  // No dump holds a replication slot.
  if (table === 'captured') await command('recover --table captured');
  else expect(await inspectSchema(await openOutbox(pool, table))).toEqual([]);

  const drain = `run --table ${table} --source ${table} --to eventbridge:events --drain`;
  await put('pending4', table);
  await command(drain);
  expect(['sent', 'history', 'parked', 'discarded'].flatMap(sent)).toEqual([]);
  await makeDue(storedIn);
  await command(`retry --table ${table} --all --yes`);
  await command(drain);
  expect(sent('pending')).toEqual([...pending, 'pending4', 'pending9']);
  expect(['sent', 'history', 'parked', 'discarded'].flatMap(sent)).toEqual(['parked1', 'parked2']);
});

test('only a table that the relay created gets a fillfactor', async () => {
  const { sql, pool } = await restoreFixture();
  for (const table of ['outbox', 'adopted']) await migrate(pool, { table });
  expect(await sql`select relname from pg_class where 'fillfactor=45' = any(reloptions)`).toEqual([
    { relname: 'outbox' },
  ]);
});

test('a copy that has lost the rows of the registry is upgraded too', async () => {
  const { sql, pool, put, relay, sent } = await restoreFixture();
  await sql`truncate outbox_relay.outboxes, outbox_relay.migrations cascade`;
  expect(await migrate(pool, { table: 'outbox' })).toEqual({ outcome: 'adopted' });
  expect(await inspectSchema(await openOutbox(pool, 'outbox'))).toEqual([]);
  await put('pending4');
  await relay('outbox', { drain: true });
  expect(sent('pending')).toEqual(['pending1', 'pending2', 'pending3', 'pending4']);
});

test('the inbox still knows a repeat, and the saga in progress completes', async () => {
  const { sql, pool } = await restoreFixture();
  await migrate(pool, { table: 'outbox' });
  expect(await migrateInbox(sql)).toEqual({ outcome: 'updated' });
  const { handlers } = defineSaga(CHECKOUT);
  const applied = [];
  for (const event of ['payment', 'shipment'].map(reply)) {
    await processOnce(sql, { consumer: 'orders', event }, (tx) => {
      applied.push(event.type);
      return handlers[event.type](event, tx);
    });
  }
  expect(applied).toEqual(['shipment.done']);
  expect(await sql`select status, data from inbox_sagas`).toEqual([{ status: 'completed', data: { cents: 100 } }]);
});

test('cleanup writes the archive that 0.1.0 wrote of the same rows', async () => {
  const { sql, standIn, command } = await restoreFixture();
  await command('migrate');
  // The fixture's clock may be ahead of this one.
  const [{ ahead }] = await sql`select max(published_at) > now() - interval '1 s' as ahead from outbox`;
  if (ahead) await sql`update outbox set published_at = now() - interval '1 min' where published_at is not null`;
  await command(`cleanup --retention 1s --archive-bucket ${standIn.createBucket('archive')}`);

  const timeless = (key, text) => [key.replace(/day=[\d-]+\/\w+/, ''), text.replace(/\d{4}-[\d-]+T[\d:.]+/g, '')];
  const old = JSON.parse(readFileSync(join(import.meta.dirname, 'version-1-archive.json'), 'utf8'));
  // Every column is archived, and four have been added since.
  const added = String.raw`,\"relay_xid\":null,\"relay_queue_position\":null,\"relay_insert_order\":null,\"relay_commit_position\":null`;
  const parse = ([key, text]) => [key, text.trim().split('\n').sort().map(JSON.parse)];
  expect(
    [...standIn.objects].map(([key, { body }]) =>
      parse(timeless(key, gunzipSync(body).toString().replaceAll(added, ''))),
    ),
  ).toEqual(Object.entries(old).map(([key, text]) => parse(timeless(key, text))));
});

test('an upgrade that cannot get the table lets writers through, and goes on once it can', async () => {
  const { url, sql, pool, put } = await restoreFixture();
  const reader = client(url, { max: 1 });
  await reader.unsafe('begin; lock table outbox in access share mode').simple();
  const steps = [];
  const upgrade = migrate(pool, { table: 'outbox', onProgress: (message) => steps.push(message) });
  const writer = client(url, { max: 1, connection: { lock_timeout: 300 } });
  // A busy machine can be late to end one attempt. Three in a row must each let the writer through.
  const startOver = (error) => (error.code === '55P03' ? steps.splice(0) : Promise.reject(error));
  for (let n = 0; steps.filter((step) => step.startsWith('Step')).length < 3; n++)
    await Promise.race([put(`w${n}`, 'outbox', writer).catch(startOver), upgrade]);
  await reader`commit`;
  expect(await upgrade).toEqual({ outcome: 'updated' });
  expect(await sql`select version from outbox_relay.outboxes where number = 1`).toEqual([{ version: 3 }]);
});
