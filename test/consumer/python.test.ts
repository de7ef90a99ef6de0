import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { processOnce } from '../../lib/consumer/index.ts';
import { runRelay } from '../../lib/run.ts';
import { enqueued, lambdaInput } from '../../lib/testing/index.ts';
import { ALL_KINDS, standIn } from '../destinations/fixtures.ts';
import { routing } from '../support/aws/routing.ts';
import { ACCOUNT, REGION } from '../support/aws/service.ts';
import { runCommand } from '../support/command.ts';
import { PYTHON, requirePackage } from '../support/install.ts';
import { createService, eventNamed } from './fixtures.ts';
import { json, MESSAGE_ROUTES, record } from './routes.ts';

beforeAll(() => {
  for (const name of ['psycopg', 'psycopg2', 'boto3', 'django']) requirePackage(`python3-${name}`);
});

function python(program, env, input = '') {
  const running = promisify(execFile)(PYTHON, ['-Bc', program], { cwd: 'examples/python', env });
  running.child.stdin.end(input);
  return running;
}

const INVOKE_EACH = `
import consumer, json, sys
for line in sys.stdin:
    try:
        print(json.dumps([each["itemIdentifier"] for each in (consumer.handler(json.loads(line), None) or {}).get("batchItemFailures", [])]))
    except Exception as error:
        print(json.dumps(str(error)))`;

/** Invokes the example with each input. Each result is the failed messages' ids, or the error's text. */
async function ledger() {
  const { sql, url } = await createService();
  await sql`drop table if exists totals; create table totals as select 0::bigint as cents`.simple();
  async function invoke(inputs, env) {
    const { stdout, stderr } = await python(INVOKE_EACH, { DATABASE_URL: url, ...env }, inputs.join('\n'));
    const [{ cents }] = await sql`select cents::text from totals`;
    return { results: JSON.parse(`[${stdout.trim().split('\n')}]`), stderr, total: BigInt(cents) };
  }
  return { sql, url, invoke };
}
const paid = (name, cents, rest) => eventNamed(name, { data: { cents }, ...rest });

const fromQueue = ({ body, attributes }) => json({ Records: [record(body, attributes)] });
const fromTopic =
  (route) =>
  ({ body, attributes }) =>
    MESSAGE_ROUTES[route](body, attributes);
const FORMATS = ['cloudevents', 'raw', 'cloudevents-batch'];
/** A destination, its formats, and the function's input for each message that arrives. */
const ROUTES = [
  ['classic bus', ['cloudevents', 'raw'], fromQueue],
  ['classic bus', ['cloudevents', 'raw'], ({ body }) => body],
  ['V2 bus', FORMATS, fromQueue],
  ['V2 bus', FORMATS, ({ body }) => `[${body}]`],
  ['FIFO queue', FORMATS, fromQueue],
  ['standard topic', FORMATS, (sent) => `{"Records":[${fromTopic('an SQS record from a topic')(sent)}]}`],
  ['standard topic', FORMATS, fromTopic("Lambda's input from SNS")],
  ['webhook', ['cloudevents', 'cloudevents-batch'], ({ body }) => body],
];

/** Every kind of destination, with a rule or a subscriber behind each bus. */
function destinationsOn(aws) {
  const addresses = Object.fromEntries(Object.entries(ALL_KINDS).map(([kind, { create }]) => [kind, create(aws)]));
  const arnOf = (kind) => addresses[kind].replace(/^\w+:/, '');
  const { addRule, addSubscriber, queued } = routing(aws);
  const queue = aws.createQueue('ledger.fifo');
  const TargetArn = `arn:aws:sqs:${REGION}:${ACCOUNT}:ledger.fifo`;
  addRule({ EventPattern: {}, Targets: [{ Arn: TargetArn }] }, arnOf('classic bus'));
  const subscriber = addSubscriber({
    EventBusArn: arnOf('V2 bus'),
    FilterConfiguration: { Filters: [] },
    InvokeConfiguration: { TargetArn, SqsParameters: { MessageGroupId: 'g', MessageDeduplicationId: 'd' } },
  });
  let routed = 0;
  /** What has reached the end of the route since the last call. */
  async function arrived(kind) {
    await subscriber.idle;
    const accepted = aws.accepted.splice(0);
    const [from, all] = [routed, queued(queue)];
    routed = all.length;
    return kind.endsWith('bus') ? all.slice(from) : accepted;
  }
  return { addresses, arrived };
}

