import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { afterAll, afterEach, beforeAll, beforeEach, expect, inject, test, vi } from 'vitest';
import { readConfig } from '../../lib/cdk/config/read.ts';
import { ConfigStack } from '../../lib/cdk/config/stack.ts';
import { SandboxStack } from '../../lib/cdk/sandbox.ts';
import { toEnvironment } from '../../lib/lambda/settings.ts';
import { queueBehind, smoke } from '../examples/smoke.ts';
import { cloudFormation } from '../support/aws/cloudformation.ts';
import { lambda } from '../support/aws/lambda.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { client } from '../support/database.ts';
import { deployment } from '../support/lambda/deployment.ts';
import { fill, put } from '../support/outbox.ts';

const server = new URL(inject('postgresUrl'));
const folder = mkdtempSync(join(tmpdir(), 'outbox-deployed-'));
let aws;
let sandbox;
let services;

/** One entry of the config file. Its database has the outbox's name. */
function outbox(name, { database, ...settings } = {}) {
  const secretArn = aws.setSecret(name, { username: 'postgres', password: 'secret' });
  const place = { host: server.hostname, port: Number(server.port), securityGroupId: 'sg-0123456789abcdef0' };
  return {
    name,
    vpc: { id: 'vpc-0123456789abcdef0', subnetIds: ['subnet-0123456789abcdef0'] },
    database: { ...place, name, secretArn, ...database },
    source: name,
    to: 'eventbridge:orders',
    drainEvery: '1m',
    ...settings,
  };
}

async function createDatabase(name) {
  const admin = client(server.href);
  await admin`drop database if exists ${admin(name)} with (force)`;
  await admin`create database ${admin(name)}`;
  return client(new URL(name, server).href);
}

beforeAll(async () => {
  aws = await startStandIn({ buses: ['orders', 'invoices'] });
  const outboxes = [
    outbox('plain'),
    outbox('captured', { capture: 'log', to: `eventbridgev2:${aws.createBusV2('orders')}` }),
    outbox('adopted', {
      database: {
        secretArn: aws.setSecret('adopted-relay', { username: 'adopted_relay', password: 'secret' }),
        migrationSecretArn: aws.setSecret('adopted-owner', { username: 'adopted_owner', password: 'secret' }),
      },
      table: 'messages',
      mapping: { id: 'id', type: { value: 'parcel.sent' }, payload: 'body', published: { column: 'sent_at' } },
      to: `sqs:${aws.createQueue('parcels.fifo', { maxBytes: 2048 })}`,
      format: 'raw',
      retention: '1d',
      archiveBucket: aws.createBucket('archive'),
    }),
  ];
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ outboxes }));
  const app = new App({ outdir: folder });
  const stacks = [new SandboxStack(app, 'sandbox'), new ConfigStack(app, readConfig(join(folder, 'config.json')))];
  // templates.test.ts runs the validator.
  vi.stubEnv('CDK_VALIDATION', 'false');
  const assembly = app.synth();
  const attributes = {
    'AWS::RDS::DBInstance': () => ({ 'Endpoint.Address': server.hostname, 'Endpoint.Port': server.port }),
  };
  [sandbox, services] = stacks.map(({ artifactId }) => {
    const { template } = assembly.getStackArtifact(artifactId);
    return deployment({ directory: folder, template, aws, attributes });
  });
});

beforeEach(() => aws.intercept(services.enforceRoles));

afterEach(async () => {
  aws.accepted.length = 0;
  await Promise.all([sandbox.stop(), services.stop()]);
  expect([...sandbox.denied.splice(0), ...services.denied.splice(0)], 'calls that the role does not allow').toEqual([]);
});

afterAll(async () => {
  await aws.close();
  rmSync(folder, { recursive: true });
});

/** The alarms of the outbox `id` whose metric, namespace and dimension none of the functions has emitted. */
function deafAlarms({ template, instances }, id) {
  const emitted = instances
    .flatMap((instance) => instance.metricRecords())
    .flatMap((record) => {
      const [{ Namespace, Dimensions, Metrics }] = record._aws.CloudWatchMetrics;
      const dimensions = Dimensions[0].map((Name) => ({ Name, Value: record[Name] }));
      return Metrics.map(({ Name }) => JSON.stringify([Namespace, Name, dimensions]));
    });
  const cleanup = [{ Name: 'FunctionName', Value: template.one('AWS::Lambda::Function', `${id}Cleanup`).id }];
  emitted.push(JSON.stringify(['AWS/Lambda', 'AsyncEventsDropped', cleanup]));
  const alarms = template.all('AWS::CloudWatch::Alarm', id);
  expect(alarms.length).toBeGreaterThanOrEqual(6);
  return alarms.filter(
    ({ Namespace, MetricName, Dimensions }) => !emitted.includes(JSON.stringify([Namespace, MetricName, Dimensions])),
  );
}

