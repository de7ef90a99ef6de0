import { printable } from '../errors.ts';
import type { Sql } from '../postgres/connect.ts';
import { dollarQuoted, script } from '../postgres/quote.ts';
import { LongRunning } from './apply/long-running.ts';
import { preflight } from './checks/preflight.ts';
import { type MigrateOptions, normalised } from './migrate.ts';
import type { Backlog } from './plan/backlog.ts';
import type { Change } from './plan/change.ts';
import { readSchemaState } from './plan/state.ts';
import { plan, type Step } from './plan/steps.ts';

/** Comment lines of up to 120 characters. */
export function comment(text: string): string {
  const lines = printable(text).match(/.{1,116}(?= |$)|.{116}/gu) ?? [];
  return lines.map((line) => `-- ${line.trim()}\n`).join('');
}

/** The SQL that `migrate` would run on this database as it is now. Finding it out writes nothing. */
export async function printMigration(sql: Sql, options: MigrateOptions): Promise<string> {
  const wanted = normalised(options);
  const now = await readSchemaState(sql, wanted);
  const steps = plan(now);
  if (steps.length === 0) return comment(`${now.layout.relation} is up to date.`);

  const notes = await new LongRunning(sql, wanted).run(({ scan }) =>
    preflight(sql, now, { ...wanted, printing: true }, scan),
  );
  const header = [
    `Prepares ${now.layout.relation} for outbox-relay. Run it as the table's owner, and stop at the first error.`,
    ...(steps.length > 1 ? ['Send it a statement at a time, outside any transaction, as "psql -f" does.'] : []),
    ...notes,
  ];
  return [header.map(comment).join(''), ...steps.map(printStep)].join('\n');
}

/** Each change under a heading, unless it begins with a comment of its own. */
export function printChanges(changes: readonly Change[]): string {
  const sections = changes.map(({ purpose, statements }) => {
    const heading = comment(`${purpose.charAt(0).toUpperCase()}${purpose.slice(1)}.`);
    return (statements[0]?.startsWith('--') ? '' : heading) + script(statements);
  });
  return sections.join('\n');
}

function printStep(step: Step): string {
  if (step.kind === 'transaction') return `begin;\n\n${printChanges(step.changes)}\ncommit;\n`;
  const statements = step.kind === 'builds' ? step.builds.map(({ statement }) => statement) : numbering(step.backlog);
  return printChanges([{ purpose: `${step.purposes.join(', ')}, while writers go on`, statements }]);
}

function numbering(backlog: Backlog): string[] {
  const batch = script([...backlog.batch, 'commit']);
  const loop = `\nbegin\nwhile ${backlog.remaining} > 0 loop\n${batch}end loop;\nend\n`;
  const round = [script(['begin', ...backlog.list, 'commit']).trim(), `do ${dollarQuoted(loop)}`];
  return Array.from({ length: backlog.rounds }, () => round).flat();
}
