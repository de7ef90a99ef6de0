import type { Context } from 'aws-lambda';
import { pruneInbox } from '../lib/consumer/inbox/prune.ts';
import { OutboxError } from '../lib/errors.ts';
import { withDatabase } from '../lib/lambda/database.ts';
import { withInvocation } from '../lib/lambda/invocation.ts';
import { fromEnvironment, inboxSettings } from '../lib/lambda/settings.ts';

export async function handler(_event: unknown, context: Context): Promise<{ deleted: number }> {
  const { name, table, retention, ...database } = fromEnvironment(inboxSettings);
  return withInvocation(context, { name, reserveMs: 60_000 }, async ({ log, signal }) => {
    const { deleted, finished } = await withDatabase(database, { connections: 1 }, (sql) =>
      pruneInbox(sql, { table, retention, signal }),
    );
    log.info('Pruning has ended', { deleted });
    if (finished) return { deleted };
    // Failing makes Lambda start it again.
    throw new OutboxError('CLEANUP_BEHIND', 'Pruning ran out of time.', 'The next attempt carries on from here.');
  });
}
