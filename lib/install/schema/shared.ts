import { signatureOf } from '../../postgres/catalogue.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { SHARED_FUNCTIONS } from '../../store/registry.ts';
import { CLOCK, LOG_TRIGGER, LOWEST } from '../../table/relay-columns.ts';
import { inSchema, isUpToDate, relationExists, type SchemaObject } from '../plan/change.ts';

const schema = 'outbox_relay';
const functions = sqlFile<'signature' | 'trigger' | 'clock' | 'lowest'>(import.meta.url, 'functions.sql');

/** What all outboxes of a database share, in the order in which it is created. Creating one again is harmless. */
export const SHARED_OBJECTS: readonly SchemaObject[] = [
  {
    purpose: "create the relay's own schema",
    exists: relationExists({ schema, name: 'outboxes' }),
    statements: [sqlFile(import.meta.url, 'registry.sql')()],
    drop: 'drop table if exists outbox_relay.heartbeats, outbox_relay.outboxes, outbox_relay.migrations',
  },
  {
    purpose: "upgrade the relay's own schema from an earlier release",
    exists: isUpToDate({ schema, name: 'outboxes' }, 'owners'),
    statements: [sqlFile(import.meta.url, '../versions/registry-upgrade.sql')()],
  },
  {
    purpose: "create the journal of operators' changes",
    exists: relationExists({ schema, name: 'history' }),
    statements: [sqlFile(import.meta.url, 'journal.sql')()],
    drop: 'drop view if exists outbox_relay.history; drop table if exists outbox_relay.journal',
  },
  {
    purpose: 'create the commit log',
    exists: ['commits_xid_idx', 'commit_position'].map((name) => relationExists({ schema, name })).join('\nand '),
    statements: [sqlFile(import.meta.url, 'commit-log.sql')()],
    drop: 'drop table if exists outbox_relay.commits; drop sequence if exists outbox_relay.commit_position',
  },
  {
    purpose: 'create the functions that the relay calls',
    exists: `select count(distinct proname) = ${SHARED_FUNCTIONS.length} from pg_proc join pg_namespace n on n.oid = pronamespace
      where ${inSchema(schema)} and proname = any('{${SHARED_FUNCTIONS}}')`,
    statements: [functions({ signature: signatureOf('relation'), trigger: LOG_TRIGGER, clock: CLOCK, lowest: LOWEST })],
    drop: `drop function if exists ${SHARED_FUNCTIONS.map((name) => `${schema}.${name}`).join(', ')}`,
  },
];

/** Stands for all of them in a script, which cannot ask a database what it lacks. They are made in one transaction. */
export const SHARED_SCHEMA: SchemaObject = {
  purpose: 'create what all outboxes share, unless this release has done so',
  exists: relationExists({ schema, name: 'commit_position' }),
  statements: SHARED_OBJECTS.flatMap(({ statements }) => statements),
};
