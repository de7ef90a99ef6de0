import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readConfig } from '../../lib/cdk/config/read.ts';
import { configJsonSchema } from '../../lib/cdk/config/schema.ts';
import { hosted, read, secretIn } from './config-file.ts';

const EXAMPLE = 'outbox.config.example.json';
const example = () => JSON.parse(readFileSync(EXAMPLE, 'utf8'));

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
      /^outboxes\[1]\.database\.secretArn is .*either a secret or iamUser/,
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

const staged = () => ({
  tags: { team: 'shop' },
  defaults: { to: 'eventbridge:orders', retention: '30d', database: { port: 6432 } },
  outboxes: [
    { name: 'a', source: 'a', database: { name: 'a' } },
    { name: 'b', source: 'b', database: { name: 'b' }, retention: '1d', to: 'eventbridge:own' },
  ],
  environments: {
    production: { defaults: { database: { host: 'production', secretArn: secretIn('us-east-1') } } },
    staging: {
      account: '123456789012',
      tags: { stage: 'staging' },
      defaults: { to: 'eventbridge:staging', database: { host: 'staging', secretArn: secretIn('eu-west-1') } },
      outboxes: { b: { database: { host: 'other' } } },
    },
  },
});

test('an entry overrides the defaults, and an environment overrides both', () => {
  expect(read({ 'config.json': staged() }, 'staging')).toMatchObject({
    account: '123456789012',
    region: 'eu-west-1',
    tags: { team: 'shop', stage: 'staging' },
    outboxes: [
      { retention: '30d', to: 'eventbridge:staging', database: { host: 'staging', name: 'a', port: 6432 } },
      { retention: '1d', to: 'eventbridge:staging', database: { host: 'other', name: 'b', port: 6432 } },
    ],
  });
  expect(read({ 'config.json': staged() }, 'production').outboxes[1].to).toBe('eventbridge:own');
  expect(() => read({ 'config.json': staged() })).toThrow(/Choose one of production, staging/);
  expect(() => read({ 'config.json': { outboxes: [hosted('a')] } }, 'staging')).toThrow(/no environment "staging"/);
});

test('a mistake is reported once, where it is written, in whichever environment', () => {
  const config = staged();
  const { production, staging } = config.environments;
  config.defaults.maxRate = true;
  delete staging.defaults.database.host;
  staging.outboxes.c = {};
  config.environments.copy = production;
  expect(mistakesIn(config)).toEqual(
    [
      /^defaults\.maxRate is true: use a number/,
      /^environments\.staging\.outboxes\.c is wrong: no entry/,
      /^outboxes\[0]\.database\.host is missing in the environment staging/,
      /^environments\.copy is wrong: production also deploys the stack outbox-relay/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test('any value in any place is either accepted whole or explained', () => {
  const placesOf = (value, path = []) =>
    typeof value === 'object'
      ? Object.entries(value).flatMap(([key, member]) => [[...path, key], ...placesOf(member, [...path, key])])
      : [];
  const cases = [staged, example].flatMap((make) => placesOf(make()).map((place) => [make, place]));
  const property = fc.property(fc.constantFrom(...cases), fc.jsonValue({ maxDepth: 1 }), ([make, place], value) => {
    const config = make();
    place.slice(0, -1).reduce((parent, key) => parent[key], config)[place.at(-1)] = value;
    try {
      const { outboxes } = read({ 'config.json': config }, make === staged ? 'staging' : undefined);
      expect(outboxes).toHaveLength(2);
    } catch (error) {
      expect(error).toMatchObject({ code: 'BAD_SETTING' });
    }
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});

test("the manual's example of environments is a valid file", () => {
  const [json] = readFileSync('docs/deploy.md', 'utf8').match(/(?<=```json\n)[^`]+/);
  expect(read({ 'config.json': json }, 'production')).toMatchObject({
    account: '222222222222',
    outboxes: [{ retention: '30d', database: { name: 'shop', host: 'production.example.com' } }],
  });
});
