import { hash } from 'node:crypto';
import { LOCK_SPACE } from '../postgres/advisory-locks.ts';
import { dollarTag, literal } from '../postgres/quote.ts';
import { type SqlTemplate, sqlFile } from '../postgres/sql-file.ts';
import { microseconds, secondsBetween } from '../postgres/time.ts';
import { ROW_BACKOFF_CAP_MS } from '../relay/backoff.ts';
import { FRONT, FRONT_END, type Layout } from '../table/layout.ts';

/** In the order in which they must be created. */
const TEMPLATES = {
  scan: sqlFile<string>(import.meta.url, 'functions/scan.sql'),
  admit: sqlFile<string>(import.meta.url, 'functions/admit.sql'),
  read: sqlFile<string>(import.meta.url, 'functions/read.sql'),
  read_pieces: sqlFile<string>(import.meta.url, 'functions/read-pieces.sql'),
  claim: sqlFile<string>(import.meta.url, 'functions/claim.sql'),
  settle: sqlFile<string>(import.meta.url, 'functions/settle.sql'),
} satisfies Record<string, SqlTemplate<string>>;
const TEMPLATES_HASH = hash(
  'sha256',
  Object.values(TEMPLATES)
    .map(({ source }) => source)
    .join(),
);
const leaseState = sqlFile<'longestBackoffMs'>(import.meta.url, 'functions/lease-state.sql');
const settings = sqlFile(import.meta.url, 'functions/settings.sql');

export type FunctionName = keyof typeof TEMPLATES;

/** The lowest bigint. */
export const LOWEST_ORDER = '-9223372036854775808';
/** Larger payloads are read in pieces. */
const MAX_INLINE_BYTES = 2 ** 20;

export interface OutboxFunctions {
  /** Of all their SQL. It is part of each name, so a relay can only run the SQL that it was released with. */
  readonly fingerprint: string;
  readonly names: Readonly<Record<FunctionName, string>>;
}

/** The names of the database functions that this release's relay calls for an outbox. */
export function functionsOf(layout: Layout): OutboxFunctions {
  const fingerprint = hash('sha256', TEMPLATES_HASH + JSON.stringify(valuesOf(layout))).slice(0, 8);
  return { fingerprint, names: namesOf(layout, fingerprint) };
}

export function createFunctions(layout: Layout): string[] {
  const { names } = functionsOf(layout);
  const values = { ...valuesOf(layout), ...names };
  const quote = dollarTag(Object.values(values).join());
  return Object.entries(TEMPLATES).map(([name, template]) =>
    template({ ...values, quote, name: names[name as FunctionName] }),
  );
}

function namesOf(layout: Layout, fingerprint: string): OutboxFunctions['names'] {
  const names = Object.keys(TEMPLATES).map((name) => [name, `${layout.object(name)}_${fingerprint}`]);
  return Object.fromEntries(names);
}

const valuesOf = (layout: Layout): Record<string, string | number> => ({
  ...tableValues(layout),
  ...eventValues(layout),
});

function tableValues(layout: Layout): Record<string, string | number> {
  const t = layout.row('t');
  const { relation, number } = layout;
  const deletes = layout.mapping.published === 'delete';
  const published = layout.markPublished("now() - lease.delay_ms * interval '1 ms'");
  return {
    settings: settings(),
    table: relation,
    regclass: `${literal(relation)}::regclass`,
    number,
    sequence: literal(layout.object('turn')),
    lockSpace: LOCK_SPACE,
    key: t.key,
    queued: t.queued,
    delayed: t.delayed,
    waitingSince: t.waitingSince,
    waited: secondsBetween(t.waitingSince, 'now()'),
    leaseState: leaseState({ longestBackoffMs: ROW_BACKOFF_CAP_MS + 1000 }),
    holder: layout.leaseHolder('token'),
    clockUs: microseconds('clock'),
    dueUs: microseconds("nullif(nullif(t.relay_due_at, 'infinity'), '-infinity')"),
    lowest: `'${LOWEST_ORDER}'::bigint`,
    front: FRONT,
    frontEnd: FRONT_END,
    recentRows: 250,
    rowFaults: 'data_exception or integrity_constraint_violation or plpgsql_error or program_limit_exceeded',
    deletes: String(deletes),
    lockStrength: deletes ? 'update' : 'no key update',
    mark: deletes
      ? `delete from ${relation} t using`
      : `update ${relation} t\nset ${published},\n  relay_claimed_at = null, relay_claimed_by = null, relay_held_until = null\nfrom`,
  };
}

function eventValues(layout: Layout): Record<string, string | number> {
  const t = layout.row('t');
  const { mapping, payloadKind } = layout;
  const stored = typeof mapping.payload === 'string' ? t.column(mapping.payload) : t.text(mapping.payload);
  const isBytes = payloadKind === 'bytes';
  const sizes = layout.eventColumns.map((name) => `pg_column_size(${t.column(name)})`);
  return {
    id: t.id,
    type: t.text(mapping.type),
    aggregateType: t.aggregate(mapping.aggregateType),
    aggregateId: t.aggregate(mapping.aggregateId),
    time: t.time,
    headers: t.text(mapping.headers),
    payload: t.payload,
    problem: t.problem,
    storedBytes: `greatest(0, ${sizes.join(', ')})`,
    // Known without fetching the payload, and enough to turn away one that is far too large.
    leastBytes: `coalesce(${isBytes ? 'octet_length' : 'pg_column_size'}(${stored}), 0)`,
    payloadBytes: isBytes ? "length(rtrim(payload, '=')) * 3 / 4" : 'octet_length(payload)',
    payloadAsBytes: isBytes ? stored : `convert_to(${t.payload}, 'UTF8')`,
    inlineBytes: MAX_INLINE_BYTES,
  };
}
