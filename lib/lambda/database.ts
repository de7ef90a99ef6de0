import { codeOf, OutboxError } from '../errors.ts';
import { iamLogin, secretLogin } from '../postgres/aws-login.ts';
import type { ConnectOptions, DatabaseAddress, Login, Sql } from '../postgres/connect.ts';
import { usingPool } from '../postgres/pool.ts';
import type { DatabaseSettings, OwnerSettings } from './settings.ts';

const WAKE_ATTEMPTS = 3;
const CLONE = /_clone$/;

/** Where the database is, and how each new connection gets credentials that are current. */
export async function locateDatabase(settings: DatabaseSettings): Promise<DatabaseAddress> {
  const { databaseHost: host, databasePort: port, databaseName: database, databaseSslmode: sslmode } = settings;
  return { host, port, database, sslmode, ca: settings.databaseCa, credentials: await credentialsOf(settings) };
}

async function credentialsOf({ databaseSecret, databaseIamUser }: DatabaseSettings): Promise<Login> {
  if (databaseSecret) return secretLogin(databaseSecret);
  if (databaseIamUser) return iamLogin(databaseIamUser);
  const remedy = 'Set OUTBOX_DATABASE_SECRET or OUTBOX_DATABASE_IAM_USER.';
  throw new OutboxError('BAD_SETTING', 'The function has no way to log in to the database.', remedy);
}

/** The server is asked, since a pooler's login may differ from the role: on Supabase it is ROLE.PROJECT. */
async function roleOf(settings: DatabaseSettings): Promise<string> {
  if (!settings.databaseSecret && settings.databaseIamUser) return settings.databaseIamUser;
  const read = (sql: Sql): Promise<[{ role: string }]> => sql<[{ role: string }]>`select current_user::text as role`;
  return (await withDatabase(settings, { connections: 1 }, read))[0].role;
}

/** Alternating rotation logs in as USER_clone half of the time, which inherits from USER. */
export const baseUserOf = async (settings: DatabaseSettings): Promise<string> =>
  (await roleOf(settings)).replace(CLONE, '');

/** The role that a clone must migrate as, because USER could not alter what USER_clone owned. */
export async function roleToAssume(settings: DatabaseSettings): Promise<string | undefined> {
  const role = await roleOf(settings);
  return CLONE.test(role) ? role.replace(CLONE, '') : undefined;
}

/** A paused Aurora Serverless cluster takes longer to resume than one connection waits. Other faults are left to the work. */
async function wake(sql: Sql): Promise<void> {
  for (let attempt = 0; attempt < WAKE_ATTEMPTS; attempt++) {
    const code = await sql`select`.then(() => undefined, codeOf);
    if (!code?.endsWith('_TIMEOUT')) return;
  }
}

/** No pool outlives its work: a frozen function's connections would stay open on the server, and go stale. */
export async function withDatabase<Result>(
  settings: DatabaseSettings,
  options: ConnectOptions,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  return usingPool(await locateDatabase(settings), (sql) => wake(sql).then(() => work(sql)), options);
}

export const ownerLogin = (settings: OwnerSettings): DatabaseSettings => ({
  ...settings,
  databaseSecret: settings.migrationSecret ?? settings.databaseSecret,
});

export function asOwner<Result>(settings: OwnerSettings, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  return withDatabase(ownerLogin(settings), { timeoutSeconds: 0 }, work);
}
