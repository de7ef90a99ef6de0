import { describe, test } from 'vitest';
import { FAULTS } from './faults.ts';
import { runChaos } from './run.ts';

const TIMEOUT_MS = 300_000;
/** The faults that make a relay send an event again. */
const RESENDING = ['kill', 'freeze', 'crash', 'lost-replies', 'no-replies', 'failed-entries'];
/** A short run, which does not sit out the seconds in which a dead owner is missed. */
const SHORT = { relays: 2, rate: 80, events: 400, missedAtOnce: true };

// A run mostly waits, so they go side by side.
describe.concurrent('chaos', { timeout: TIMEOUT_MS }, () => {
  test('every kind of fault together loses, invents and reorders nothing', async ({ expect, signal }) => {
    const { violations, faults, repeats, rolledBack } = await runChaos({ rate: 120, events: 1000, signal });
    expect(violations).toEqual({});
    expect(Object.keys(FAULTS).filter((kind) => !faults[kind])).toEqual([
      'upgrade',
      'dropped-slot',
      'new-tenant',
      'dropped-tenant',
    ]);
    expect(repeats).toBeGreaterThan(0);
    expect(rolledBack).toBeGreaterThan(0);
  });

  test('a healthy run repeats nothing, even across a restart', async ({ expect, signal }) => {
    const kinds = ['restart', 'replace', 'usurp', 'reshare', 'bulk'];
    const options = { kinds, table: 'partitioned', shares: 2, relays: 2, rate: 200, signal };
    const { violations, repeats, committed } = await runChaos(options);
    expect({ violations, repeats }).toEqual({ violations: {}, repeats: 0 });
    expect(committed).toBeGreaterThanOrEqual(2000);
  });

  test.for([
    ['a table adopted under live writers reaches a standard queue whole', { table: 'adopted', to: 'sqs' }],
    ['rows deleted by their writer reach a FIFO queue once and in order', { table: 'debezium', to: 'fifo' }],
    [
      'captured rows reach the V2 bus once and in order, despite a dropped slot',
      { table: 'captured', to: 'eventbridgev2', kinds: [...RESENDING, 'dropped-slot'] },
    ],
    ['with relaxed order, sequences still give commit order', { order: 'relaxed', to: 'sns' }],
    [
      'tenants come and go while their events reach a FIFO topic once and in order',
      { table: 'tenants', to: 'snsfifo', kinds: ['new-tenant', 'dropped-tenant', 'kill', 'lost-replies'] },
    ],
  ])('%s', async ([, options], { expect, signal }) => {
    const { violations } = await runChaos({ ...SHORT, kinds: RESENDING, ...options, signal });
    expect(violations).toEqual({});
  });

  test('batches reach a FIFO queue in order', async ({ expect, signal }) => {
    const options = { format: 'cloudevents-batch', to: 'fifo', kinds: RESENDING };
    const { violations, largestBatch } = await runChaos({ ...SHORT, ...options, signal });
    expect(violations).toEqual({});
    expect(largestBatch).toBeGreaterThan(1);
  });

  test('an upgrade from 0.2.0 and a rollback under load keep every promise', async ({ expect, signal }) => {
    const { violations } = await runChaos({ ...SHORT, kinds: ['upgrade'], faults: 3, to: 'sqs', signal });
    expect(violations).toEqual({});
  });
});
