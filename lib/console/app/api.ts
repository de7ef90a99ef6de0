import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { OutboxError } from '../../errors.ts';
import type { Ask } from '../../operations/perform.ts';
import type { Rights } from '../../operations/steps.ts';
import { aimed } from '../../operations/wording.ts';
import type { Failure, Question, Session } from '../protocol.ts';

/** Identifies an outbox among all that the console can reach. */
export interface OutboxRef {
  readonly group: string;
  readonly table: string;
}

export const keyOf = ({ group, table }: OutboxRef): string => JSON.stringify([group, table]);
export const nameOf = ({ group, table }: OutboxRef): string => (group ? `${group} / ${table}` : table);

async function post<Result>(
  path: string,
  body: Question | Record<string, never>,
  token = localStorage.getItem('token'),
): Promise<Result> {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const reply: { result: Result } | { error: Failure } = await fetch(path, {
    method: 'POST',
    headers,
    body: JSON.stringify(body),
  })
    .then((response) => response.json())
    .catch(() => {
      const remedy = 'If it has stopped, run "outbox-relay ui" again and open the new address.';
      throw new OutboxError('CONSOLE_UNREACHABLE', 'The console’s server does not answer.', remedy);
    });
  if ('result' in reply) return reply.result;
  const { code, problem, remedy } = reply.error;
  throw new OutboxError(code, problem, aimed(remedy, { table: body.request?.table }));
}

/** Moves the token from the address to this origin's storage, so that a view's URL is safe to share. */
export async function openSession(): Promise<Session> {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  const session = await post<Session>('/api/session', {}, given ?? undefined);
  localStorage.setItem('token', session.token);
  if (given) history.replaceState(null, '', location.pathname + location.search);
  return session;
}

/** Runs operations on one outbox or, with no table, on a whole group. */
export const askOf =
  ({ group, table }: { group: string; table?: string }): Ask =>
  (operation, request) =>
    post('/api/ask', { group, operation, request: { ...request, table } });

export const NO_RIGHTS: Rights = { change: false, repair: false, erase: false };

/** What each view of one outbox is given. */
export interface ViewProps {
  readonly outbox: OutboxRef;
  readonly ask: Ask;
  readonly rights: Rights;
  readonly params: URLSearchParams;
}

export const SessionContext = createContext<Session>({ token: '', target: '', groups: [] });
export const useSession = (): Session => useContext(SessionContext);

/** Each request through a stack invokes a function, so those are polled less often. */
export const usePollMs = (): number => (useSession().stack ? 5000 : 2000);
