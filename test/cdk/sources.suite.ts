import { Token } from 'aws-cdk-lib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sourcePatterns } from '../../lib/cdk/relay/sources.ts';
import { joinTableName } from '../../lib/postgres/catalogue.ts';
import { fillSource } from '../../lib/table/pattern.ts';
import { matches } from '../support/lambda/template.ts';

test.each([
  ['shop', 'outbox', 'shop', 'shop2'],
  ['shop/*?$', 'outbox', 'shop/*?$', 'shop/ab$'],
  ['saas/{schema}', '*.outbox', 'saas/anyone', 'billing/anyone'],
  ['{schema}', 'tenant_*.outbox', 'tenant_1', 'payments'],
  ['app/{table}/events', 'orders', 'app/orders/events', 'app/refunds/events'],
  ['app/{table}', Token.asString({ Ref: 'Table' }), 'app/orders', 'billing/orders'],
])('the source %s on %s may publish as %s, and not as %s', (source, table, own, other) => {
  const patterns = sourcePatterns(source, table);
  expect([matches(patterns, own), matches(patterns, other)]).toEqual([true, false]);
});

test('IAM admits every source that the relay can make', () => {
  const joined = (...parts) =>
    fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 5 }).map((all) => all.join(''));
  const source = joined('{schema}', '{table}', 'a', 'ws', '.', ':', '/', '-', '?', '$', '%20', 'x'.repeat(115));
  const name = joined('aws', 'ws', 's', '_', '-', '.', '*', ' ', '1', '注文'.repeat(5));
  const property = fc.property(source, name, name, fc.nat(3), (template, schema, name, kind) => {
    fc.pre(template.length <= 256 && !template.startsWith('aws.'));
    const table = [joinTableName({ schema, name }), '*.*', `${/^\w*/.exec(schema)[0]}*.*`, '*'][kind];
    return matches(sourcePatterns(template, table), fillSource(template, { schema, name }));
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});
