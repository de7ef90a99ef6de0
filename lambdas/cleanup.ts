import type { Context } from 'aws-lambda';
import { OutboxError } from '../lib/errors.ts';
import { withDatabase } from '../lib/lambda/database.ts';
import { withInvocation } from '../lib/lambda/invocation.ts';
import { emitMetrics } from '../lib/lambda/metrics.ts';
import { fromEnvironment, functionSettings } from '../lib/lambda/settings.ts';
import { cleanUpAll } from '../lib/operations/cleanup/cleanup.ts';
import { isReplica } from '../lib/store/replica.ts';

export async function handler(_event: unknown, context: Context): Promise<{ deleted: number }> {
  const settings = fromEnvironment(functionSettings);
  const { name, table } = settings;
  return withInvocation(context, { name, reserveMs: 60_000 }, ({ log, signal }) =>
    withDatabase(settings, { connections: 1 }, async (sql) => {
      if (await isReplica(sql)) return { deleted: 0 };
      const { deleted, archived, notes, finished, failures } = await cleanUpAll(sql, table, {
        stack: settings,
        signal,
      });
      emitMetrics(name, { Deleted: deleted });
      log.info('Cleanup has ended', { deleted, archived, notes: notes.join(' ') });
      for (const reason of failures) log.error('An outbox could not be cleaned up', { reason });
      if (finished && failures.length === 0) return { deleted };
      // Failing is how a function with no outbound route gets Lambda to start it again.
      const problem = finished ? `Cleanup failed for ${failures.length} of the outboxes.` : 'Cleanup ran out of time.';
      throw new OutboxError('CLEANUP_BEHIND', problem, 'The next attempt carries on from here.');
    }),
  );
}
