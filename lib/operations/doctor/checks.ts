import { captureFindings } from '../../capture/status.ts';
import type { Finding } from '../../errors.ts';
import { inspectSchema } from '../../install/diagnose.ts';
import { findSourceClashes } from '../../store/binding.ts';
import type { Outbox } from '../../store/outbox.ts';
import { type Diagnosis, diagnose } from '../status/diagnosis.ts';
import type { Evidence } from '../status/evidence.ts';
import { age, count, number, size, someOf } from '../wording.ts';
import { queueIndexOf, readTableActivity } from './activity.ts';
import { readOtherPublishers } from './other-publishers.ts';
import { type Check, failed, type Outcome, ok, orElse, warning } from './outcome.ts';

/** The check under which a cause is listed, where that is not `events`. */
const CHECK_OF: Readonly<Record<string, string>> = {
  stopped: 'relay',
  paused: 'relay',
  'bound-elsewhere': 'relay',
  'no-relay': 'relay',
  destination: 'relay',
  'no-subscriber': 'relay',
  'slot-lost': 'capture',
  capture: 'capture',
  'long-transaction': 'transactions',
};

/** The diagnoses that `status` gives, as checks. One passes only if its evidence was read and nothing was found. */
export function diagnosed(evidence: Evidence): Check[] {
  const { facts, counts } = evidence;
  const { diagnosis, otherDiagnoses } = diagnose(evidence);
  const found = [diagnosis, ...otherDiagnoses].flatMap((each) => (each.level === 'ok' ? [] : asCheck(each, evidence)));
  const passes = {
    relay: `${count(facts.relays.length, 'relay')} running.`,
    events: counts.stale === 0 && 'None is parked, failing, locked or stale.',
    transactions: 'No sign of one that has been open for long.',
  };
  const passed = Object.entries(passes).flatMap(([name, detail]) =>
    detail && !found.some((check) => check.name === name) ? { name, ...ok(detail) } : [],
  );
  return [...found, ...passed];
}

function asCheck({ level, cause, text, remedy, next, command }: Diagnosis, { facts, stop }: Evidence): Check {
  // These are no fault of the setup, which `doctor` is also run to check before the first relay and during a cutover.
  const isExpected = {
    paused: true,
    parked: true,
    backlog: true,
    'bound-elsewhere': facts.waitingBinding !== null,
    'no-relay': facts.paused || (facts.relayLastSeenSeconds === null && facts.trouble === null),
  }[cause];
  const steps = [remedy, command && next?.[0] !== 'doctor' && `Run "${command}".`].filter(Boolean);
  return {
    name: cause === 'stopped' && stop ? 'schema' : (CHECK_OF[cause] ?? 'events'),
    status: level === 'problem' && !isExpected ? 'failed' : 'warning',
    detail: text,
    remedy: steps.join(' ') || undefined,
    cause,
    level,
    next,
  };
}

/** Marks by another relay that are older than this are from before the cutover. */
const RECENT_SECONDS = 600;
/** An entry of the queue index takes about 30 bytes. */
const BLOATED_BYTES_A_ROW = 200;
const BLOATED_BYTES = 128 * 2 ** 20;

/** What `status` does not look at, by name. */
export function deepChecks(evidence: Evidence): Record<string, () => Promise<Outcome[]>> {
  const { outbox } = evidence.member;
  const capture = async (): Promise<Outcome[]> =>
    orElse((await captureFindings(outbox)).map(failed), 'The slot is sound.');
  return {
    schema: () => schema(evidence),
    indexes: () => indexes(outbox, evidence.counts.pending ?? 0),
    'other relays': () => otherRelays(evidence),
    ...(evidence.facts.capture && { capture }),
    source: () => source(evidence),
  };
}

/** Reports only a clash. */
async function source({ member: { outbox }, facts: { binding } }: Evidence): Promise<Outcome[]> {
  const others = binding ? await findSourceClashes(outbox, binding.source) : [];
  if (others.length === 0) return [];
  return [
    warning({
      problem: `The source "${binding?.source}" is shared with ${someOf(others)}, and the ids are integers, so an idempotent consumer takes one outbox's events for duplicates of another's.`,
      remedy:
        'Give each outbox a source of its own: drain it, add the new source to your rules, then run it with --source NAME --rebind.',
    }),
  ];
}

async function schema({ member: { outbox, deployment }, stop }: Evidence): Promise<Outcome[]> {
  const hazards = await inspectSchema(outbox, { mayBeReader: !deployment });
  const outcomes = hazards.map((found) => (found.severity === 'error' ? failed : warning)(found));
  return stop ? outcomes : orElse(outcomes, 'Up to date, with valid indexes and the privileges that a relay needs.');
}

async function indexes(outbox: Outbox, pending: number): Promise<Outcome[]> {
  const { autovacuum, deadRows, queueIndexBytes } = await readTableActivity(outbox);
  const findings: Finding[] = [];
  if (!autovacuum) {
    findings.push({
      problem: `Autovacuum is off for the table, so claims get slower with every event (${count(deadRows, 'dead row')} so far).`,
      remedy: 'Turn on autovacuum for the server, and reset autovacuum_enabled on the table.',
    });
  }
  if (queueIndexBytes > BLOATED_BYTES + pending * BLOATED_BYTES_A_ROW) {
    findings.push({
      problem: `The index of pending rows takes ${size(queueIndexBytes)} for ${count(pending, 'row')}, as it does after a large backlog.`,
      remedy: `Run REINDEX INDEX CONCURRENTLY ${queueIndexOf(outbox)} to get the space back.`,
    });
  }
  return orElse(findings.map(warning), `Autovacuum is on, with ${count(deadRows, 'dead row')} to remove.`);
}

async function otherRelays({ member: { outbox }, facts: { pause } }: Evidence): Promise<Outcome[]> {
  const [{ marked, lastMarkedSeconds, handedOver }, { inserted, updated, deleted }] = await Promise.all([
    readOtherPublishers(outbox),
    readTableActivity(outbox),
  ]);
  const outcomes: Outcome[] = [];
  if (marked > 0) {
    // Before a cutover, the old relay is meant to be at work.
    const expected = pause !== null || handedOver;
    const report = lastMarkedSeconds < RECENT_SECONDS && !expected ? failed : warning;
    outcomes.push(
      report({
        problem: `Something else marked ${number(marked)} of the latest rows as published, the last ${age(lastMarkedSeconds)} ago. This relay did not send them.`,
        remedy: expected
          ? 'That is expected of an old relay up to the cutover, after which it must stay stopped.'
          : 'Stop the other relay, then send what it took with "outbox-relay replay --since TIME".',
      }),
    );
  }
  // Each row that the relay sends is first updated by its claim. Rows from before the counts began explain deletions
  // without updates, but not inserts.
  if (Math.min(inserted, deleted) > updated) {
    outcomes.push(
      warning({
        problem: `The server has counted ${count(deleted, 'deletion')} from the table but only ${count(updated, 'update')}, so some rows may have been deleted before they were published.`,
        remedy:
          'Find the job or relay that deletes them. If the service deletes its own events, use "migrate --capture log".',
      }),
    );
  }
  return orElse(outcomes, 'No sign that anything else marks rows, or deletes most of them unsent.');
}
