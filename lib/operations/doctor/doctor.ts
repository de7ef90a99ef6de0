import * as z from 'zod';
import { setting, settings } from '../../settings.ts';
import { defineOperation } from '../operation.ts';
import { type Evidence, gatherEvidence } from '../status/evidence.ts';
import { summarise } from '../status/overview.ts';
import { worstFirst } from '../status/ranking.ts';
import type { Group, Target } from '../target.ts';
import { aimed, count, number, someOf } from '../wording.ts';
import { deepChecks, diagnosed } from './checks.ts';
import { type Check, failed, failure, type Outcome, ok, warning } from './outcome.ts';
import { connection, destinations, transport } from './shared-checks.ts';

/**
 * Under a pattern, no more outboxes are checked in depth after this long. With one more statement at its longest, the
 * admin function still answers in time.
 */
const GROUP_MS = 120_000;
const SHOWN_FINDINGS = 20;

export interface Report {
  /** False if any check failed. Warnings do not count. */
  readonly healthy: boolean;
  readonly checks: readonly Check[];
}

export const doctor = defineOperation({
  access: 'look',
  summary: 'check the database, the table and the destination, changing nothing',
  request: z.strictObject({
    to: setting(settings.shape.to.optional(), 'Check this destination', {
      value: 'destination',
      unset: 'the bound one',
    }),
  }),
  /** When a check cannot run, only those that depend on it are left out. */
  async run(target, { to }): Promise<Report> {
    const checks: Check[] = [];
    let name = 'connection';
    try {
      const sql = await target.site.sql();
      checks.push({ name, ...(await connection(sql, target.site)) }, { name: 'tls', ...transport(sql) });
      name = 'schema';
      const group = await target.openAll();
      const evidence = await gatherEvidence(group.members);
      const [first] = evidence;
      if (target.isPattern) checks.push(...(await checkGroup(target, group, evidence)));
      else if (first) checks.push(...(await checkOutbox(first, true)));
      if (first) checks.push(...(await runChecks({ destination: () => destinations(group.members, to) })));
    } catch (error) {
      const outcome = failure(error);
      checks.push({ name, ...outcome, remedy: outcome.remedy && aimed(outcome.remedy, { table: target.table }) });
    }
    return { healthy: checks.every(({ status }) => status !== 'failed'), checks };
  },
});

async function runChecks(checks: Record<string, () => Promise<Outcome[]>>): Promise<Check[]> {
  const results: Check[] = [];
  for (const [name, check] of Object.entries(checks)) {
    for (const outcome of await check().catch((error) => [failure(error)])) results.push({ name, ...outcome });
  }
  return results;
}

/** The deeper checks would wait for a table that cannot be read. */
const isReadable = ({ locks }: Evidence): boolean => !locks.some(({ stops }) => stops === 'reads');

/** What `status` says, and then what only a closer look finds. */
async function checkOutbox(evidence: Evidence, inDepth: boolean): Promise<Check[]> {
  const skipped = warning({ problem: 'Not checked, because of the lock.', remedy: 'Try again once it has gone.' });
  const deep = isReadable(evidence) ? deepChecks(evidence) : { schema: async () => [skipped] };
  const closer = inDepth ? await runChecks(deep) : [];
  // The check of log capture gives the same causes, with more advice.
  const hasCapture = closer.some(({ name }) => name === 'capture');
  const checks = [...diagnosed(evidence).filter(({ name }) => name !== 'capture' || !hasCapture), ...closer];
  return checks.map((check) => ({
    ...check,
    remedy: check.remedy && aimed(check.remedy, { table: evidence.facts.table }),
  }));
}

/** Totals, and then what is wrong with the worst outboxes. */
async function checkGroup(target: Target, { members, unmigrated }: Group, all: readonly Evidence[]): Promise<Check[]> {
  const ranked = all.map((evidence) => ({ ...summarise(evidence), evidence })).sort(worstFirst);
  const deadline = performance.now() + GROUP_MS;
  const findings: Check[] = [];
  let unchecked = 0;
  for (const { table, evidence } of ranked) {
    const inDepth = isReadable(evidence) && performance.now() < deadline;
    if (!inDepth) unchecked++;
    for (const check of await checkOutbox(evidence, inDepth))
      if (check.status !== 'ok') findings.push({ ...check, table });
  }

  const distinct = merged(findings).sort((a, b) => Number(b.status === 'failed') - Number(a.status === 'failed'));
  const affected = new Set(findings.map(({ table }) => table)).size;
  const totals: Outcome[] = [
    members.length > 0
      ? ok(`${count(members.length, 'outbox')} in ${target.table}, ${number(affected)} with findings.`)
      : failed({
          problem: `No outbox matches ${target.table}.`,
          remedy: 'Check the pattern, or run "outbox-relay migrate".',
        }),
  ];
  if (unmigrated.length > 0) {
    const problem = `Not migrated, so not relayed: ${someOf(unmigrated)}.`;
    totals.push(warning({ problem, remedy: 'Run "outbox-relay migrate --table NAME" for each that is an outbox.' }));
  }
  const hidden = Math.max(distinct.length - SHOWN_FINDINGS, 0);
  if (unchecked + hidden > 0) {
    const problem = `Not checked in depth: ${count(unchecked, 'outbox')}. Not shown: ${count(hidden, 'finding')}.`;
    totals.push(warning({ problem, remedy: 'Name one outbox with --table.' }));
  }
  return [...totals.map((outcome) => ({ name: 'outboxes', ...outcome })), ...distinct.slice(0, SHOWN_FINDINGS)];
}

/** A finding that many outboxes share is given once. */
function merged(findings: readonly Check[]): Check[] {
  const groups = new Map<string, { first: Check; tables: string[] }>();
  for (const finding of findings) {
    const group = groups.get(finding.detail) ?? { first: finding, tables: [] };
    group.tables.push(finding.table ?? '');
    groups.set(finding.detail, group);
  }
  return [...groups.values()].map(({ first, tables }) => ({
    ...first,
    detail: `${someOf(tables, 3)}: ${first.detail}`,
  }));
}
