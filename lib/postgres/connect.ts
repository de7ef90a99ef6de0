import postgres from 'postgres';
import { readDatabaseUrl } from './database-url.ts';
import { type TlsSettings, tlsFor } from './tls.ts';

export type Sql = postgres.Sql;
export type Queryable = postgres.Sql | postgres.TransactionSql;
export type DriverOptions = postgres.Options<Record<string, postgres.PostgresType>>;

/** Runs work that may read a whole table, or fail, in a transaction or savepoint of its own. */
export type Scan = <T>(work: (tx: Queryable) => Promise<T>) => Promise<T>;

/** For `unsafe`, which otherwise plans its statement every time, even on a pool that prepares. */
export const PREPARED = { prepare: true, simple: false };

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

/** Called for each new connection, so that a rotated secret or a fresh IAM token is picked up. */
export type Login = (server: { readonly host: string; readonly port: number }) => Promise<Credentials>;

export interface DatabaseAddress extends TlsSettings {
  readonly host: string;
  readonly port: number;
  readonly database: string;
  readonly credentials: Login;
}

/** A `postgres://` URL, or an address with credentials that may change. */
type DatabaseTarget = string | DatabaseAddress;

export interface ConnectOptions {
  /** @default 3 */
  readonly connections?: number;
  /** The longest that one statement may take; 0 for no limit. @default 10 */
  readonly timeoutSeconds?: number;
  /** Replaces the user and password of a URL. */
  readonly credentials?: Login;
  /** Lets statements be prepared, unless a pooler or a proxy is in between. */
  readonly prepare?: boolean;
}

/** A pool that sets nothing on its sessions, so that it works through a transaction pooler and pins no proxy. */
export function connect(
  target: DatabaseTarget,
  { connections = 3, timeoutSeconds = 10, credentials, prepare }: ConnectOptions = {},
): Sql {
  const options: DriverOptions = {
    max: connections,
    prepare: false,
    // A transaction pooler can lose the answer to a query that is pipelined behind another.
    max_pipeline: 1,
    fetch_types: false,
    onnotice: () => {},
    connect_timeout: 10,
    query_timeout: timeoutSeconds,
    queue_timeout: timeoutSeconds,
    cancel_timeout: 2,
    // The relay paces its own retries.
    backoff: () => 0.1,
    connection: { application_name: 'outbox-relay' },
  };
  const sql =
    typeof target === 'string' ? connectToUrl(target, options, credentials) : connectToAddress(target, options);
  // The caller's own first statement reports any failure.
  if (prepare) prepareIfDirect(sql).catch(() => {});
  return sql;
}

/** A pooler may not keep prepared statements. It gives its clients process ids of its own making. */
export async function prepareIfDirect(sql: Sql): Promise<void> {
  const result = await sql<[{ pid: number }]>`select pg_backend_pid() as pid`;
  sql.options.prepare = result[0].pid === result.state.pid;
}

function connectToAddress(address: DatabaseAddress, options: DriverOptions): Sql {
  const { host, port, database, credentials } = address;
  const login = loggingIn(() => credentials({ host, port }));
  return postgres({ ...options, host, port, database, ...login, ssl: tlsFor([host], address) });
}

function connectToUrl(text: string, options: DriverOptions, credentials?: Login): Sql {
  const { url, ...tls } = readDatabaseUrl(text);
  // The driver alone knows which hosts the URL and the PG* variables come to. A pool opens nothing until it is used.
  const { host, port, database } = postgres(url).options;
  const login = credentials && loggingIn(() => credentials({ host: host[0] as string, port: port[0] as number }));
  return postgres(url, { ...options, database: database ?? undefined, ...login, ssl: tlsFor(host, tls) });
}

/** The driver asks for the user and then the password, and one fetch answers both. */
function loggingIn(fetch: () => Promise<Credentials>): DriverOptions {
  let latest: Credentials;
  const username = async (): Promise<string> => {
    latest = await fetch();
    return latest.username;
  };
  return { username, password: () => latest.password };
}

/** One more connection with a pool's address, TLS and credentials, and by default no limit on a statement's time. */
export function connectAlongside(
  sql: Sql,
  parameters: Readonly<Record<string, string>> = {},
  { timeoutSeconds = 0, ...options }: DriverOptions & Pick<ConnectOptions, 'timeoutSeconds'> = {},
): Sql {
  const { connection, ...resolved } = sql.options;
  return postgres({
    ...resolved,
    max: 1,
    prepare: false,
    query_timeout: timeoutSeconds,
    queue_timeout: 0,
    max_lifetime: null,
    ...options,
    connection: { ...connection, ...parameters },
    // Without the pool's own state, the driver reads these as fresh options.
    shared: undefined,
  } as unknown as DriverOptions);
}

/**
 * Sends a whole transaction at once, so that no lock is held while the server waits for us. Returns the rows of its last
 * statement. On a connection that is not reserved, the driver would put UNSAFE_TRANSACTION in place of a statement's error.
 */
export async function readCommitted<Row extends object>(
  sql: Sql,
  statements: readonly postgres.PendingQuery<Row[]>[],
): Promise<Row[]> {
  const reserved = await sql.reserve();
  try {
    const results = await reserved.batch([sql`begin isolation level read committed`, ...statements, sql`commit`]);
    return results.at(-2) as Row[];
  } finally {
    // This closes a connection whose transaction has failed.
    reserved.release();
  }
}

export async function disconnect(sql: Sql): Promise<void> {
  await sql.end({ timeout: 1 });
}
