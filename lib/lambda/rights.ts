import { messageOf } from '../errors.ts';
import { joinTableName } from '../postgres/catalogue.ts';
import type { Sql } from '../postgres/connect.ts';
import { identifier } from '../postgres/quote.ts';
import { findOutboxes } from '../store/open.ts';
import { hasRegistry } from '../store/registry.ts';
import { asOwner, baseUserOf, ownerLogin } from './database.ts';
import type { Invocation } from './invocation.ts';
import type { MigrationSettings } from './settings.ts';

const setPrivilege = (sql: Sql, privilege: string, role: string, allowed: boolean): Promise<unknown> =>
  sql.unsafe(allowed ? `grant ${privilege} to ${identifier(role)}` : `revoke ${privilege} from ${identifier(role)}`);

/** The database's half of the rights to repair and to erase. A relay that logs in as the owner always has it. */
export async function applyRights(
  settings: MigrationSettings,
  { log }: Invocation,
  previous?: { readonly repair: boolean; readonly erase: boolean },
): Promise<void> {
  const repairs = settings.repair || previous?.repair;
  const erases = settings.erase || previous?.erase;
  if (!repairs && !erases) return;
  const [relay, owner] = await Promise.all([baseUserOf(settings), baseUserOf(ownerLogin(settings))]);
  if (relay === owner) return;
  await asOwner(settings, async (sql) => {
    if (erases && (await hasRegistry(sql))) await setEraseRight(sql, settings, relay);
    for (const [table, error] of repairs ? await setRepairRight(sql, settings.table, relay, settings.repair) : []) {
      log.error('The right to repair could not be changed', { table, reason: messageOf(error) });
    }
  });
}

/** One grant covers all of a role's outboxes, so it stays while the role has any that are not this stack's. */
async function setEraseRight(sql: Sql, { table, erase }: MigrationSettings, role: string): Promise<void> {
  const own = (await findOutboxes(sql, table)).outboxes.map(({ layout }) => layout.number);
  const readable = await sql<{ number: number }[]>`
    select number from outbox_relay.outboxes where has_table_privilege(${role}::name, relation, 'select')`;
  if (erase || readable.every(({ number }) => own.includes(number)))
    await setPrivilege(sql, 'update (old_payload) on outbox_relay.history', role, erase);
}

/** Acts on each outbox of a table or a pattern. Resolves to the errors by table, and throws only if every outbox failed. */
export async function setRepairRight(
  sql: Sql,
  table: string,
  role: string,
  allowed: boolean,
): Promise<Map<string, unknown>> {
  const { outboxes } = await findOutboxes(sql, table);
  const errors = new Map<string, unknown>();
  for (const { layout } of outboxes) {
    // A constant, or a path inside another column, cannot be repaired.
    const { payload } = layout.mapping;
    if (typeof payload !== 'string') continue;
    await setPrivilege(sql, `update (${identifier(payload)}) on ${layout.relation}`, role, allowed).catch((error) =>
      errors.set(joinTableName(layout.table), error),
    );
  }
  if (errors.size > 0 && errors.size === outboxes.length) throw [...errors.values()][0];
  return errors;
}
