import { expect, onTestFinished, test, vi } from 'vitest';
import { migrate } from '../../lib/index.ts';
import { PrometheusMetrics } from '../../lib/monitoring/prometheus.ts';
import { createScene } from '../relay/scene.ts';
import { runCommand, startCommand } from '../support/command.ts';
import { fill, put } from '../support/outbox.ts';
import { startPasswordGate } from '../support/password-gate.ts';

const TO_BUS = ['run', '--to', 'eventbridge:shop', '--source', 'shop'];

const samplesOf = (text) =>
  Object.fromEntries(
    [...text.matchAll(/^outbox_relay_(\S+) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]),
  );

async function startListening(args, env) {
  const relay = startCommand([...args, '--listen', '0'], env);
  await expect.poll(() => relay.output.stderr).toContain('The relay has started');
  const [{ host, port }, started] = relay.output.stderr.split('\n', 2).map((line) => JSON.parse(line));
  const get = (path) => fetch(`http://${host}:${port}${path}`);
  const health = async () => (await get('/healthz')).status;
  return {
    ...relay,
    host,
    port,
    started,
    get,
    health,
    metrics: async () => samplesOf(await (await get('/metrics')).text()),
  };
}

test('--listen reports the backlog of all tenants, and is healthy while the destination is down', async () => {
  const { sql, url, pool, aws, onSend } = await createScene();
  await migrate(pool, { table: 'outbox_2' });
  await fill(sql, 50, `'k' || g`);
  await sql`insert into outbox_2 (event_type, payload, created_at) values ('old', '{}', now() - interval '2 min')`;
  onSend(() => ({ error: 'outage' }));
  const args = [...TO_BUS, '--table', 'outbox*', '--lease', '3s'];
  const { host, port, started, get, health, metrics, child, done } = await startListening(args, { DATABASE_URL: url });
  expect(host).toBe('127.0.0.1');
  expect(started).toMatchObject({ table: 'outbox*', source: 'shop', to: 'eventbridge:shop', share: '1/1' });
  await expect.poll(async () => (await metrics()).publish_errors_total).toBeGreaterThan(0);
  await expect.poll(metrics).toHaveProperty('pending_events');
  const down = await metrics();
  expect(down).toMatchObject({ published_total: 0, pending_events: 51, stale_events: 1, unserved_tables: 0 });
  expect(down.oldest_pending_age_seconds).toBeGreaterThan(120);
  expect([await health(), (await get('/')).status]).toEqual([200, 404]);

  const refusals = [`${port}`, ':9464', '65536', 'http://localhost:9464'].map((listen) =>
    runCommand([...TO_BUS, '--listen', listen], { DATABASE_URL: url }),
  );
  for (const { stderr } of await Promise.all(refusals))
    expect(stderr).toMatch(/^.*(EADDRINUSE|HOST:PORT).*BAD_SETTING\]\n$/);

  aws.intercept();
  await expect.poll(metrics).toMatchObject({ published_total: 51, 'lag_seconds_bucket{le="60"}': 50 });
  expect(Object.keys(await metrics())).toEqual(Object.keys(down));
  child.kill('SIGTERM');
  expect(await done).toMatchObject({ code: 0 });
});

test('/healthz fails when the loop gets no further, and not for a bus that was never reached or takes nothing', async () => {
  const { sql, aws, onSend, start, sends, logged } = await createScene();
  await put(sql, 'A', 1);
  aws.intercept(() => ({ error: 'outage' }));
  const failures = [];
  start({ listen: 0, observer: { published() {}, failed: (count) => failures.push(count) } });
  const get = () => fetch(`http://127.0.0.1:${logged[0]?.port}/healthz`);
  const health = async () => (await get()).status;
  const now = performance.now.bind(performance);
  let skippedMs = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + skippedMs);
  onTestFinished(() => clock.mockRestore());
  async function expectHealthAfterAWhile(status) {
    skippedMs += 31_000;
    await expect.poll(health).toBe(status);
  }

  await expect.poll(health).toBe(200);
  await expectHealthAfterAWhile(200);
  onSend(() => ({ error: 'outage' }));
  await expect.poll(() => sends().length).toBeGreaterThan(0);
  await expectHealthAfterAWhile(200);
  expect(failures).not.toEqual([]);
  const holder = await sql.reserve();
  await holder.unsafe('begin; lock table outbox_relay.commits');
  await expect
    .poll(() => sql`select from pg_locks where not granted and relation = 'outbox_relay.commits'::regclass`)
    .not.toHaveLength(0);
  await expectHealthAfterAWhile(503);
  // It stays so through further heartbeats.
  await expect.poll(async () => Number(/for (\d+) s/.exec(await (await get()).text())?.[1])).toBeGreaterThan(35);
  await holder`rollback`;
  holder.release();
  await expect.poll(health).toBe(200);
});

test('the command logs in by a secret or an IAM token, to the server that DATABASE_URL names', async () => {
  const { name, aws } = await createScene();
  const { port, passwords } = await startPasswordGate();
  const status = (env) =>
    runCommand(['status'], { DATABASE_URL: `postgres://nobody:old@127.0.0.1:${port}/${name}`, ...env });
  const arn = 'arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop-AbCdEf';
  aws.setSecret(arn, { username: 'postgres', password: 'p@ss/wörd' });
  expect(await status({ OUTBOX_DATABASE_SECRET: `${arn}\n`, AWS_REGION: undefined })).toMatchObject({
    code: 0,
    stderr: '',
  });
  expect(new Set(passwords.splice(0))).toEqual(new Set(['p@ss/wörd']));
  expect(await status({ OUTBOX_DATABASE_IAM_USER: 'postgres' })).toMatchObject({ code: 0, stderr: '' });
  expect(passwords[0]).toMatch(new RegExp(`^127.0.0.1:${port}/\\?Action=connect&DBUser=postgres&.*rds-db`));

  const mistakes = await Promise.all([
    status({ OUTBOX_DATABASE_SECRET: 'missing' }),
    status({ OUTBOX_DATABASE_SECRET: arn, OUTBOX_DATABASE_IAM_USER: 'postgres' }),
    status({ OUTBOX_DATABASE_IAM_USER: 'postgres', AWS_REGION: undefined }),
  ]);
  const codes = mistakes.map(({ stderr }) => /^.*\[(\w+)\]\n$/.exec(stderr)?.[1] ?? stderr);
  expect(codes).toEqual(['SECRET_UNREADABLE', 'BAD_SETTING', 'DATABASE_LOGIN']);
});

test('the histogram counts every event, and a gauge that cannot be read is left out', async () => {
  const metrics = new PrometheusMetrics(async () => ({ ParkedCount: 0 }));
  metrics.published(2, [2, 2, 0.001]);
  metrics.published(101, [40, 0.2, 0.4]);
  metrics.published(1, []);
  const samples = samplesOf(await metrics.scrape());
  expect(samples).toMatchObject({ published_total: 104, lag_seconds_count: 103, parked_events: 0 });
  expect(['0.01', '0.5', '30'].map((le) => samples[`lag_seconds_bucket{le="${le}"}`])).toEqual([1, 101, 102]);
  expect(samples).not.toHaveProperty('pending_events');
});
