import { expect, test } from 'vitest';
import { serveAccount, smoke } from '../../examples/smoke.ts';
import { cloudFormation } from '../../support/aws/cloudformation.ts';
import { lambda } from '../../support/aws/lambda.ts';
import { routing } from '../../support/aws/routing.ts';
import { put } from '../../support/outbox.ts';
import { aws, deafAlarms, emptyDatabase, sandbox } from './stacks.ts';

async function deploySandbox() {
  aws.intercept(sandbox.enforceRoles);
  const sql = await emptyDatabase('sandbox');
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

test("smoke finds the sandbox by its outputs, follows the writer's events to the queue, and answers every question", async () => {
  await deploySandbox();
  const outputs = sandbox.template.outputs();
  aws.serve(cloudFormation()).setStack('outbox-relay-sandbox', outputs);
  aws.serve(lambda()).setFunction(outputs.WriterFunction, (await sandbox.start(outputs.WriterFunction)).invoke);
  const { addRule, addSubscriber, queued } = routing(aws);
  addRule(sandbox.template.one('AWS::Events::Rule'), outputs.BusArn);
  addSubscriber(sandbox.template.one('AWS::EventsV2::Subscriber'));
  aws.createBusV2(outputs.V2BusArn);
  aws.createTopic(outputs.TopicArn, { subscriptions: [] });
  const metric = (name) => `AWS/EventsV2 ${name} EventBus=${outputs.V2BusArn} Subscriber=${outputs.V2SubscriberArn}`;
  const metrics = {
    [metric('EventDeliveryAttempts')]: 'Count',
    [metric('EventsDelivered')]: 'Count',
    [metric('ApproximateBacklogAge')]: 'Milliseconds',
  };
  const timeouts = serveAccount(aws, { maxTimeout: 1800, metrics });
  (await sandbox.start('OutboxRelay')).invoke().catch(() => {});

  const { stdout, stderr, code } = await smoke(aws);
  expect({ stderr, code }).toEqual({ stderr: '', code: 0 });
  expect(stdout).toMatch(/committed +200\s+delivered +200\s+repeated +\d+\s+lost +0\s+out of order +0/);
  expect(stdout.match(/^ {2}(yes|no|error) /gm)).toEqual(Array(17).fill('  yes '));
  expect([queued(outputs.QueueUrl), queued(outputs.V2QueueUrl)]).toEqual([[], []]);
  expect(timeouts).toEqual([1800, sandbox.template.one('AWS::Lambda::Function', 'Writer').Timeout]);
});
