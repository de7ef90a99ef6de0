import { OutboxError } from '../../errors.ts';
import { lockMigrations, retryWhileBusy, tableBusy } from '../../install/apply/locks.ts';
import { createIfMissing, dropStatements, missingBy, relationExists } from '../../install/plan/change.ts';
import { splitTableName } from '../../postgres/catalogue.ts';
import { runSql, selectText, sqlStateOf, type Transaction } from '../../producer/transaction.ts';
import { type Pool, readCommitted } from '../pools/pool.ts';
import { inboxObjects } from './objects.ts';
import { DEFAULT_INBOX, inboxTables, SAGA_ENDED } from './tables.ts';

/** Consumers queue behind a statement that waits for the table, so it gives up quickly and tries again. */
const WAIT_BRIEFLY = "set local lock_timeout = '80ms'";
const PATIENCE_MS = 11_000;
/** What an upgrade adds belongs beside the table, which may be in a later schema of the search path. */
const FOLLOW_TABLE = `select set_config('search_path', relnamespace::regnamespace::text, true) as result
  from pg_class where oid = to_regclass($1::text)`;

export interface MigrateInboxOptions {
  /** @default 'inbox' */
  readonly table?: string;
  /** Runs as this role, which then owns the tables. @default the role that logged in */
  readonly role?: string;
}

/** Statements that create an inbox or upgrade one, for those who run migrations with a tool of their own. */
export function inboxStatements(table: string = DEFAULT_INBOX): string[] {
  return inboxObjects(table).map((object) => `-- To ${object.purpose}.\n${createIfMissing(object)}`);
}

/** Creates or upgrades an inbox. It is idempotent, safe to run concurrently, and locks nothing that is up to date. */
export function migrateInbox(
  sql: Pool,
  options: MigrateInboxOptions = {},
): Promise<{ outcome: 'created' | 'updated' | 'unchanged' }> {
  return changeInbox(sql, options, async (tx, table, isNew) => {
    const missing = await missingBy((query) => selectText(tx, query, []), inboxObjects(table));
    await runEach(tx, missing.map(createIfMissing));
    return { outcome: isNew ? 'created' : missing.length > 0 ? 'updated' : 'unchanged' };
  });
}

/** Drops an inbox with its records. It refuses while a saga has not ended. */
export function uninstallInbox(
  sql: Pool,
  options: MigrateInboxOptions = {},
): Promise<{ outcome: 'removed' | 'unchanged' }> {
  return changeInbox(sql, options, async (tx, table, isNew) => {
    if (isNew) return { outcome: 'unchanged' };
    const { events, sagas } = inboxTables(table);
    await runSql(tx, `lock table ${events}, ${sagas}`, []);
    const unfinished = await selectText(
      tx,
      `select count(*)::text as result from ${sagas} where not (${SAGA_ENDED})`,
      [],
    );
    if (unfinished !== '0') {
      const problem = `The inbox "${table}" holds sagas that have not ended: ${unfinished}.`;
      throw new OutboxError('SAGAS_UNFINISHED', problem, `Let them end, or delete them from ${sagas}.`);
    }
    await runEach(tx, dropStatements(inboxObjects(table)));
    return { outcome: 'removed' };
  });
}

/** Some drivers take only one statement at a time. */
async function runEach(tx: Transaction, statements: readonly string[]): Promise<void> {
  for (const statement of statements) await runSql(tx, statement, []);
}

/** Runs `work` in a migration's turn, through the caller's own driver. Throws if the table is there and is no inbox. */
async function changeInbox<Result>(
  sql: Pool,
  { table = DEFAULT_INBOX, role }: MigrateInboxOptions,
  work: (tx: Transaction, table: string, isNew: boolean) => Promise<Result>,
): Promise<Result> {
  const [inbox] = inboxObjects(table);
  const turn = async (tx: Transaction): Promise<Result> => {
    const holds = async (condition: string): Promise<boolean> =>
      (await selectText(tx, `select ${condition}::text as result`, [])) === 'true';
    await runEach(tx, [...lockMigrations(role), WAIT_BRIEFLY]);
    await runSql(tx, FOLLOW_TABLE, [inboxTables(table).events]);
    const isNew = !(await holds(inbox.exists));
    if (isNew && (await holds(relationExists(splitTableName(table))))) {
      throw new OutboxError(
        'NOT_AN_INBOX',
        `The table "${table}" exists, and is not an inbox.`,
        'Choose another --table.',
      );
    }
    return work(tx, table, isNew);
  };
  return retryWhileBusy(
    () => readCommitted(sql, turn),
    async (cause) => tableBusy(table, undefined, cause),
    { sqlStateOf, patienceMs: PATIENCE_MS },
  );
}
