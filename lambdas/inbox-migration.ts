import { migrateInbox } from '../lib/consumer/inbox/migrate.ts';
import { customResource } from '../lib/lambda/custom-resource.ts';
import { roleToAssume, withDatabase } from '../lib/lambda/database.ts';
import { inboxSettings } from '../lib/lambda/settings.ts';

export const handler = customResource(inboxSettings, {
  identify: ({ databaseHost, databasePort, databaseName, table }) =>
    `${databaseHost}:${databasePort}/${databaseName}/${table}`,
  apply: (settings) =>
    withDatabase(settings, { timeoutSeconds: 0 }, async (sql) =>
      migrateInbox(sql, { table: settings.table, role: await roleToAssume(settings) }),
    ),
});
