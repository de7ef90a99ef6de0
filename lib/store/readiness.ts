import { OutboxError } from '../errors.ts';
import { joinTableName } from '../postgres/catalogue.ts';
import { checkFields } from '../table/recognition/fit.ts';
import type { Outbox } from './outbox.ts';

export function stopped(outbox: Outbox, code: string, cause: string): OutboxError {
  const table = joinTableName(outbox.layout.table);
  const remedy = `Run "outbox-relay migrate --table ${table}". A running relay then goes on by itself.`;
  return new OutboxError(code, `The outbox ${table} is stopped: ${cause.replace(/\.$/, '')}.`, remedy);
}

/** Why this release's relay would stop the outbox as it is now, if it would. Reads only the catalogue and the registry. */
export async function findStop(outbox: Outbox): Promise<OutboxError | undefined> {
  const { layout } = outbox;
  try {
    checkFields(layout.table, layout.mapping);
  } catch (error) {
    if (error instanceof OutboxError) return error;
    throw error;
  }
  const [found] = await outbox.query<{ installed: boolean; ordered: boolean | null; fault: string | null }>(
    `select (select bool_and(to_regproc(name) is not null) from unnest($2::text::text[]) name) as installed,
      outbox_relay.keeps_commit_order(o.number) as ordered,
      (select min(f.reason) from outbox_relay.order_faults f where f.outbox = o.number) as fault
    from outbox_relay.outboxes o where o.number = $1`,
    [layout.number, `{${Object.values(outbox.functions.names)}}`],
  );
  if (!found?.installed) {
    const cause = 'the database lacks the functions that this release needs for the table as it is now';
    return stopped(outbox, 'SCHEMA_DRIFT', cause);
  }
  if (found.ordered) return undefined;
  const why = found.fault
    ? `has failed (${found.fault})`
    : "is missing, disabled or no longer runs as the table's owner";
  return stopped(outbox, 'ORDER_NOT_KEPT', `events could go out of commit order, because its trigger ${why}`);
}
