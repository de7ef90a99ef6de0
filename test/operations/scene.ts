import { vi } from 'vitest';
import { perform } from '../../lib/operations/perform.ts';
import { finish as finishSteps } from '../../lib/operations/steps.ts';
import { runInProcess } from '../cli/in-process.ts';
import { createScene } from '../relay/scene.ts';

export const SHOP = { source: 'shop', to: 'eventbridge:shop' };

/** Runs operations on a table as the command does, long ones to their end. */
export function operatorOf(pool, table = 'outbox') {
  const ask = (name, request = {}, deployment = undefined) =>
    perform({ sql: async () => pool, table, deployment }, name, request);

  const preview = (name, chosen = {}) => ask(`preview${name[0].toUpperCase()}${name.slice(1)}`, chosen);
  /** Takes a preview's request, or else previews what is chosen first. */
  const finish = async (name, request = {}) =>
    finishSteps(ask, name, request.change ? request : (await preview(name, request)).request);
  return { ask, finish, discard: (chosen) => finish('discard', chosen), replay: (chosen) => finish('replay', chosen) };
}

export async function createOperatorScene(standInOptions = {}) {
  const scene = await createScene(standInOptions);
  const { sql, pool, aws, url } = scene;
  const named = (name) => sql`payload->>'name' = ${name}`;
  return {
    ...scene,
    ...operatorOf(pool),
    idOf: async (name) => (await sql`select id from outbox where ${named(name)}`)[0].id,
    /** Has the bus refuse these events, and drains the rest. */
    async poison(...names) {
      const refusal = { code: 'MalformedDetail', message: 'Detail is malformed.' };
      scene.onSend(() => ({
        failEntry: ({ body }) => (names.includes(JSON.parse(body).data.name) ? refusal : undefined),
      }));
      await scene.drain();
      aws.intercept();
    },
    command: (...args) => runInProcess(args, { ...aws.env, DATABASE_URL: url }),
  };
}

export const idsOf = (events) => events.map(({ id }) => id);

/** Turns the pages to the end, and runs `meanwhile` after each. */
export async function allPages(ask, request, meanwhile = () => {}) {
  const events = [];
  for (let page = { next: undefined }; page.next !== null; await meanwhile(page)) {
    page = await ask('list', { ...request, after: page.next });
    events.push(...page.events);
  }
  return events;
}

/** Rows that the relay published `age` ago, each a second older than the next. */
export function fillHistory(sql, count, age) {
  return sql`insert into outbox (aggregate_id, event_type, payload, published_at, relay_sequence)
    select 'h' || g % 7, 'old', jsonb_build_object('name', concat('h', g % 7, '/', g)),
      now() - ${age}::text::interval - (${count}::int - g) * interval '1 s', 1500000000000000 + g
    from generate_series(1, ${count}::int) g`;
}

/** Holds a lock on the rows that `where` names, until the returned function is called. */
export async function lockRows(sql, where) {
  const holder = await sql.reserve();
  await holder`begin`;
  await holder.unsafe(`select from outbox where ${where} for update`);
  return async () => {
    await holder`rollback`;
    holder.release();
  };
}

/** Makes each step of a change end after one batch, as if its time were up. */
export async function withShortSteps(work) {
  let now = performance.now();
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => (now += 200_000));
  return work().finally(() => clock.mockRestore());
}
