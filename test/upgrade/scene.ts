import { expect, onTestFinished } from 'vitest';
import { runInProcess } from '../cli/in-process.ts';
import { standIn } from '../destinations/fixtures.ts';
import { copiesOf, createDatabase } from '../support/database.ts';
import { runRelease, startRelease } from '../support/releases.ts';

export const RUN = 'run --source shop --to eventbridge:events';
export const DRAIN = `${RUN} --drain`;

/** A database and a bus, with the commands of this release and of `version`. Event "a1" belongs to aggregate "a". */
export async function createScene(version, serverUrl = undefined) {
  return sceneOn(await createDatabase(serverUrl), version);
}

const migratedBy = {};

/** As `createScene`, after `version`'s migrate. */
export async function createMigratedScene(version) {
  migratedBy[version] ??= copiesOf((DATABASE_URL) => runRelease(version, ['migrate'], { DATABASE_URL }));
  return sceneOn(await migratedBy[version](), version);
}

async function sceneOn({ url, sql, name }, version) {
  const aws = await standIn({ buses: ['events'] });
  const env = { ...aws.env, DATABASE_URL: url };
  const put = (event, { table = 'outbox', on = sql, delayed = false } = {}) =>
    on.unsafe(`insert into ${table} (aggregate_id, event_type, payload ${delayed ? ', relay_deliver_at' : ''})
      values ('${event.replace(/\d+$/, '')}', '${event}', '{}' ${delayed ? ", now() + interval '1 h'" : ''})`);
  const events = () => aws.accepted.map(({ body }) => JSON.parse(body));
  return {
    ...{ url, sql, name, aws, env, put, events },
    old: (line) => runRelease(version, line.split(' '), env),
    /** `printed` grows while it runs. */
    startOld(line) {
      const { child, done } = startRelease(version, line.split(' '), env);
      const kill = () => child.kill('SIGKILL') && done;
      onTestFinished(async () => void (await kill()));
      const running = { printed: '', done, kill };
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (text) => {
          running.printed += text;
        });
      }
      return running;
    },
    async command(line) {
      const { code, stdout, stderr } = await runInProcess(line.split(' '), env);
      // 2 means done, with parked events.
      expect([0, 2], stderr).toContain(code);
      return stdout;
    },
    /** Commits `first` and then `second`, which was inserted before it. */
    cross: (first, second, table = 'outbox') =>
      sql.begin(async (on) => {
        await put(second, { table, on });
        await put(first, { table });
      }),
    /** The numbers of an aggregate's events, in the order in which the bus took them. */
    sent: (aggregate) =>
      events().flatMap(({ subject, type }) => (subject === aggregate ? Number(type.slice(subject.length)) : [])),
    idOf: async (event) => (await sql`select id from outbox where event_type = ${event}`)[0].id,
    /** As if the leases of a killed relay had run out. */
    endLeases: () => sql`update outbox set relay_claimed_at = now() - interval '1 h', relay_held_until = now()
      where relay_claimed_by is not null and published_at is null`,
  };
}

/** Leaves rows in every state, by the commands of one release, which `run` and `start` call. */
export async function storeEveryState({ sql, aws, put, cross, idOf, endLeases }, run, start) {
  await sql`insert into outbox (aggregate_id, event_type, payload) values ('parked', 'parked1', to_jsonb(repeat('x', 2000000)))`;
  for (const event of ['parked2', 'replayed2', 'replayed3']) await put(event);
  await run(DRAIN);

  await cross('leased1', 'leased2');
  let hanging = true;
  aws.intercept((call) => (hanging && call.action === 'PutEvents' ? new Promise(() => {}) : undefined));
  const relay = start(RUN);
  await expect
    .poll(() => sql`select from outbox where aggregate_id = 'leased' and relay_claimed_by is not null`)
    .toHaveLength(2);
  await relay.kill();
  hanging = false;
  await endLeases();

  for (const event of ['leased3', 'replayed1', 'discarded1', 'discarded2']) await put(event);
  await run('replay --aggregate replayed --yes');
  await put('replayed4');
  await cross('pending1', 'pending2');
  for (const event of ['delayed2', 'postponed1']) await put(event, { delayed: true });
  await put('delayed1');
  await run(`discard ${await idOf('discarded1')} ${await idOf('postponed1')} --yes`);
  aws.accepted.length = 0;
}

/** What `storeEveryState` left is delivered by another release: in order, and nothing before its time. */
export async function expectEveryState({ sql, put, sent, events, idOf }, run, replayed = [1, 2, 3, 4]) {
  await put('pending3');
  await run(DRAIN);
  const aggregates = ['pending', 'leased', 'replayed', 'delayed', 'discarded', 'parked', 'postponed'];
  expect(aggregates.map(sent)).toEqual([[1, 2, 3], [1, 2, 3], replayed, [1], [2], [], []]);

  await sql`update outbox set payload = '{}' where event_type = 'parked1'`;
  await sql`update outbox set relay_deliver_at = now() where event_type = 'delayed2'`;
  await run(`retry ${await idOf('parked1')} --yes`);
  await run(DRAIN);
  expect(['delayed', 'discarded', 'parked', 'postponed'].map(sent)).toEqual([[1, 2], [2], [1, 2], []]);
  expect(await sql`select from outbox where published_at is null and relay_discarded_at is not null`).toHaveLength(2);
  const sequences = events().flatMap(({ subject, sequence }) => (subject === 'leased' ? sequence : []));
  expect(sequences).toEqual(sequences.toSorted());
}
