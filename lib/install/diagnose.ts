import { OutboxError } from '../errors.ts';
import { joinTableName } from '../postgres/catalogue.ts';
import type { Outbox } from '../store/outbox.ts';
import { error, findTableHazards, type Hazard, warning } from './checks/table.ts';
import { readSchemaState } from './plan/state.ts';
import { plan } from './plan/steps.ts';
import { grant, missingPrivileges, privilegesOf } from './schema/privileges.ts';

/**
 * Drift from what `migrate` installs, hazards in the table, and privileges that this role lacks. Writes nothing.
 * With `mayBeReader`, a role that can update nothing and was never granted anything is taken for a person's.
 */
export async function inspectSchema({ sql, layout }: Outbox, { mayBeReader = false } = {}): Promise<Hazard[]> {
  const table = joinTableName(layout.table);
  try {
    const now = await readSchemaState(sql, { table });
    const drift = plan(now).flatMap(({ purposes }) => purposes);
    const [{ role, writes }] = await sql<[{ role: string; writes: boolean }]>`
      select current_user as role, has_any_column_privilege(${layout.relation}::text, 'update') as writes`;
    const isReader = mayBeReader && !writes && !now.grantees.includes(role);
    // A column or function that is missing has been reported as drift.
    const present = now.layout.table.columns.map(({ name }) => name).filter((name) => name in now.columns);
    const checked = privilegesOf(layout, present).filter(({ kind }) => kind !== 'function' || drift.length === 0);
    const lacking = isReader ? [] : await missingPrivileges(sql, checked, role);
    const command = `Run "outbox-relay migrate --table ${table}`;
    return [
      drift.length > 0 && error(`The schema has drifted: migrate has to ${drift.join(', ')}.`, `${command}".`),
      isReader &&
        warning(
          `The role "${role}" can only read, so a relay's privileges were not checked.`,
          'To check them, connect as the relay does.',
        ),
      lacking.length > 0 &&
        error(
          `The role "${role}" lacks privileges: ${lacking.map((privilege) => grant(privilege, role)).join('; ')}.`,
          `${command} --grant-to ${role}" as the table's owner.`,
        ),
      ...(await findTableHazards(sql, now)),
    ].filter((finding) => finding !== false);
  } catch (thrown) {
    if (thrown instanceof OutboxError) return [error(thrown.problem, thrown.remedy)];
    throw thrown;
  }
}