const drain = async (id) => (await services.start(`${id}Relay`)).invoke();
const bindingIn = async (sql) => (await sql`select source, destination from outbox_relay.outboxes`)[0];

async function deploySandbox() {
  aws.intercept(sandbox.enforceRoles);
  const sql = await createDatabase('sandbox');
  const settings = sandbox.template.one('AWS::Lambda::Function', 'OutboxRelay').Environment.Variables;
  aws.setSecret(settings.OUTBOX_DATABASE_SECRET, { username: 'postgres', password: 'secret', engine: 'postgres' });
  aws.createBus(settings.OUTBOX_TO.replace('eventbridge:', ''));
  const { State, handler } = await sandbox.request('Outbox', 'Create');
  // The alarm on silence has a reading before it exists.
  expect([State, handler.metric('PendingCount')]).toEqual(['Relaying', [0]]);
  return sql;
}

test('the sandbox migrates, relays, hands over with no gap, reports and cleans up', async () => {
  const sql = await deploySandbox();
  const tick = JSON.parse(sandbox.template.one('AWS::Scheduler::Schedule', 'OutboxSchedulesWorker').Target.Input);
  // The same function, under a longer name by which the stand-in can tell the two apart.
  const successor = sandbox.template.one('AWS::Lambda::Function', 'OutboxRelay').id;
  const [first, second] = await Promise.all([sandbox.start('OutboxRelay'), sandbox.start(successor)]);
  let written = 0;
  const roundTrip = async () => {
    await put(sql, 'A', ++written);
    await expect.poll(() => aws.accepted.length).toBe(written);
  };
  let ended;
  first.invoke(tick).then((summary) => {
    ended = summary.ended;
  });
  await roundTrip();

  // Until the second can work, the first carries on, through a heartbeat that would have told it to stop.
  let refusals = 0;
  aws.intercept((call) => {
    if (call.accessKeyId !== successor || call.service !== 'eventbridge') return sandbox.enforceRoles(call);
    refusals += 1;
    return { error: 'outage' };
  });
  second.invoke(tick).catch(() => {});
  while (refusals === 0) await roundTrip();
  const [{ since }] = await sql`select now() as since`;
  while ((await sql`select from outbox_relay.heartbeats where seen_at > ${since}`).count === 0) await roundTrip();
  await roundTrip();
  expect(ended).toBeUndefined();

  aws.intercept(sandbox.enforceRoles);
  while (!ended) await roundTrip();
  await roundTrip();
  expect(ended).toBe('succeeded');

  const names = aws.accepted.map(({ body }) => JSON.parse(body).data.name);
  expect(names).toEqual(Array.from({ length: written }, (_, index) => `A${index + 1}`));
  expect(Math.max(...first.metric('Published'))).toBeGreaterThan(0);

  await expect.poll(async () => (await sql`select from outbox where published_at is null`).count).toBe(0);
  await sql`update outbox set published_at = published_at - interval '8 days' where payload->>'name' in ('A1', 'A2')`;
  const cleanup = await sandbox.start('OutboxCleanup');
  // With no time to work it fails, which is what makes Lambda run it again.
  await expect(cleanup.invoke({}, { timeoutMs: 60_000 })).rejects.toMatchObject({ code: 'CLEANUP_BEHIND' });
  await cleanup.invoke();
  expect([cleanup.metric('Deleted'), (await sql`select from outbox`).count]).toEqual([[0, 2], written - 2]);
  expect(deafAlarms(sandbox, 'Outbox')).toEqual([]);
});

