import { inSchema, isUpToDate, relationExists, type SchemaObject } from '../../install/plan/change.ts';
import { splitTableName } from '../../postgres/catalogue.ts';
import { dollarQuoted, identifier, literal } from '../../postgres/quote.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { DEFAULT_INBOX, inboxTables, NEWEST_COLUMN } from './tables.ts';

const createTables = sqlFile<'events' | 'sequences' | 'sagas'>(import.meta.url, 'tables.sql');
const version2 = sqlFile<'events'>(import.meta.url, 'version-2.sql');
const createFunction = sqlFile<'name' | 'signature' | 'body' | 'pinSchema'>(import.meta.url, 'function.sql');
const recordBody = sqlFile<'events' | 'sequences'>(import.meta.url, 'record.sql');
const receiveBody = sqlFile<'record' | 'receive'>(import.meta.url, 'receive.sql');

const SIGNATURES = {
  record: `(
  consumer text, source text, id text, type text default null, subject text default null, "time" text default null,
  sequence text default null, aggregatetype text default null, skip_stale boolean default false
) returns boolean`,
  receive: '(consumer text, message text, skip_stale boolean default false)\nreturns setof json',
};

/** What an inbox consists of, oldest first. Each only adds, so that earlier releases of a consumer keep working. */
export function inboxObjects(table: string = DEFAULT_INBOX): [tables: SchemaObject, ...later: SchemaObject[]] {
  const { events, sequences, sagas } = inboxTables(table);
  const { schema, name } = splitTableName(table);
  const local = (suffix: string): string => identifier(name + suffix);
  return [
    {
      purpose: 'create the inbox',
      exists: relationExists(
        { schema, name },
        "obj_description(c.oid, 'pg_class') like 'outbox-relay inbox, version %'",
      ),
      statements: [createTables({ events, sequences, sagas })],
      drop: `drop table ${events}, ${sequences}, ${sagas}`,
    },
    {
      purpose: 'bring the inbox to version 2',
      exists: isUpToDate({ schema, name }, NEWEST_COLUMN),
      statements: [version2({ events })],
    },
    inboxFunction(table, 'record', recordBody({ events: local(''), sequences: local('_sequences') })),
    inboxFunction(table, 'receive', receiveBody({ record: local('_record'), receive: local('_receive') })),
  ];
}

function inboxFunction(table: string, kind: keyof typeof SIGNATURES, body: string): SchemaObject {
  const { events, [kind]: qualified } = inboxTables(table);
  const { schema, name } = splitTableName(table);
  const pinSchema = `begin
  execute format('alter function %s set search_path = %s, pg_temp', ${literal(qualified)},
    (select relnamespace::regnamespace from pg_class where oid = ${literal(events)}::regclass));
end`;
  const block = (text: string): string => dollarQuoted(`\n${text}\n`);
  return {
    purpose: `install the inbox's ${kind} function`,
    // After a rename of the schema, the function looks in the wrong place and must be installed again.
    exists: `exists (select from pg_proc join pg_namespace n on n.oid = pronamespace
  where ${inSchema(schema)} and proname = ${literal(`${name}_${kind}`)}
    and format('search_path=%I, pg_temp', nspname) = any(proconfig))`,
    statements: [
      createFunction({ name: qualified, signature: SIGNATURES[kind], body: block(body), pinSchema: block(pinSchema) }),
    ],
    drop: `drop function if exists ${qualified}`,
  };
}