test('the example applies what the relay sends by every route and in every format, and skips a replay', async () => {
  const [{ sql, url, invoke }, aws] = await Promise.all([ledger(), standIn()]);
  const { addresses, arrived } = destinationsOn(aws);
  const payloadBucket = aws.createBucket('payloads');
  const log = { info() {}, warn() {}, error() {} };
  const inputs = [];
  async function relay(kind, format, inputOf) {
    const to = addresses[kind];
    await runRelay({ database: url, source: 'shop', to, format, payloadBucket, drain: true, rebind: true, log });
    inputs.push(...(await arrived(kind)).map(inputOf));
  }

  let expected = 0n;
  for (const [kind, formats, inputOf] of ROUTES) {
    for (const format of formats) {
      await sql`insert into outbox (event_type, aggregate_id, headers, payload)
        select 'paid', ${`it's "é":\n😀`}, '{"dataschema": "urn:paid:2"}', jsonb_build_object('cents', cents, 'note', note)
        from (values (9007199254740993, ${'\\u0000 \uffff 😀'}), (10, ''), (100, repeat('x', 1100000))) rows(cents, note)`;
      expected += 9007199254740993n + 110n;
      await relay(kind, format, inputOf);
    }
  }
  const env = { ...aws.env, OUTBOX_PAYLOAD_BUCKET: payloadBucket };
  const appliedAll = () => ({ results: inputs.map(() => []), total: expected });
  expect(await invoke(inputs, env)).toMatchObject(appliedAll());

  inputs.length = 0;
  await sql`delete from outbox where payload ->> 'cents' = '100'`;
  expect(await runCommand(['replay', '--since', '1h', '--yes'], { DATABASE_URL: url })).toMatchObject({ code: 0 });
  await relay('classic bus', 'raw', fromQueue);
  expect(inputs).toHaveLength(2 * ROUTES.flatMap(([, formats]) => formats).length);
  const elsewhere = paid('A1', 1, { data: undefined, dataref: `s3://${payloadBucket}-other/key` });
  const { results, total } = appliedAll();
  results.push(expect.stringContaining('not in the bucket'), expect.stringContaining('BAD_EVENT'));
  expect(await invoke([...inputs, json(elsewhere), '{}'], env)).toMatchObject({ results, total });
});

test('it shares an inbox with processOnce, and a failure holds back only its own FIFO group', async () => {
  const { sql, invoke } = await ledger();
  const inNode = (event) => processOnce(sql, { consumer: 'ledger', event }, () => {});
  const events = [
    paid('A1', 1),
    paid('A2', 2n ** 53n + 1n),
    paid('A2', 300, { type: 'other' }),
    paid('A3', 4000),
    paid('B1', 'not a number'),
    paid('C1', 20, { id: 'é'.repeat(300) }),
  ];
  await inNode(events[0]);
  const Records = events.flatMap((event) => lambdaInput(event, 'sqs-fifo').Records);
  const { results, stderr, total } = await invoke([json({ Records })]);
  expect([results, total]).toEqual([[[2, 3, 4].map((n) => Records[n].messageId)], 2n ** 53n + 21n]);
  expect(stderr).toContain('ID_REUSED');
  expect([await inNode(events[1]), await inNode(events[5]), await inNode(events[4])]).toEqual([false, false, true]);
});

test("the manual's INSERT for Django commits and rolls back with its transaction", async () => {
  const { sql, url } = await createService();
  const [, snippet] = /```python\n(.*?)```/s.exec(readFileSync('docs/producer.md', 'utf8'));
  const { hostname: HOST, port: PORT, username: USER, password: PASSWORD, pathname } = new URL(url);
  const database = { ENGINE: 'django.db.backends.postgresql', HOST, PORT, USER, PASSWORD, NAME: pathname.slice(1) };
  await python(`
from django.conf import settings
settings.configure(DATABASES={"default": ${json(database)}})
${snippet}
from datetime import date
with transaction.atomic():
    enqueue("payment.completed", 7, {"cents": 2**53 + 1, "note": "it's 100%s é", "on": date(2027, 1, 2)})
with transaction.atomic():
    enqueue("undone", 7, {})
    transaction.set_rollback(True)`);
  expect(await enqueued(sql)).toMatchObject([
    {
      type: 'payment.completed',
      subject: '7',
      data: { cents: 2n ** 53n + 1n, note: "it's 100%s é", on: '2027-01-02' },
    },
  ]);
});