test("smoke finds the sandbox by its outputs, and follows the writer's events to the queue", async () => {
  await deploySandbox();
  const outputs = sandbox.template.outputs();
  aws.serve(cloudFormation()).setStack('outbox-relay-sandbox', outputs);
  aws.serve(lambda()).setFunction(outputs.WriterFunction, (await sandbox.start(outputs.WriterFunction)).invoke);
  const deleted = queueBehind(aws);
  (await sandbox.start('OutboxRelay')).invoke().catch(() => {});

  const { stdout, stderr, code } = await smoke(aws);
  expect({ stderr, code }).toEqual({ stderr: '', code: 0 });
  expect(stdout).toMatch(/committed +200\s+delivered +200\s+repeated +\d+\s+lost +0\s+out of order +0/);
  expect(new Set(deleted.map(({ Id }) => Id)).size).toBe(200);
});

test('an adopted table starts paused, and a role with the least privileges relays and archives it', async () => {
  const sql = await createDatabase('adopted');
  await sql.unsafe(`create role adopted_owner login; create role adopted_relay login;
    alter database adopted owner to adopted_owner;
    create table messages (id serial primary key, body jsonb not null, sent_at timestamptz);
    alter table messages owner to adopted_owner;
    insert into messages (body, sent_at) values ('{"old": 1}', now() - interval '2 days'), ('{"n": 1.10}', null),
      (jsonb_build_object('large', repeat('x', 5000)), null)`);
  const payloads = aws.createBucket(services.template.one('AWS::S3::Bucket', 'adopted').id.toLowerCase());

  const { State } = await services.request('adopted', 'Create');
  expect(State).toMatch(/^Paused: another relay.* outbox-relay resume --stack outbox-relay --outbox adopted$/);
  await drain('adopted');
  expect(aws.accepted).toEqual([]);

  const [look, change] = await Promise.all([services.start('adoptedAdminLook'), services.start('adoptedAdminChange')]);
  expect(await look.invoke({ operation: 'status' })).toMatchObject({ result: { pending: 2 } });
  expect(await look.invoke({ operation: 'doctor' })).toHaveProperty('result');
  expect(await look.invoke({ operation: 'resume' })).toMatchObject({ error: { code: 'ADMIN_DENIED' } });
  expect(await change.invoke({ operation: 'resume' })).toHaveProperty('result');
  expect(await drain('adopted')).toMatchObject({ published: 2 });
  expect(aws.accepted.map(({ body }) => body)).toContain('{"n": 1.10}');

  expect(await (await services.start('adoptedCleanup')).invoke()).toEqual({ deleted: 1 });
  expect([...aws.objects.keys()].map((url) => new URL(url).host)).toEqual([payloads, 'archive']);
});

test("an update moves the stack's own binding, a rollback moves it back, and deleting keeps every row", async () => {
  const sql = await createDatabase('plain');
  const created = await services.request('plain', 'Create');
  await put(sql, 'A', 1);
  await drain('plain');
  const original = await bindingIn(sql);

  const change = toEnvironment({ to: 'eventbridge:invoices' });
  // The real update would also grant the new bus.
  aws.intercept();
  const updated = await services.request('plain', 'Update', { previous: created, change });
  expect(updated.PhysicalResourceId).toBe(created.PhysicalResourceId);
  expect(await bindingIn(sql)).toEqual({ source: 'plain', destination: 'eventbridge:invoices' });
  await services.request('plain', 'Update', { previous: updated });
  expect(await bindingIn(sql)).toEqual(original);

  const staging = await services.request('plain', 'Create', { change: toEnvironment({ source: 'staging' }) });
  expect([staging.State, await bindingIn(sql)]).toEqual([expect.stringMatching(/^Paused: .*bound to/), original]);

  await put(sql, 'A', 2);
  await services.request('plain', 'Delete', { previous: created });
  expect((await sql`select from outbox`).count).toBe(2);
});

test('an update to a missing bus fails and moves nothing, and neither rollback nor deletion can fail on bad settings', async () => {
  const sql = await createDatabase('plain');
  const created = await services.request('plain', 'Create');
  await drain('plain');
  const original = await bindingIn(sql);
  aws.intercept();

  const typo = toEnvironment({ to: 'eventbridge:ordres' });
  const update = services.request('plain', 'Update', { previous: created, change: typo });
  await expect(update).rejects.toMatchObject({ code: 'DESTINATION_MISSING' });
  const failed = (change) => ({ ...created, ResourceProperties: { ...created.ResourceProperties, ...change } });
  aws.deleteBus('orders');
  await services.request('plain', 'Update', { previous: failed(typo) }).finally(() => aws.createBus('orders'));

  // A token hides its value from synthesis.
  const invalid = toEnvironment({ source: 'aws.shop' });
  await services.request('plain', 'Update', { previous: failed(invalid) });
  await services.request('plain', 'Delete', { previous: created, change: invalid });
  expect(await bindingIn(sql)).toEqual(original);
});

