import { SCHEMA_VERSION } from '../../store/registry.ts';
import { lockBriefly } from '../apply/locks.ts';
import { writerChanges } from '../triggers/changes.ts';
import { DROP_RETIRED, isEarlier, retiredObjectChanges, rowUpgrade, settingsUpgrade } from '../versions/upgrade.ts';
import { Backlog } from './backlog.ts';
import { type Change, change } from './change.ts';
import {
  columnChanges,
  commentChanges,
  grantChanges,
  registrationChanges,
  sequenceChanges,
  versionChanges,
} from './changes.ts';
import { type IndexBuilds, indexChanges } from './index-changes.ts';
import type { SchemaState } from './state.ts';

export type Step = { readonly purposes: readonly string[] } & (
  | { readonly kind: 'transaction'; readonly changes: readonly Change[] }
  | { readonly kind: 'builds'; readonly builds: IndexBuilds }
  | { readonly kind: 'numbering'; readonly backlog: Backlog }
);

/**
 * The steps from how an outbox is to how it should be: a short transaction, the slow work that blocks nobody, and
 * another short transaction. A plan made after any interruption carries on from there.
 *
 * With `atOnce`, for a table that holds next to nothing, all of it is one transaction.
 */
export function plan(state: SchemaState, atOnce = state.oid === undefined): Step[] {
  const { layout, registration, installed, adopting, remarked } = state;

  const backlog = new Backlog(layout, adopting ? state.existing : undefined);
  const listed = installed.relations.some(({ name }) => name === backlog.table);
  const numbers = Boolean(adopting || remarked);
  const numbersSlowly = numbers && !atOnce;
  const indexes = indexChanges(state, atOnce);
  // Running relays keep the table as they know it until the new indexes are there.
  const inUse = Boolean(registration?.version);
  const upgrading = registration?.version !== SCHEMA_VERSION;
  const writers = [...retiredObjectChanges(state), ...writerChanges(state)];

  const opening = [
    ...state.registryChanges,
    ...registrationChanges(state),
    ...sequenceChanges(state),
    ...change('make a work table', numbersSlowly && !listed ? backlog.create : []),
    ...columnChanges(state),
    ...(inUse ? [] : writers),
    ...change('number the pending rows', numbers && atOnce ? backlog.atOnce : [], true),
    ...indexes.repairs,
  ];
  const slow: Step[] = [
    ...(numbersSlowly ? [{ kind: 'numbering', purposes: ['number the pending rows'], backlog } as const] : []),
    ...indexes.concurrent.map(
      ({ index, builds }) => ({ kind: 'builds', purposes: [`build the index ${index}`], builds }) as const,
    ),
  ];
  // What needs no lock on the table comes first, so that writers do not wait for it.
  const closing = [
    ...change('drop the work table', [(numbersSlowly || listed) && `drop table ${backlog.table}`]),
    ...(state.addedChanges ?? []),
    ...grantChanges(state),
    ...rowUpgrade(state, false),
    ...rowUpgrade(state, true),
    ...(inUse ? writers : []),
    ...indexes.finish,
    ...commentChanges(state),
    ...settingsUpgrade(state),
    ...versionChanges(state),
    ...change('drop what no outbox uses any more', [
      (isEarlier(state) || (installed.hasOrderFaults && upgrading)) && DROP_RETIRED,
    ]),
  ];
  if (slow.length === 0) return transaction(state, [...opening, ...closing]);
  return [...transaction(state, opening), ...slow, ...transaction(state, closing)];
}

function transaction({ layout, oid }: SchemaState, changes: readonly Change[]): Step[] {
  if (changes.length === 0) return [];
  const firstToLock = oid ? changes.find(({ locks }) => locks) : undefined;
  const lock = change('lock the table for a moment', lockBriefly(layout.relation));
  return [
    {
      kind: 'transaction',
      purposes: changes.map(({ purpose }) => purpose),
      changes: changes.flatMap((one) => (one === firstToLock ? [...lock, one] : one)),
    },
  ];
}

/** The changes of the steps that are transactions. */
export function changesOf(steps: readonly Step[]): Change[] {
  return steps.flatMap((step) => (step.kind === 'transaction' ? step.changes : []));
}

export function statementsOf(steps: readonly Step[]): string[] {
  return changesOf(steps).flatMap(({ statements }) => statements);
}
