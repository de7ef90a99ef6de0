import { randomBytes } from 'node:crypto';
import postgres from 'postgres';
import { inject, onTestFinished } from 'vitest';

/** A client as a service would have, closed when the test ends. */
export function client(url, options = {}) {
  const sql = postgres(url, { onnotice: false, ...options });
  onTestFinished(() => sql.end({ timeout: 0 }));
  return sql;
}

let sharedAdmin;

/** One connection to the suite's server serves all the tests of a worker. Other servers come and go. */
function adminOf(serverUrl) {
  if (serverUrl !== inject('postgresUrl')) return client(serverUrl, { max: 1 });
  sharedAdmin ??= postgres(serverUrl, { max: 1 });
  return sharedAdmin;
}

/** A database of the test's own: empty, or a copy of `template`. */
export async function createDatabase(serverUrl = inject('postgresUrl'), template = 'template0') {
  const name = `test_${randomBytes(6).toString('hex')}`;
  const admin = adminOf(serverUrl);
  const [{ version }] = await admin`select current_setting('server_version_num')::int as version`;
  // The default from PostgreSQL 15 on writes the whole copy to the log, which every replication slot must then read.
  await admin.unsafe(`create database ${name} template ${template} ${version >= 150_000 ? 'strategy file_copy' : ''}`);
  const url = new URL(`/${name}`, serverUrl).href;
  return { name, url, sql: client(url) };
}

let dropper;

/** Drops a database of the suite's server after the test, so that later ones reuse its memory. Nobody waits for that. */
export function dropAfterTest(name) {
  dropper ??= postgres(inject('postgresUrl'), { max: 1 });
  onTestFinished(() => void dropper.unsafe(`drop database ${name} with (force)`).catch(() => {}));
}

/** Returns a function that makes copies of a database, which `prepare` fills once, by its URL. */
export function copiesOf(prepare) {
  let template;
  return async () => {
    template ??= createDatabase().then(({ name, url }) => prepare(url).then(() => name));
    return createDatabase(undefined, await template);
  };
}
