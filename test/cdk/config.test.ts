import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readConfig } from '../../lib/cdk/config/read.ts';
import { configJsonSchema } from '../../lib/cdk/config/schema.ts';

const EXAMPLE = 'outbox.config.example.json';
const example = () => JSON.parse(readFileSync(EXAMPLE, 'utf8'));

/** Writes the files, and reads the first as the config. */
function read(files) {
  const folder = mkdtempSync(join(tmpdir(), 'outbox-config-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return readConfig(join(folder, Object.keys(files)[0]));
}

function mistakesIn(config) {
  try {
    read({ 'outbox.config.json': config });
  } catch (error) {
    return error.problem.trim().split('\n  ').slice(1);
  }
}

test('the JSON schema is the one that the code checks (update it with vitest -u)', async () => {
  await expect(`${JSON.stringify(configJsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    '../../outbox.config.schema.json',
  );
});

test('a byte order mark and CRLF change nothing, in the config or in a mapping file beside it', () => {
  const windows = (value) => `\uFEFF${JSON.stringify(value, null, 2).replaceAll('\n', '\r\n')}\r\n`;
  const config = example();
  const { mapping } = config.outboxes[1];
  config.outboxes[1].mapping = 'shipping.json';
  expect(read({ 'outbox.config.json': windows(config), 'shipping.json': windows(mapping) })).toEqual(
    readConfig(EXAMPLE),
  );
});

test('every mistake is reported at once, by key, with its fix', () => {
  const config = example();
  const [payments, shipping] = config.outboxes;
  config.outboxes.push({ ...structuredClone(payments), mapping: 'absent.json', to: 'sqs:orders' });
  Object.assign(payments, {
    source: undefined,
    retention: 7,
    workers: 0,
    maxrate: 5,
    vpcEndpoints: 'create',
    alarmTopicArn: shipping.alarmTopicArn,
  });
  payments.vpc.endpoints = 'create';
  Object.assign(shipping.database, { host: 'postgres://me:hunter2@db/shop', password: 'hunter2', iamUser: 'relay' });
  shipping.database.migrationSecretArn = shipping.database.migrationSecretArn.replace('us-east-1', 'eu-west-1');
  delete shipping.mapping.payload;

  const mistakes = mistakesIn(config);
  expect(mistakes.sort()).toEqual(
    [
      /^outboxes\[0]\.alarmEmail is "on-call@example.com": subscribe it/,
      /^outboxes\[0]\.maxrate is unknown: .*maxRate/,
      /^outboxes\[0]\.retention is 7: .*such as 7d/,
      /^outboxes\[0]\.source is missing: name the service/,
      /^outboxes\[0]\.vpc\.routeTableIds is missing: the S3 endpoint needs/,
      /^outboxes\[0]\.vpcEndpoints is unknown too$/,
      /^outboxes\[0]\.workers is 0: use a whole number from 1/,
      /^outboxes\[1]\.database\.host is .*host name alone/,
      /^outboxes\[1]\.database\.migrationSecretArn is .*: use one in the stack's region, us-east-1/,
      /^outboxes\[1]\.database\.password is unknown/,
      /^outboxes\[1]\.database\.resourceId is missing: iamUser needs/,
      /^outboxes\[1]\.database\.secretArn is .*either secretArn or iamUser/,
      /^outboxes\[1]\.mapping\.payload is missing: use a column name/,
      /^outboxes\[2]\.mapping: .*absent\.json cannot be read/,
      /^outboxes\[2]\.name is "payments": give each outbox a name of its own/,
      /^outboxes\[2]\.table is missing: an earlier outbox has this table/,
      /^outboxes\[2]\.to is "sqs:orders": Give the URL of a queue/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(mistakes.join()).not.toContain('hunter2');
});

test.for([null, [], 7, {}, { outboxes: {} }, { outboxes: [] }, { outboxes: [null, 'x', { vpc: 1, database: [] }] }])(
  'a file of the wrong form is explained: %j',
  (config) => {
    expect(mistakesIn(config)[0]).toMatch(/^(The file|outboxes\S*) is .*: (use|list) /);
  },
);

test('the manual names every key', () => {
  const keysOf = ({ properties }, prefix = '') =>
    Object.entries(properties).flatMap(([key, value]) =>
      value.properties
        ? keysOf(value, `${key}.`)
        : [prefix + key, ...(value.items?.properties ? keysOf(value.items) : [])],
    );
  const manual = readFileSync('docs/deploy.md', 'utf8');
  const keys = keysOf(configJsonSchema());
  expect(keys).toContain('database.host');
  expect(keys.filter((key) => !manual.includes(`\`${key}\``))).toEqual([]);
});