test('a migration waits for a permission that is not yet in force, and for a busy table', async () => {
  const sql = await createDatabase('plain');
  await sql`create table outbox (id serial primary key, event_type text, payload jsonb, sent_at timestamptz)`;
  const writer = await sql.reserve();
  await writer.unsafe(`begin; insert into outbox (event_type, payload) values ('late', '{}')`);
  aws.intercept(() => ({ error: 'deny' }));

  const cures = [() => aws.intercept(services.enforceRoles), () => writer`commit`.then(writer.release)];
  const { calls, handler } = await services.request('plain', 'Create', { beforeRetry: () => cures.shift()() });
  expect(calls).toBe(3);
  expect(handler.logs()).toContainEqual(expect.objectContaining({ reason: expect.stringMatching(/is in the way/) }));
  expect(await drain('plain')).toMatchObject({ published: 1 });
});

test('a migration that runs out of time is carried on by the next invocation', async () => {
  const sql = await createDatabase('plain');
  await sql`create table outbox (id serial primary key, aggregate_id text, event_type text, payload jsonb, sent_at timestamptz)`;
  await fill(sql, 30, `'k' || g % 3`);
  const { calls, State } = await services.request('plain', 'Create', { timeoutsMs: [30_000] });
  expect([calls, State]).toEqual([2, 'Relaying']);
  expect(await drain('plain')).toMatchObject({ published: 30 });
});

test('a deployment that could never work fails with the reason, and changes nothing', async () => {
  const sql = await createDatabase('plain');
  const create = (settings) => services.request('plain', 'Create', { change: toEnvironment(settings) });
  await expect(create({ migrate: false })).rejects.toThrow(/no table "outbox".*outbox-relay migrate/);

  const { message } = await create({ mapping: JSON.stringify({ ['x'.repeat(5000)]: 'id' }) }).catch((error) => error);
  expect(Buffer.byteLength(message)).toBe(2000);

  aws.deleteBus('orders');
  await expect(create({})).rejects.toMatchObject({ code: 'DESTINATION_MISSING' });
  aws.createBus('orders');

  aws.intercept(({ service }) => (service === 'secretsmanager' ? new Promise(() => {}) : undefined));
  await expect(create({})).rejects.toThrow(/cannot be read.*NAT gateway or a secretsmanager endpoint/);
  expect((await sql`select from pg_tables where schemaname in ('public', 'outbox_relay')`).count).toBe(0);
});

test('log capture reports on its slot, keeps it through a rename, and drops it with the stack', async () => {
  const sql = await createDatabase('captured');
  await sql`create table outbox (id uuid primary key, aggregatetype text, aggregateid text, type text, payload jsonb)`;
  const slots = async () => (await sql`select from pg_replication_slots where database = 'captured'`).count;
  const created = await services.request('captured', 'Create');
  await sql`insert into outbox values (gen_random_uuid(), 'order', '1', 'placed', '{}')`;
  await (await services.start('capturedAdminChange')).invoke({ operation: 'resume' });
  expect(await drain('captured')).toMatchObject({ published: 1 });
  expect(deafAlarms(services, 'captured')).toEqual([]);

  const polling = { previous: created, change: { OUTBOX_CAPTURE: undefined } };
  await expect(services.request('captured', 'Update', polling)).rejects.toThrow(/is read from the log/);

  const renamed = await services.request('captured', 'Create', { as: 'Renamed' });
  await services.request('captured', 'Delete', { previous: created });
  expect(await slots()).toBe(1);

  const unreachable = toEnvironment({ databaseName: 'absent' });
  const { handler } = await services.request('captured', 'Delete', {
    previous: renamed,
    as: 'Renamed',
    change: unreachable,
  });
  expect(handler.logs()).toMatchObject([{ level: 'ERROR', reason: expect.stringMatching(/slot .* was not dropped/) }]);
  await services.request('captured', 'Delete', { previous: renamed, as: 'Renamed' });
  expect([await slots(), (await sql`select from outbox`).count]).toEqual([0, 1]);
});
