import * as z from 'zod';
import { setting, settings } from '../../settings.ts';
import { defineOperation } from '../operation.ts';
import { readOverview } from '../status/overview.ts';
import { type Context, type Group, type Target, tableOf } from '../target.ts';
import { count, number, someOf } from '../wording.ts';
import { outboxChecks } from './checks.ts';
import { failed, failure, type Outcome, ok, warning } from './outcome.ts';
import { connection, destinations, transactions, transport } from './shared-checks.ts';

/**
 * Under a pattern, no more outboxes are checked in depth after this long. With one more statement at its longest, the
 * admin function still answers in time.
 */
const GROUP_MS = 120_000;
const SHOWN_FINDINGS = 20;

export interface Check extends Outcome {
  readonly name: string;
  /** Under a pattern, the outbox that this is about. */
  readonly table?: string;
}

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
      checks.push({ name, ...(await connection(sql)) }, { name: 'tls', ...transport(sql) });
      name = 'schema';
      const group = await target.openAll();
      const { members } = group;
      const [first] = members;
      if (target.isPattern) checks.push(...(await checkGroup(target, group)));
      else if (first) checks.push(...(await runChecks(outboxChecks(first))));
      if (first) {
        const shared = { transactions: () => transactions(first.outbox), destination: () => destinations(members, to) };
        checks.push(...(await runChecks(shared)));
      }
    } catch (error) {
      checks.push({ name, ...failure(error) });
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

/** Totals, and then what is wrong with the worst outboxes. */
async function checkGroup(target: Target, group: Group): Promise<Check[]> {
  const { members, unmigrated } = group;
  const { outboxes } = await readOverview(target, group);
  const byTable = new Map(members.map((member) => [tableOf(member.outbox), member]));
  const deadline = performance.now() + GROUP_MS;
  const findings: Check[] = [];
  let unchecked = 0;
  for (const { table, counted, diagnosis } of outboxes) {
    const member: Context | undefined = byTable.get(table);
    const late = performance.now() > deadline;
    if (member && counted && !late) {
      const results = await runChecks(outboxChecks(member));
      findings.push(...results.flatMap((check) => (check.status === 'ok' ? [] : { ...check, table })));
      continue;
    }
    unchecked++;
    const remedy = `Run "outbox-relay doctor --table ${table}".`;
    if (diagnosis.level === 'problem')
      findings.push({ name: 'relay', table, ...failed({ problem: diagnosis.text, remedy }) });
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
