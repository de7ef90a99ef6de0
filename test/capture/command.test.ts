import { expect, test } from 'vitest';
import { runInProcess } from '../cli/in-process.ts';
import { runCommand, startCommand } from '../support/command.ts';
import {
  createBus,
  createCaptured,
  createService,
  DEBEZIUM,
  fill,
  loseSlot,
  numbers,
  ownCluster,
  put,
} from './support.ts';

const server = ownCluster();

test("every subcommand takes the service's table, and a killed relay captures nothing twice", async () => {
  const service = await createService(server, DEBEZIUM);
  const { sql } = service;
  const env = { DATABASE_URL: service.url };
  const relay = ['run', '--to', 'stdout', '--source', 'shop'];
  async function succeed(...args) {
    const { code, stdout, stderr } = await (args[0] === 'run' ? runCommand : runInProcess)(args, env);
    expect(code, stderr).toBe(0);
    return stdout;
  }
  await succeed('migrate', '--capture', 'log');

  await fill(sql, 2300);
  // Holds the second batch of the one transaction, so that the kill falls inside it.
  await sql.unsafe(`create function hold() returns trigger language plpgsql as $$ begin
      perform pg_advisory_xact_lock(1); return new; end $$;
    create trigger hold before insert on outbox_relay.captured_1 for each row when (new.event_type = '2001') execute function hold()`);
  await sql.begin(async (tx) => {
    await tx`select pg_advisory_xact_lock(1)`;
    const killed = startCommand([...relay, '--lease', '1s'], env);
    await expect
      .poll(
        async () =>
          (await sql`select from pg_locks where locktype = 'advisory' and objid = 1 and objsubid = 1 and not granted`)
            .count,
      )
      .toBeGreaterThan(0);
    killed.child.kill('SIGKILL');
    await killed.done;
    // The server has the whole batch, and would store it.
    await sql`select pg_terminate_backend(pid, 60000) from pg_locks where locktype = 'advisory' and objid = 1 and not granted`;
  });
  expect((await service.state()).position.ordinal).toBeGreaterThan(0);
  await succeed(...relay, '--drain');
  expect((await service.rows()).map((row) => row.event_type)).toEqual(numbers(2300));
  expect(JSON.parse(await succeed('status', '--json'))).toMatchObject({ pending: 0, capture: { trouble: null } });

  expect(await succeed('show', (await service.rows())[0].id)).toContain('published');
  await loseSlot(service);
  await put(sql, 'A', 1);
  expect(await runCommand([...relay, '--drain'], env)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('recover'),
  });
  expect(await succeed('recover')).toContain('recovered from public.outbox: 1.');
  expect(JSON.parse(await succeed(...relay, '--drain'))).toMatchObject({ type: 'A1' });

  // As for a Blue/Green move, which allows no slot and no publication.
  await put(sql, 'B', 1);
  await succeed('uninstall', '--slot-only');
  expect([(await service.slots()).count, (await sql`select from pg_publication`).count]).toEqual([0, 0]);
  await put(sql, 'B', 2);
  await succeed('migrate');
  expect((await succeed(...relay, '--drain')).match(/"type":"\w+"/g)).toEqual(['"type":"B1"', '"type":"B2"']);

  await succeed('cleanup', '--retention', '0s');
  expect((await sql`select from outbox`).count).toBe(0);
  await put(sql, 'A', 2);
  expect((await runInProcess(['uninstall'], env)).stderr).toContain(
    'run --drain --table public.outbox --source shop --to stdout',
  );
  const last = await runCommand([...relay, '--drain'], env);
  expect(last).toMatchObject({ code: 0, stdout: expect.stringContaining('"A2"') });
  expect(last.stderr).not.toContain('ERROR');
  await succeed('uninstall');
  expect((await service.slots()).count).toBe(0);
  expect(await succeed('migrate', '--capture', 'log', '--print')).toContain('create publication');
});

test("erase waits for the WAL, and takes the relay's copy and, when told to, the service's rows", async () => {
  const { sql, url, rows } = await createCaptured(server);
  const bus = await createBus(url);
  const erase = (...words) => runInProcess(['erase', '--aggregate', 'A', '--yes', ...words], { DATABASE_URL: url });
  const left = async () => [(await rows()).length, (await sql`select from outbox`).length];
  for (const aggregate of 'AB') await put(sql, aggregate, 1);
  expect(await erase('--include-kept')).toMatchObject({ code: 1, stderr: expect.stringContaining('NOT_SETTLED') });
  await bus.drain();
  expect([(await erase()).code, await left()]).toEqual([2, [1, 2]]);
  expect([(await erase('--include-kept')).code, await left()]).toEqual([0, [1, 1]]);

  // With a marker, cleanup would delete the service's rows too.
  const marked = await createCaptured(server, DEBEZIUM.replace('jsonb)', 'jsonb, published_at timestamptz)'));
  await put(marked.sql, 'A', 1);
  (await createBus(marked.url)).start({ to: () => {} });
  await expect.poll(async () => (await marked.rows())[0]?.published_at).toBeTruthy();
  const erased = await runInProcess(['erase', '--aggregate', 'A', '--yes'], { DATABASE_URL: marked.url });
  expect([erased.code, await marked.rows(), await marked.sql`select from outbox`]).toEqual([0, [], []]);

  // Under any retention, cleanup keeps a row whose status is the service's own.
  const drafts = await createCaptured(server, DEBEZIUM.replace('jsonb)', "jsonb, status text default 'PENDING')"), {
    mapping: {
      id: 'id',
      type: 'type',
      aggregateId: 'aggregateid',
      payload: 'payload',
      published: { column: 'status', pending: ['PENDING'], value: 'SENT' },
    },
  });
  await drafts.sql`insert into outbox (id, aggregatetype, aggregateid, type, status) values (gen_random_uuid(), 'order', 'A', 'x', 'DRAFT')`;
  await drafts.sql`update outbox_relay.outboxes set retention = '7d'`;
  const kept = await runInProcess(['erase', '--aggregate', 'A', '--yes'], { DATABASE_URL: drafts.url });
  expect([kept.code, (await drafts.sql`select from outbox`).length]).toEqual([2, 1]);
});
