-- Prepares "public"."outbox" for outbox-relay. Run it as the table's owner, and stop at the first error.

begin;

-- Create the relay's own schema.
-- The relay's own tables. A schema of their own keeps ORMs away from them.
create schema if not exists outbox_relay;

-- The format versions that have been applied to this schema.
create table outbox_relay.migrations (
  version int primary key,
  applied_at timestamptz not null default now()
);

-- One row for each outbox table.
create table outbox_relay.outboxes (
  -- Part of the name of each of its indexes, functions and sequences.
  number int primary key,
  -- A regclass follows a rename, and is dumped and replicated by name.
  relation regclass not null unique,
  -- Which column holds which part of an event.
  mapping jsonb not null,
  -- The format version that has been applied in full; 0 while the first migration is under way.
  version int not null default 0,
  -- The fingerprint of the functions that were installed last.
  routines text,
  commit_order boolean not null,
  -- Columns that the table had before, and that uninstall leaves.
  kept_columns jsonb not null,
  -- The roles that migrations grant privileges to.
  grantees jsonb not null default '[]',
  -- The binding. A relay with another source or destination is refused.
  source text,
  destination text,
  paused_at timestamptz,
  pause_reason text,
  -- Why the relay is stopped or failing.
  trouble text,
  trouble_at timestamptz,
  -- As the stack that owns the outbox states them, so that a cleanup from anywhere else honours them.
  retention text,
  archive_bucket text,
  -- Every destination that a stack has been deployed with, so that rolling back to one cannot fail on it.
  deployed_to text[] not null default '{}',
  constraint bound_whole check ((source is null) = (destination is null))
);

-- When each relay was last alive.
create table outbox_relay.heartbeats (
  outbox int not null references outbox_relay.outboxes on delete cascade,
  slot text not null,
  relay text not null,
  started_at timestamptz not null,
  seen_at timestamptz not null,
  stopped boolean not null,
  events_per_second float8 not null,
  primary key (outbox, slot)
);

-- The rows that a retry, discard or replay has picked. Unlogged, because a list that is lost is made again.
create unlogged table outbox_relay.worklists (
  id uuid not null,
  part int not null,
  made_at timestamptz not null default now(),
  locators text[] not null,
  primary key (id, part)
);

insert into outbox_relay.migrations (version) values (1);

-- Bring the relay's own schema to version 2.
-- Format version 2 only adds, so release 0.1.0 still runs on it.
alter table outbox_relay.outboxes
  -- The error code that goes with "trouble", if it has one.
  add column if not exists trouble_code text,
  -- What paused the outbox. "pause_reason" is only for people to read.
  add column if not exists pause_cause text,
  -- Set when a table is first bound under a pattern. It keeps the tenants' FIFO ids apart.
  add column if not exists key_scope text,
  -- When a destination that deduplicates was last seen to have no subscriber. It is part of each deduplication id.
  add column if not exists unsubscribed_at timestamptz;

alter table outbox_relay.heartbeats
  -- The fingerprint of the functions that the relay calls, a space, and the relay's id. An upgrade keeps the
  -- functions that are in use. Release 0.1.0 leaves this as it finds it, so the id then differs from "relay".
  add column if not exists functions text,
  -- A hash of a scheduled relay's code and settings. A relay with another revision takes its slot without waiting.
  add column if not exists revision text;

-- The commit-order trigger never fails a writer. When it cannot keep the order it adds a row here, and the relay
-- stops that outbox until migrate has repaired the cause. A random key makes no writer wait for another.
create table if not exists outbox_relay.order_faults (
  id uuid primary key default gen_random_uuid(),
  outbox int not null,
  reason text not null,
  -- Where the event is, the order that it has, and the order that migrate is to give it.
  row_table oid,
  row_ctid tid,
  relay_order bigint,
  commit_order bigint,
  at timestamptz not null default now()
);
create index if not exists order_faults_outbox_idx on outbox_relay.order_faults (outbox);

-- An audit log of the parked events whose payload an operator has replaced.
create table if not exists outbox_relay.repairs (
  number bigint generated always as identity primary key,
  outbox int not null references outbox_relay.outboxes on delete cascade,
  event_id text not null,
  repaired_at timestamptz not null default now(),
  repaired_by text not null default session_user,
  payload_kind text not null,
  old_payload text
);

-- Changes settings until the end of the transaction. Unlike SET, a function call does not pin RDS Proxy.
create or replace function outbox_relay.set_local(settings jsonb) returns void
language plpgsql as $$
begin
  perform pg_catalog.set_config(key, value, true) from pg_catalog.jsonb_each_text(settings);
end
$$;

-- Each claim makes the next two checks. They are shared, so that a connection plans them once for all its outboxes.
-- The signature changes with a table's name, and with any column's name, type or nullability.
create or replace function outbox_relay.signature_of(relation oid) returns text
language plpgsql as $$
begin
  return (select md5(pg_identify_object_as_address('pg_class'::regclass, relation, 0)::text
      || string_agg(row(a.attname, a.atttypid, a.atttypmod, a.attnotnull)::text, '' order by a.attnum))
    from pg_attribute a where a.attrelid = relation and a.attnum > 0 and not a.attisdropped);
end
$$;

-- True if the outbox wants no commit-order trigger, or if the trigger fires, runs as the table's owner, could report
-- a fault, and has reported none.
create or replace function outbox_relay.keeps_commit_order(outbox_number int) returns boolean
language plpgsql as $$
begin
  return (
    select o.mapping ->> 'aggregateId' is null or not o.commit_order or exists (
        select from pg_trigger g join pg_proc f on f.oid = g.tgfoid join pg_class c on c.oid = g.tgrelid
        where g.tgrelid = o.relation and g.tgname = 'outbox_relay_commit_order' and g.tgenabled in ('A', 'O')
          and f.proowner = c.relowner and has_schema_privilege(f.proowner, 'outbox_relay', 'usage')
          and has_table_privilege(f.proowner, 'outbox_relay.order_faults'::regclass, 'insert'))
      and not exists (select from outbox_relay.order_faults f where f.outbox = o.number)
      and not exists (
        select from pg_partition_tree(o.relation) part join pg_trigger g on g.tgrelid = part.relid
        where g.tgname = 'outbox_relay_commit_order' and g.tgenabled not in ('A', 'O'))
    from outbox_relay.outboxes o where o.number = outbox_number);
end
$$;

insert into outbox_relay.migrations (version) values (2) on conflict do nothing;

-- Create the table.
create table "public"."outbox" (
  id uuid not null default gen_random_uuid() primary key,
  aggregate_type text,
  aggregate_id text,
  event_type text not null,
  payload jsonb not null,
  headers jsonb,
  created_at timestamptz not null default now(),
  published_at timestamptz)
with (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000,
  vacuum_index_cleanup = on, vacuum_truncate = off);

-- Register the table.
insert into outbox_relay.outboxes (number, relation, commit_order, kept_columns, mapping)
values (1, '"public"."outbox"'::regclass, true, '[]', '{
  "id": "id",
  "type": "event_type",
  "payload": "payload",
  "aggregateId": "aggregate_id",
  "aggregateType": "aggregate_type",
  "headers": "headers",
  "createdAt": "created_at",
  "published": {
    "column": "published_at"
  }
}');

-- A schema-only copy of a database has lost these rows.
insert into outbox_relay.migrations (version) select generate_series(1, 2) on conflict do nothing;

-- Create the sequence that numbers events as they are sent.
create sequence if not exists outbox_relay.turn_1;

-- Create the sequence that tells a relay of new work.
create sequence if not exists outbox_relay.commit_ticket_1;

-- Install the database functions.
-- Reads one page of the pending rows, oldest first, and names the aggregates that a claim should look at.
-- It takes no lease, so it can run beside a claim however many dead rows it has to step over.
create or replace function outbox_relay.scan_1_75bb1494(
  relay text, lost_tokens text[], lease_ms float8,
  after_order bigint, max_rows int,
  -- On the first page of a pass, the earliest due time to look for. Otherwise null.
  due_since timestamptz,
  -- Aggregates known to have had rows at or before after_order, and the lowest order of each.
  old_keys bigint[], old_orders bigint[],
  -- If set, the aggregates with rows before this order are returned too, each with its lowest order.
  horizon bigint,
  out keys bigint[], out last_order bigint, out rows_read int, out leased_here boolean, out leased_elsewhere boolean,
  out low_keys bigint[], out low_orders bigint[], out first_due text, out due_in_ms float8,
  out clock_us bigint, out elapsed_ms float8)
language plpgsql
-- An outbox swings between empty and millions of rows faster than its statistics follow, so the planner is left only
-- the plans whose cost follows the batch. With sorting off, a lookup's ORDER BY names its index: without one, a scan of
-- any partial index that was last seen empty looks as cheap.
-- Settings on a function work through a pooler, and do not pin RDS Proxy.
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off set work_mem = '16MB'
-- A policy that would hide rows is then an error, instead of an outbox that looks empty.
set row_security = off
set lock_timeout = '500ms'
as $body$
#variable_conflict use_variable
declare
  lease interval := lease_ms * interval '1 ms';
  clock timestamptz := clock_timestamp();
  due timestamptz;
begin
  -- A table that is being altered must not keep a connection from the other outboxes.
  lock table "public"."outbox" in access share mode nowait;

  with page as materialized (
    select coalesce(hashtextextended(t."aggregate_id"::text collate "C",
        coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)), hashint8extended(t.relay_order, 0), 0)
        as key, t.relay_order, case
  when t.relay_parked_at is not null then 'parked'
  when coalesce(t.relay_held_until, t.relay_claimed_at + lease, clock) <= clock
    or t.relay_claimed_by::text = any(lost_tokens) then 'free'
  when starts_with(t.relay_claimed_by::text, relay) then 'mine'
  -- A lease that starts in the future, or a wait longer than any backoff, dates from before the clock stepped back.
  when t.relay_claimed_by is not null then case when t.relay_claimed_at > clock + lease then 'free' else 'leased' end
  when t.relay_held_until > clock + interval '21000 ms' then 'free'
  else 'waiting'
end as state
    from "public"."outbox" t
    -- "+ 0" selects the index on the order alone.
    where t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null and t.relay_order +
        0 > after_order
    order by t.relay_order + 0 fetch first (max_rows) rows with ties
  ), old as materialized (
    select known.key, head.* from unnest(old_keys, old_orders) known(key, lowest), lateral (
      select t.relay_order, case
  when t.relay_parked_at is not null then 'parked'
  when coalesce(t.relay_held_until, t.relay_claimed_at + lease, clock) <= clock
    or t.relay_claimed_by::text = any(lost_tokens) then 'free'
  when starts_with(t.relay_claimed_by::text, relay) then 'mine'
  -- A lease that starts in the future, or a wait longer than any backoff, dates from before the clock stepped back.
  when t.relay_claimed_by is not null then case when t.relay_claimed_at > clock + lease then 'free' else 'leased' end
  when t.relay_held_until > clock + interval '21000 ms' then 'free'
  else 'waiting'
end as state
      from "public"."outbox" t
      where t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null and
          coalesce(hashtextextended(t."aggregate_id"::text collate "C",
          coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)), hashint8extended(t.relay_order, 0),
          0) = known.key and t.relay_order between known.lowest and after_order
      order by t.relay_order limit 1) head
  ), aggregate as (
    select seen.key, min(seen.relay_order) as lowest, bool_or(seen.state in ('free', 'waiting')) as wanted,
      bool_or(seen.state = 'mine') as mine, bool_or(seen.state = 'leased') as leased
    from (select * from old union all select * from page) seen group by seen.key order by 2
  )
  select array_agg(a.key) filter (where a.wanted), bool_or(a.mine), bool_or(a.leased),
    array_agg(a.key) filter (where a.lowest < horizon), array_agg(a.lowest) filter (where a.lowest < horizon),
    (select max(page.relay_order) from page), (select count(*) from page)
  into keys, leased_here, leased_elsewhere, low_keys, low_orders, last_order, rows_read
  from aggregate a;

  if due_since is not null then
    due := (select t.relay_deliver_at from "public"."outbox" t
      where t.relay_deliver_at is not null and t.relay_discarded_at is null and t."published_at" is null and
          t.relay_deliver_at >= due_since order by t.relay_deliver_at limit 1);
    -- A row with no order, such as one from before adoption that is pending again, joins its queue as a due row does.
    if exists (
      select from "public"."outbox" t where t."published_at" is null and t.relay_discarded_at is null and
          t.relay_deliver_at is null and t.relay_order + 0 is null order by t.relay_order + 0 offset 0
    ) then
      due := least(due, clock);
    end if;
    first_due := case when due <= clock then to_json(due) #>> '{}' end;
    due_in_ms := case when due <= clock then 0
      when due < clock + interval '1 day' then 1000 * date_part('epoch', due - clock) end;
  end if;

  clock_us := (extract(epoch from clock) * 1000000)::bigint;
  elapsed_ms := 1000 * date_part('epoch', clock_timestamp() - clock);
end
$body$;

-- Puts the delayed rows that have come due, and any row with no order, at the end of their queues.
-- Until then they are in an index of their own, and cost a claim nothing. The caller holds the outbox's claim lock.
create or replace function outbox_relay.admit_1_75bb1494(
  due_since timestamptz, max_rows int, out admitted int, out blocked_by text)
language plpgsql
-- An outbox swings between empty and millions of rows faster than its statistics follow, so the planner is left only
-- the plans whose cost follows the batch. With sorting off, a lookup's ORDER BY names its index: without one, a scan of
-- any partial index that was last seen empty looks as cheap.
-- Settings on a function work through a pooler, and do not pin RDS Proxy.
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off set work_mem = '16MB'
-- A policy that would hide rows is then an error, instead of an outbox that looks empty.
set row_security = off
set lock_timeout = '500ms'
as $body$
#variable_conflict use_variable
declare
  clock timestamptz := clock_timestamp();
  tables oid[];
  ctids tid[];
  last_order bigint;
  done int := 0;
  size int;
begin
  select array_agg(due.tableoid), array_agg(due.ctid) into tables, ctids from (
    select * from (
      select t.tableoid, t.ctid from "public"."outbox" t where t."published_at" is null and t.relay_discarded_at is
          null and t.relay_deliver_at is null and t.relay_order + 0 is null
      order by t.relay_order + 0 limit max_rows for no key update skip locked) unordered
    union all
    select * from (
      select t.tableoid, t.ctid from "public"."outbox" t
      where t.relay_deliver_at is not null and t.relay_discarded_at is null and t."published_at" is null and
          t.relay_deliver_at between due_since and clock
      order by t.relay_deliver_at, t.relay_order limit max_rows for no key update skip locked) delayed) due;
  size := coalesce(cardinality(ctids), 0);
  admitted := 0;
  if size = 0 and exists (
    select from "public"."outbox" t where t.relay_deliver_at is not null and t.relay_discarded_at is null and
        t."published_at" is null and t.relay_deliver_at between due_since and clock
    order by t.relay_deliver_at offset 0
  ) then
    blocked_by := 'another transaction holds a lock on a row that is due';
  end if;

  -- An order lies ahead of the clock only after the clock has stepped back.
  last_order := coalesce((
    select t.relay_order from "public"."outbox" t where t."published_at" is null and t.relay_discarded_at is null and
        t.relay_deliver_at is null and t.relay_order + 0 > (extract(epoch from clock) * 1000000)::bigint
    order by t.relay_order + 0 desc limit 1), (extract(epoch from clock) * 1000000)::bigint);

  -- All at once, unless the service's constraints or triggers refuse a row. Halving then finds it.
  while done < cardinality(ctids) loop
    begin
      update "public"."outbox" t
      set relay_order = last_order + done + due.n, relay_deliver_at = null,
        relay_due_at = greatest(t.relay_deliver_at, coalesce(t.relay_due_at, t."created_at"))
      from unnest(tables[done + 1:done + size], ctids[done + 1:done + size]) with ordinality due(tableoid, ctid, n)
      where t.ctid = due.ctid and t.tableoid = due.tableoid;
      admitted := admitted + least(size, cardinality(ctids) - done);
      done := done + size;
      size := size * 2;
    exception when data_exception or integrity_constraint_violation or plpgsql_error or program_limit_exceeded then
      size := least(size, cardinality(ctids) - done) / 2;
      if size = 0 then
        blocked_by := 'the table refuses an update of a pending row: ' || sqlerrm;
        done := done + 1;
        size := 1;
      end if;
    end;
  end loop;
end
$body$;

-- Reads the rows that a claim has leased, holding no row lock. Compression hides a payload's size until it is text, so
-- both limits apply row by row. A row over max_row_bytes comes back with its size but no event, and rows past max_bytes
-- with neither.
create or replace function outbox_relay.read_1_75bb1494(
  signature text, token text, ctids tid[], only_sequences bigint[], max_bytes int, max_row_bytes int)
returns table (
  key text, ctid text, "order" text, sequence text, turn text, attempts int, bytes float8,
  id text, type text, "aggregateType" text, "aggregateId" text, "time" text, headers text, payload text,
  large boolean, problem text)
language plpgsql
-- An outbox swings between empty and millions of rows faster than its statistics follow, so the planner is left only
-- the plans whose cost follows the batch. With sorting off, a lookup's ORDER BY names its index: without one, a scan of
-- any partial index that was last seen empty looks as cheap.
-- Settings on a function work through a pooler, and do not pin RDS Proxy.
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off set work_mem = '16MB'
-- A policy that would hide rows is then an error, instead of an outbox that looks empty.
set row_security = off
set lock_timeout = '500ms'
as $body$
#variable_conflict use_variable
declare
  total float8 := 0;
  small boolean;
  relation oid;
begin
  if signature is not null then
    lock table "public"."outbox" in access share mode;
    -- The table was altered after the claim, so the relay would misread its rows.
    if outbox_relay.signature_of('"public"."outbox"'::regclass) <> signature then return; end if;
  end if;

  for relation, small, key, ctid, "order", sequence, turn, attempts,
    id, type, "aggregateType", "aggregateId", "time", headers, payload, problem
  in
    select t.tableoid, t.relay_small, coalesce(hashtextextended(t."aggregate_id"::text collate "C",
        coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)), hashint8extended(t.relay_order, 0),
        0)::text, t.ctid::text, t.relay_order::text, t.relay_sequence::text,
      -- The same on every retry, and new after a replay.
      case when (extract(epoch from nullif(nullif(t.relay_due_at, 'infinity'), '-infinity')) * 1000000)::bigint >
          t.relay_sequence then (extract(epoch from nullif(nullif(t.relay_due_at, 'infinity'), '-infinity')) *
          1000000)::bigint::text end, coalesce(t.relay_attempts, 0),
      case when t.relay_small then coalesce(t."id"::text, t."relay_sequence"::text) end,
      case when t.relay_small then coalesce(t."event_type"::text, '') end,
      case when t.relay_small then t."aggregate_type"::text end,
      case when t.relay_small then t."aggregate_id"::text end,
      case when t.relay_small then
          to_char(timestamptz_smaller(timestamptz_larger(coalesce(least(greatest(coalesce(t."created_at", now()),
          '0001-01-01Z'), '9999-12-31 23:59:59.999999Z')), '0001-01-01Z'), '9999-12-31 23:59:59.999999Z') at time zone
          'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') end,
      case when t.relay_small then t."headers"::text end,
      case when t.relay_small then t."payload"::text end,
      case when t.relay_small then coalesce(null::text) end
    from (
      -- A loop fetches rows ahead, so only those that cannot expand to much are read here.
      select t.tableoid, t.ctid, t.*, max_bytes > 0 and greatest(0, pg_column_size(t."id"),
          pg_column_size(t."event_type"), pg_column_size(t."aggregate_type"), pg_column_size(t."aggregate_id"),
          pg_column_size(t."headers"), pg_column_size(t."payload")) <= 8192 as relay_small
      from "public"."outbox" t
      where t.ctid = any(ctids) and t.relay_claimed_by::text = token
        and (only_sequences is null or t.relay_sequence = any(only_sequences))
      order by t.relay_order, t.relay_sequence offset 0) t
  loop
    if small and total < max_bytes then
      bytes := greatest(octet_length(payload), octet_length(concat(id, type, "aggregateType", "aggregateId",
          headers)));
    elsif total < max_bytes then
      select coalesce(pg_column_size(t."payload"), 0) into bytes from "public"."outbox" t where t.ctid = ctid::tid and
          t.tableoid = relation;
      if bytes <= max_row_bytes then
        select coalesce(t."id"::text, t."relay_sequence"::text), coalesce(t."event_type"::text, ''),
            t."aggregate_type"::text, t."aggregate_id"::text,
          to_char(timestamptz_smaller(timestamptz_larger(coalesce(least(greatest(coalesce(t."created_at", now()),
              '0001-01-01Z'), '9999-12-31 23:59:59.999999Z')), '0001-01-01Z'), '9999-12-31 23:59:59.999999Z') at time
              zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
          t."headers"::text, t."payload"::text, coalesce(null::text)
        into id, type, "aggregateType", "aggregateId", "time", headers, payload, problem
        from "public"."outbox" t where t.ctid = ctid::tid and t.tableoid = relation;
        bytes := greatest(octet_length(payload), octet_length(concat(id, type, "aggregateType", "aggregateId",
            headers)));
      end if;
    else
      bytes := null;
    end if;

    if bytes <= 1048576 and bytes <= max_row_bytes then
      large := null;
    elsif bytes <= max_row_bytes then
      -- As one string it would take several times its size in the relay's memory, so it is fetched in pieces.
      large := octet_length(payload) > 1048576;
      if large then payload := null; end if;
    else
      id := null; type := null; "aggregateType" := null; "aggregateId" := null; headers := null; payload := null;
    end if;
    total := total + coalesce(bytes, 0);
    return next;
  end loop;
end
$body$;

-- A leased row's payload in pieces of hex. The first row has none, and says what the payload holds.
create or replace function outbox_relay.read_pieces_1_75bb1494(place tid, sequence bigint, max_bytes int, column_kind
    text)
returns table (kind varchar, piece text)
language plpgsql
-- An outbox swings between empty and millions of rows faster than its statistics follow, so the planner is left only
-- the plans whose cost follows the batch. With sorting off, a lookup's ORDER BY names its index: without one, a scan of
-- any partial index that was last seen empty looks as cheap.
-- Settings on a function work through a pooler, and do not pin RDS Proxy.
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off set work_mem = '16MB'
-- A policy that would hide rows is then an error, instead of an outbox that looks empty.
set row_security = off
set lock_timeout = '500ms'
as $body$
#variable_conflict use_variable
declare
  -- Appending nothing expands a compressed value once, instead of once for each piece.
  whole bytea := (select convert_to(t."payload"::text, 'UTF8') || '' from "public"."outbox" t where t.ctid = place and
      t.relay_sequence = sequence);
begin
  if whole is null or length(whole) > max_bytes then return; end if;
  kind := column_kind;
  if kind <> 'json' then
    begin
      perform convert_from(whole, 'UTF8')::json;
      kind := 'json';
    exception when data_exception or program_limit_exceeded then null;
    end;
  end if;
  return next;
  for start in 1..length(whole) by 32768 loop
    piece := encode(substr(whole, start, 32768), 'hex');
    return next;
  end loop;
end
$body$;

-- Leases the first free rows of the aggregates that were written to last, and then of those in `keys`.
-- The keys are only hints: each aggregate is read from its first pending row, so none is ever taken out of turn.
create or replace function outbox_relay.claim_1_75bb1494(
  -- What the relay believes of the outbox. Nothing is leased unless all of it still holds.
  source text, destination text, signature text, mapping jsonb,
  -- Every token of a relay starts with its id. Rows leased under a lost token, whose reply never came, are free.
  relay text, token text, lost_tokens text[], lease_ms float8,
  keys bigint[], recent_ms float8, skipped_keys bigint[], due_since timestamptz, max_rows int, max_run int,
  -- Under an old snapshot, published rows stay in the indexes. If `floor` is set, the relay knows that no pending row
  -- lies before it but those of `low_keys`, from their `low_orders` on, unless the clock is behind `floor_clock`.
  floor bigint, floor_clock bigint, low_keys bigint[], low_orders bigint[],
  -- Events of up to this size in all are returned, which saves a statement.
  inline_bytes int)
-- The reply must fit a socket's buffer: the locks are held until it is sent, and the relay may be frozen.
returns json
language plpgsql
-- An outbox swings between empty and millions of rows faster than its statistics follow, so the planner is left only
-- the plans whose cost follows the batch. With sorting off, a lookup's ORDER BY names its index: without one, a scan of
-- any partial index that was last seen empty looks as cheap.
-- Settings on a function work through a pooler, and do not pin RDS Proxy.
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off set work_mem = '16MB'
-- A policy that would hide rows is then an error, instead of an outbox that looks empty.
set row_security = off
set lock_timeout = '500ms'
as $body$
#variable_conflict use_variable
declare
  lease interval := lease_ms * interval '1 ms';
  clock timestamptz := clock_timestamp();
  state text;
  unsubscribed_at timestamptz;
  blocked_by text;
  overflowed boolean := false;
  leased_elsewhere boolean := false;
  recent_keys bigint[] := '{}';
  front_keys bigint[] := '{}';
  more_keys bigint[] := '{}';
  refused_keys bigint[] := '{}';
  follows text[] := '{}';
  examined int;
  entry record;
  current_key bigint;
  taking boolean;
  run int;
  passed_unclaimed boolean;
  overtaken_keys bigint[] := '{}';
  overtaken_orders bigint[] := '{}';
  taken int := 0;
  found_keys bigint[];
  found_tables oid[];
  found_ctids tid[];
  leased_ctids tid[] := '{}';
  first_sequence bigint;
  events json;
begin
  -- Keeps the table's definition as it is checked below. A table that is being altered is tried again later.
  lock table "public"."outbox" in row exclusive mode nowait;

  if max_rows > 0 then
    -- Newest first, so that the cost does not depend on what lies behind. "+ 0" selects the index on the order alone.
    select coalesce(array_agg(distinct recent.key) filter (where recent.free and recent.key <> all(skipped_keys)),
        '{}'),
      -- If the oldest that it looked at is free, more lie behind.
      coalesce((array_agg(recent.free))[250], false)
    into recent_keys, overflowed
    from (
      select coalesce(hashtextextended(t."aggregate_id"::text collate "C",
          coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)), hashint8extended(t.relay_order, 0),
          0) as key, t.relay_held_until is null as free from "public"."outbox" t
      where t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null and t.relay_order
          + 0 > (extract(epoch from clock) * 1000000)::bigint - (recent_ms * 1000)::bigint
      order by t.relay_order + 0 desc limit 250) recent;
    if recent_keys = '{}' and keys = '{}' and due_since is null then
      return json_build_object('state', 'open', 'overflowed', overflowed);
    end if;
  end if;

  -- Claims take turns, so that two relays never split an aggregate.
  if max_rows > 0 then perform pg_advisory_xact_lock(1869968482, 1); end if;
  clock := clock_timestamp();

  select case
      when o.relation <> '"public"."outbox"'::regclass or o.mapping <> mapping
        or outbox_relay.signature_of(o.relation) <> signature then 'changed'
      when (o.source, o.destination) is distinct from (source, destination) then 'rebound'
      when o.paused_at is not null then 'paused'
      when not outbox_relay.keeps_commit_order(o.number) then 'unordered'
      else 'open' end, o.unsubscribed_at
  into state, unsubscribed_at from outbox_relay.outboxes o where o.number = 1;
  if state is distinct from 'open' or max_rows = 0 then
    return json_build_object('state', coalesce(state, 'changed'));
  end if;

  if due_since is not null then
    select overflowed or a.admitted > 0, a.blocked_by into overflowed, blocked_by from
        outbox_relay.admit_1_75bb1494(due_since, 1000) a;
  end if;
  if floor is not null then
    front_keys := array(
      select coalesce(hashtextextended(t."aggregate_id"::text collate "C",
          coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)), hashint8extended(t.relay_order, 0),
          0) from "public"."outbox" t where t."published_at" is null and t.relay_discarded_at is null and
          t.relay_deliver_at is null and t.relay_order + 0 < (-2305843009213693952)
      order by t.relay_order + 0 limit 1000);
    if cardinality(front_keys) = 1000 or (extract(epoch from clock) * 1000000)::bigint < floor_clock then floor :=
        null; end if;
  end if;

  examined := cardinality(keys);
  for entry in
    select wanted.key, wanted.n - cardinality(recent_keys) as n, queue.*
    from unnest(recent_keys || keys) with ordinality wanted(key, n), lateral (
      select * from (
        select pending.*, lag(pending.sequence) over so_far as follows,
          bool_and(pending.state = 'mine') over so_far as sent_ahead
        from (
          select t.tableoid, t.ctid, t.xmax, t.relay_order, t.relay_sequence as sequence, t.relay_error as error,
            t.relay_held_until is not null as was_claimed, case
  when t.relay_parked_at is not null then 'parked'
  when coalesce(t.relay_held_until, t.relay_claimed_at + lease, clock) <= clock
    or t.relay_claimed_by::text = any(lost_tokens) then 'free'
  when starts_with(t.relay_claimed_by::text, relay) then 'mine'
  -- A lease that starts in the future, or a wait longer than any backoff, dates from before the clock stepped back.
  when t.relay_claimed_by is not null then case when t.relay_claimed_at > clock + lease then 'free' else 'leased' end
  when t.relay_held_until > clock + interval '21000 ms' then 'free'
  else 'waiting'
end as state
          from "public"."outbox" t
          where t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null and
              coalesce(hashtextextended(t."aggregate_id"::text collate "C",
              coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)), hashint8extended(t.relay_order,
              0), 0) = wanted.key and t.relay_order >= case
            when floor is null or wanted.key = any(front_keys) then '-9223372036854775808'::bigint
            else coalesce(low_orders[array_position(low_keys, wanted.key)], floor) end
          order by t.relay_order offset 0) pending
        window so_far as (rows unbounded preceding)) marked
      -- Stepping over its own leases lets a relay go on while the rows that it has sent wait to be marked.
      where not marked.sent_ahead limit max_run) queue
    where wanted.n <= cardinality(recent_keys) or wanted.key <> all(recent_keys)
  loop
    if entry.key is distinct from current_key then
      if taken >= max_rows then
        examined := greatest(entry.n - 1, 0);
        overflowed := overflowed or entry.n <= 0;
        exit;
      end if;
      current_key := entry.key;
      taking := true;
      run := 0;
      passed_unclaimed := false;
      if entry.follows is not null then follows := follows || array[entry.key::text, entry.follows::text]; end if;
    end if;

    if entry.sequence is null then
      passed_unclaimed := true;
    elsif passed_unclaimed and entry.was_claimed then
      -- A commit that overlapped this row's has put a row ahead of it, though it may have been sent already.
      overtaken_keys := overtaken_keys || entry.key;
      overtaken_orders := overtaken_orders || entry.relay_order;
      taken := taken - run;
      run := 0;
      taking := false;
    end if;
    continue when not taking;

    -- Only a row with an xmax can be locked. SKIP LOCKED alone would jump it, so it ends the run.
    if entry.xmax <> 0 and entry.state = 'free' then
      perform from "public"."outbox" t where t.ctid = entry.ctid and t.tableoid = entry.tableoid for no key update skip
          locked;
      if not found then entry.state := 'locked'; end if;
    end if;
    if entry.state = 'free' then
      run := run + 1;
      taken := taken + 1;
      found_keys[taken] := entry.key;
      found_tables[taken] := entry.tableoid;
      found_ctids[taken] := entry.ctid;
      if run = max_run or taken = max_rows then
        more_keys := more_keys || entry.key;
        taking := false;
      end if;
    else
      taking := false;
      leased_elsewhere := leased_elsewhere or entry.state = 'leased';
      blocked_by := coalesce(blocked_by, case entry.state
        when 'waiting' then coalesce(entry.error, 'a row is waiting for its retry')
        when 'locked' then 'another transaction holds a lock on a pending row' end);
    end if;
  end loop;

  -- A row that the trigger could not put in order may have been committed since the check above, with its fault.
  if taken > 0 and exists (select from outbox_relay.order_faults f where f.outbox = 1) then
    return json_build_object('state', 'unordered');
  end if;

  if taken > 0 or overtaken_keys <> '{}' then
    -- The clock floors sequences, so that they keep growing after a restore.
    first_sequence := greatest(nextval('outbox_relay.turn_1'), (extract(epoch from clock) * 1000000)::bigint);
  end if;

  -- Moves the overtaken rows to the front of their queue, for the next claim to find them there.
  for entry in
    select o.key, max(o.relay_order) as last_order
    from unnest(overtaken_keys, overtaken_orders) o(key, relay_order) group by o.key
  loop
    begin
      update "public"."outbox" t set relay_order = (-4611686018427387904) + first_sequence + ahead.n
      from (
        select locked.*, row_number() over () as n from (
          select t.tableoid, t.ctid from "public"."outbox" t
          where t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null and
              coalesce(hashtextextended(t."aggregate_id"::text collate "C",
              coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)), hashint8extended(t.relay_order,
              0), 0) = entry.key and t.relay_order between (-2305843009213693952) and entry.last_order
            and t.relay_sequence is not null
          order by t.relay_order for no key update nowait) locked) ahead
      where t.ctid = ahead.ctid and t.tableoid = ahead.tableoid;
      get diagnostics run = row_count;
      first_sequence := first_sequence + run;
      more_keys := more_keys || entry.key;
    exception when lock_not_available or data_exception or integrity_constraint_violation or plpgsql_error or
        program_limit_exceeded then
      blocked_by := 'a pending row cannot be updated: ' || sqlerrm;
    end;
  end loop;

  if first_sequence is not null then perform setval('outbox_relay.turn_1', first_sequence + taken); end if;

  -- No indexed column changes, so the update is HOT wherever the page has room. It is one statement unless the
  -- service's constraints or triggers refuse a row. Halving then finds that row, which ends its aggregate's run.
  declare
    done int := 0;
    size int := taken;
    ended_keys bigint[] := '{}';
    slice tid[];
    expected int;
  begin
    while done < taken loop
      begin
        with chosen as materialized (
          select * from unnest(
            found_keys[done + 1:least(done + size, taken)], found_tables[done + 1:least(done + size, taken)],
            found_ctids[done + 1:least(done + size, taken)]) with ordinality c(key, tableoid, ctid, n)
          where c.key <> all(ended_keys)
        ), leased as (
          update "public"."outbox" t
          set relay_claimed_at = clock, relay_claimed_by = token, relay_held_until = clock + lease,
            relay_sequence = coalesce(t.relay_sequence, first_sequence + done + chosen.n)
          from chosen where t.ctid = chosen.ctid and t.tableoid = chosen.tableoid
          returning t.ctid
        )
        select array(select leased.ctid from leased), (select count(*) from chosen) into slice, expected;
        if cardinality(slice) < expected then raise no_data_found using message = 'it has just changed'; end if;
        leased_ctids := leased_ctids || slice;
        done := done + size;
        size := size * 2;
      exception when data_exception or integrity_constraint_violation or plpgsql_error or program_limit_exceeded then
        size := least(size, taken - done) / 2;
        if size = 0 then
          blocked_by := 'the table refuses an update of a pending row: ' || sqlerrm;
          done := done + 1;
          size := 1;
          ended_keys := ended_keys || found_keys[done];
          if sqlstate <> 'P0002' then refused_keys := refused_keys || found_keys[done]; end if;
        end if;
      end;
    end loop;
  end;

  if cardinality(leased_ctids) between 1 and inline_bytes / 500 then
    select case when bool_and(r.id is not null) and sum(r.bytes + 300) <= inline_bytes then json_agg(r) end into events
    from outbox_relay.read_1_75bb1494(null, token, leased_ctids, null, inline_bytes, inline_bytes) r;
  end if;
  return json_build_object(
    'state', state, 'events', events, 'leased', cardinality(leased_ctids),
    'ctids', case when events is null then array_to_string(leased_ctids, ' ') end,
    'follows', follows, 'examined', examined, 'moreKeys', more_keys::text[], 'refusedKeys', refused_keys::text[],
    'overflowed', overflowed, 'leasedElsewhere', leased_elsewhere, 'blockedBy', blocked_by,
    'unsubscribedAt', date_part('epoch', unsubscribed_at));
end
$body$;

-- Marks leased rows published, or releases them.
-- The token is the fence: a relay that has lost its lease changes nothing.
create or replace function outbox_relay.settle_1_75bb1494(
  published boolean, ctids tid[], orders bigint[], sequences bigint[], tokens text[],
  -- For a mark, the time since the acknowledgement. For a release, the wait before the next attempt.
  delays_ms float8[],
  -- A released row with a reason has failed. With no delay either, it is parked.
  reasons text[],
  -- Positions of the rows that were not written, and seconds that some of the published ones waited.
  out lost int[], out locked int[], out lags float8[])
language plpgsql
-- An outbox swings between empty and millions of rows faster than its statistics follow, so the planner is left only
-- the plans whose cost follows the batch. With sorting off, a lookup's ORDER BY names its index: without one, a scan of
-- any partial index that was last seen empty looks as cheap.
-- Settings on a function work through a pooler, and do not pin RDS Proxy.
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off set work_mem = '16MB'
-- A policy that would hide rows is then an error, instead of an outbox that looks empty.
set row_security = off
set lock_timeout = '500ms'
as $body$
#variable_conflict use_variable
declare
  done bigint[] := '{}';
  holding_locks boolean := false;
  referrer text;
begin
  lock table "public"."outbox" in row exclusive mode nowait;
  loop
    -- The first round takes the rows that are where the claim left them and that nobody has locked: nearly always all.
    if published then
      with marked as (
        update "public"."outbox" t
set "published_at" = (now() - lease.delay_ms * interval '1 ms'),
  relay_claimed_at = null, relay_claimed_by = null, relay_held_until = null
from unnest(ctids, sequences, tokens, delays_ms) with ordinality lease(ctid, sequence, token, delay_ms, n)
        where t.ctid = lease.ctid and t.relay_sequence = lease.sequence and t.relay_claimed_by::text = lease.token
          and coalesce(t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null, false)
              and (holding_locks or t.xmax = 0)
        returning lease.n, least(greatest(date_part('epoch', now()) - date_part('epoch', coalesce(t.relay_due_at,
            t."created_at")), 0), 1e10) - lease.delay_ms / 1000 as lag)
      select done || array_agg(marked.n),
        lags || max(marked.lag) || array_agg(marked.lag) filter (where random() * cardinality(ctids) < 20)
      into done, lags from marked;
    else
      with released as (
        update "public"."outbox" t
        set relay_claimed_at = null, relay_claimed_by = null,
          relay_held_until = coalesce(clock_timestamp() + lease.delay_ms * interval '1 ms', '-infinity'),
          relay_error = coalesce(lease.reason, t.relay_error),
          relay_attempts = case when lease.reason is null then t.relay_attempts
            else least(coalesce(t.relay_attempts, 0), 1000000000) + 1 end,
          relay_parked_at = case when lease.reason is not null and lease.delay_ms is null then now() end
        from unnest(ctids, sequences, tokens, delays_ms, reasons)
          with ordinality lease(ctid, sequence, token, delay_ms, reason, n)
        where t.ctid = lease.ctid and t.relay_sequence = lease.sequence and t.relay_claimed_by::text = lease.token
          and coalesce(t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null, false)
              and (holding_locks or t.xmax = 0)
        returning lease.n)
      select done || array_agg(released.n) into done from released;
    end if;
    exit when holding_locks or cardinality(done) = cardinality(ctids);

    -- The others are found again by their order, or at the front of their queue. Waiting for a lock would stall every
    -- aggregate, so a locked row is reported instead.
    with front as materialized (
      select t.tableoid, t.ctid, t.relay_sequence, t.relay_claimed_by::text as token from "public"."outbox" t
      where t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null and t.relay_order
          + 0 < (-2305843009213693952) and t.relay_sequence = any(sequences)
      order by t.relay_order + 0
    ), missing as materialized (
      select lease.n, located.ctid, exists (
        select from "public"."outbox" t where t.ctid = located.ctid and t.tableoid = located.tableoid
        for no key update skip locked) as ours
      from unnest(orders, sequences, tokens) with ordinality lease(relay_order, sequence, token, n)
      left join lateral (
        -- With "=" the planner would drop the ORDER BY.
        (select t.tableoid, t.ctid from "public"."outbox" t
          where t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null and
              t.relay_order + 0 between lease.relay_order and lease.relay_order
            and t.relay_sequence = lease.sequence and t.relay_claimed_by::text = lease.token
          order by t.relay_order + 0)
        union all
        select f.tableoid, f.ctid from front f where f.relay_sequence = lease.sequence and f.token = lease.token
        limit 1) located on true
    )
    select array_agg(case when m.ours then m.ctid end order by m.n),
      array_agg(m.n) filter (where m.ctid is not null and not m.ours)
    into ctids, locked from missing m;
    holding_locks := true;
  end loop;

  if holding_locks then
    lost := array(select generate_series(1, cardinality(ctids)) except select unnest(done || locked::bigint[]));
  end if;

  -- Where publishing deletes the row, a foreign key that was added after migrate would carry the delete on into the
  -- service's data. The table's lock keeps new ones out, and the error undoes the delete.
  if published and false then
    select c.conrelid::regclass into referrer from pg_constraint c
    where c.contype = 'f' and c.confdeltype in ('c', 'n', 'd')
      and '"public"."outbox"'::regclass in (c.confrelid, pg_partition_root(c.confrelid)) limit 1;
    if found then
      raise foreign_key_violation using message = format(
        'deleting it could change %s through a foreign key. Migrate with "published" left out of the mapping',
            referrer);
    end if;
  end if;
end
$body$;

update outbox_relay.outboxes set routines = '75bb1494' where number = 1;

-- Add the relay's columns.
alter table "public"."outbox"
  add column relay_order bigint,
  add column relay_sequence bigint,
  add column relay_claimed_at timestamptz,
  add column relay_claimed_by text,
  add column relay_held_until timestamptz,
  add column relay_attempts integer,
  add column relay_error text,
  add column relay_parked_at timestamptz,
  add column relay_discarded_at timestamptz,
  add column relay_deliver_at timestamptz,
  add column relay_due_at timestamptz;

-- Set the defaults of the relay's columns.
-- The clock in microseconds, so that the table depends on no other object and can be dumped or replicated alone.
-- The setting lasts for the transaction, and keeps its rows ascending when the clock ties or steps back.
-- "+ 0" is for drizzle-kit, which misreads a default that ends in a cast.
alter table "public"."outbox" alter column relay_order set default set_config('outbox_relay.last_order', greatest(
  (date_part('epoch', clock_timestamp()) * 1000000)::bigint,
  nullif(current_setting('outbox_relay.last_order', true), '')::bigint + 1)::text, true)::bigint + 0;

-- Install the trigger outbox_relay_needs_these_columns.
-- Never fires. Its column list makes an ORM's DROP COLUMN fail in its migration, not in writers' commits.
create trigger outbox_relay_needs_these_columns after update of relay_order, relay_sequence, relay_claimed_at,
    relay_claimed_by, relay_held_until, relay_attempts, relay_error, relay_parked_at, relay_discarded_at,
    relay_deliver_at, relay_due_at
on "public"."outbox" for each statement when (false) execute function suppress_redundant_updates_trigger();

alter table "public"."outbox" disable trigger outbox_relay_needs_these_columns;

-- Create the index outbox_relay_line_1_450b5e78, of each aggregate's pending events, in order.
create index outbox_relay_line_1_450b5e78 on "public"."outbox"
  ((coalesce(hashtextextended("aggregate_id"::text collate "C", coalesce(hashtextextended("aggregate_type"::text
      collate "C", 0), 0)), hashint8extended(relay_order, 0), 0)), relay_order)
  where "published_at" is null and relay_discarded_at is null and relay_deliver_at is null;

-- Create the index outbox_relay_order_1_211857ac, of the newest pending events.
create index outbox_relay_order_1_211857ac on "public"."outbox"
  ((relay_order + 0))
  where "published_at" is null and relay_discarded_at is null and relay_deliver_at is null;

-- Create the index outbox_relay_delayed_1_0bb5e908, of delayed and discarded events.
create index outbox_relay_delayed_1_0bb5e908 on "public"."outbox"
  (relay_deliver_at, relay_order)
  where "published_at" is null and (relay_deliver_at is not null or relay_discarded_at is not null);

-- Create the index outbox_relay_published_1_504581f0, of published events, for cleanup and replay.
create index outbox_relay_published_1_504581f0 on "public"."outbox"
  ((relay_order is null), "published_at")
  where "published_at" is not null;

-- Comment on the indexes, so that a copy of the table is recognised without the registry.
comment on index "public"."outbox_relay_line_1_450b5e78" is
'outbox-relay {
  "mapping": {
    "id": "id",
    "type": "event_type",
    "payload": "payload",
    "aggregateId": "aggregate_id",
    "aggregateType": "aggregate_type",
    "headers": "headers",
    "createdAt": "created_at",
    "published": {
      "column": "published_at"
    }
  },
  "commitOrder": true,
  "keptColumns": []
}';

comment on index "public"."outbox_relay_order_1_211857ac" is
'outbox-relay index of the newest pending events';

comment on index "public"."outbox_relay_delayed_1_0bb5e908" is
'outbox-relay index of delayed and discarded events';

comment on index "public"."outbox_relay_published_1_504581f0" is
'outbox-relay index of published events, for cleanup and replay';

-- Create the commit-order trigger's sequence.
create sequence if not exists outbox_relay.commit_mark_1 increment by 2048 minvalue 0;

-- Install the trigger outbox_relay_commit_order.
-- Neither a clock, an identity nor a transaction id gives commit order: ORMs often insert the event before they lock
-- the business row. So at commit, a row that another of its aggregate has overtaken moves to the end of the queue.
-- It runs as the table's owner, because a writer may have only INSERT. It waits for no writer, and raises no error.
create or replace function "public".outbox_relay_commit_order_1_32ab12b5() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp
-- The plans must suit any size of table. A policy that would hide rows is an error, and so is reported.
set enable_seqscan = off set enable_sort = off set jit = off set row_security = off
as $body$
#variable_conflict use_variable
declare
  own_order bigint;
  ticket bigint;
  mark bigint;
  latest bigint;
  clear boolean;
begin
  -- The usual path reads no table, and runs no code that the table's owner could have supplied.
  begin
    if pg_typeof(new.relay_order) <> 'bigint'::regtype then return null; end if;
    -- Some ORMs write 0 for a column that they were not given.
    own_order := nullif(new.relay_order, 0);
    -- A relay of many outboxes watches this sequence for commits.
    ticket := nextval('outbox_relay.commit_ticket_1');
    -- A delayed row is given its order when it is due.
    if new.relay_deliver_at is not null then return null; end if;

    -- Sequences are shared at once, whatever the snapshot. Each firing draws a ticket, and leaves a mark: the highest
    -- order so far, times 2048, plus the ticket's low bits. Two firings can overwrite each other's marks, so a mark is
    -- trusted only if it bears the ticket before this one. Otherwise the clock stands in for it.
    mark := coalesce(pg_sequence_last_value('outbox_relay.commit_mark_1'), 0);
    clear := mark % 2048 = (ticket - 1) % 2048 and mark / 2048 < own_order;
    if clear then latest := own_order; else latest := greatest(own_order, (date_part('epoch', clock_timestamp()) *
        1000000)::bigint); end if;
    if latest > mark / 2048 then
      mark := setval('outbox_relay.commit_mark_1', latest * 2048 + ticket % 2048);
      -- After a stall, the low bits may have come round again. An unused ticket voids the mark.
      if pg_sequence_last_value('outbox_relay.commit_ticket_1') - ticket > 1000 then ticket :=
          nextval('outbox_relay.commit_ticket_1'); end if;
    end if;
    if clear and current_setting('session_replication_role') <> 'replica' then return null; end if;
  exception when others then
    -- The sequences only save work. They are missing from a partial restore.
    mark := null;
  end;

  declare
    last_drawn bigint;
    last_moved bigint;
    root regclass := coalesce(pg_partition_root(tg_relid), tg_relid);
    row_ctid tid := new.ctid;
    named boolean;
    own_key bigint;
    created timestamptz;
    highest bigint;
    own_xid bigint;
    target bigint;
  begin
    -- Conditions are nested because PL/pgSQL prepares the whole of each one that it meets, in every transaction.
    last_drawn := nullif(current_setting('outbox_relay.last_order', true), '');
    if last_drawn is null then
      -- A row that came with its order is a copy, made by a restore or by logical replication.
      if current_setting('session_replication_role') = 'replica'
        or own_order not between (extract(epoch from now()) * 1000000)::bigint and (date_part('epoch',
            clock_timestamp()) * 1000000)::bigint
      then
        if new.xmax = 0 then return null; end if;
        -- The publisher has moved it. This server's clock may be behind, so the mark must pass the new order.
        begin
          perform from pg_class c where c.oid = tg_relid and pg_get_userbyid(c.relowner) = current_user;
          if not found then return null; end if;
          execute format('select relay_order from only %s where ctid = $1', tg_relid::regclass)
            into target using currtid2(tg_relid::regclass::text, row_ctid);
          if target > pg_sequence_last_value('outbox_relay.commit_mark_1') / 2048 then
            mark := setval('outbox_relay.commit_mark_1', target * 2048 + ticket % 2048);
          end if;
        exception when others then
          null;
        end;
        return null;
      end if;
    end if;

    perform from pg_class c where c.oid = root and pg_get_userbyid(c.relowner) = current_user;
    if not found then raise 'the table is no longer owned by %, as its trigger function is', current_user; end if;
    named := to_regclass('"public"."outbox"') = root;

    -- Above READ COMMITTED the snapshot hides later commits, and looking for them could fail a serializable writer.
    -- Whenever it is not known whether the row was overtaken, it moves: that is slower, and always right.
    if named and own_order is not null and current_setting('transaction_isolation') = 'read committed' then
      begin
        -- Rows that are waiting for migrate to move them will overtake too, and this then finds nothing.
        select (
          select later.relay_order from "public"."outbox" later
          where later."published_at" is null and later.relay_discarded_at is null and later.relay_deliver_at is null
              and coalesce(hashtextextended(later."aggregate_id"::text collate "C",
              coalesce(hashtextextended(later."aggregate_type"::text collate "C", 0), 0)),
              hashint8extended(later.relay_order, 0), 0) = coalesce(hashtextextended(t."aggregate_id"::text collate
              "C", coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)),
              hashint8extended(t.relay_order, 0), 0)
            and later.relay_order >= own_order and (later.ctid <> t.ctid or later.tableoid <> t.tableoid)
          order by later.relay_order desc limit 1)
        into highest from "public"."outbox" t
        where t.ctid = row_ctid and t.tableoid = tg_relid
          and not exists (select from outbox_relay.order_faults f where f.outbox = 1);
        if found and highest is null then return null; end if;

        -- Later rows of this transaction do not overtake, unless they have moved. If the row before is its own too,
        -- that row has looked already, which keeps a large transaction linear.
        if highest <= last_drawn then
          select coalesce(hashtextextended(t."aggregate_id"::text collate "C",
              coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)), hashint8extended(t.relay_order,
              0), 0), t."created_at", txid_current() into own_key, created, own_xid
          from "public"."outbox" t where t.ctid = row_ctid and t.tableoid = tg_relid;
          if (
            select
              -- A visible row whose transaction or subtransaction is still in progress is this transaction's.
              case when age(t.xmin) <= age((own_xid % 4294967296)::text::xid) then
                txid_status(own_xid + age((own_xid % 4294967296)::text::xid) - age(t.xmin)) = 'in progress' else false
                    end
              -- Unless the transaction has only updated it.
              and (pg_stat_get_xact_tuples_updated(t.tableoid) = 0 or t."created_at" = created)
            from "public"."outbox" t
            where t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null and
                coalesce(hashtextextended(t."aggregate_id"::text collate "C",
                coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)),
                hashint8extended(t.relay_order, 0), 0) = own_key and t.relay_order < own_order
            order by t.relay_order desc limit 1)
          or (
            select true from "public"."outbox" t
            where t."published_at" is null and t.relay_discarded_at is null and t.relay_deliver_at is null and
                coalesce(hashtextextended(t."aggregate_id"::text collate "C",
                coalesce(hashtextextended(t."aggregate_type"::text collate "C", 0), 0)),
                hashint8extended(t.relay_order, 0), 0) = own_key and t.relay_order >= own_order and (
              -- A visible row whose transaction or subtransaction is still in progress is this transaction's.
              case when age(t.xmin) <= age((own_xid % 4294967296)::text::xid) then
                txid_status(own_xid + age((own_xid % 4294967296)::text::xid) - age(t.xmin)) = 'in progress' else false
                    end
              -- Unless the transaction has only updated it.
              and (pg_stat_get_xact_tuples_updated(t.tableoid) = 0 or t."created_at" = created)) is not true
            order by t.relay_order limit 1) is null
          then
            return null;
          end if;
        end if;
      exception when others then
        -- Something was renamed, retyped or dropped.
        null;
      end;
    end if;

    if own_order is null then
      begin
        -- A row that was published before adoption is known by having no order, and a restore must not give it one.
        if (new."published_at" is null) is not true then return null; end if;
      exception when others then
        null;
      end;
    end if;

    -- The transaction may have updated the row since. Following its versions takes no predicate lock, but needs a
    -- privilege that the owner may lack on another role's partition.
    if root = tg_relid or named is not true then
      row_ctid := currtid2(tg_relid::regclass::text, row_ctid);
    elsif not exists (select from "public"."outbox" t where t.ctid = row_ctid and t.tableoid = tg_relid) then
      row_ctid := currtid2(tg_relid::regclass::text, row_ctid);
    end if;

    -- When the clock has stepped back, the mark is ahead of it and serves as a counter.
    if mark is not null then target := nextval('outbox_relay.commit_mark_1') / 2048; end if;
    last_moved := nullif(current_setting('outbox_relay.last_moved', true), '');
    target := greatest(target, (date_part('epoch', clock_timestamp()) * 1000000)::bigint, highest + 1, last_drawn + 1,
        last_moved + 1);
    latest := set_config('outbox_relay.last_moved', target::text, true);
    if named then
      update "public"."outbox" t set relay_order = target where t.ctid = row_ctid and t.tableoid = tg_relid;
      if not found and exists (select from "public"."outbox" t where t.ctid = row_ctid and t.tableoid = tg_relid) then
        raise 'a trigger on the table skipped the update';
      end if;
    else
      execute format('update %s set relay_order = $1 where ctid = $2 and tableoid = $3', root)
        using target, row_ctid, tg_relid;
    end if;
    if mark is not null then
      if target > pg_sequence_last_value('outbox_relay.commit_mark_1') / 2048 then
        mark := setval('outbox_relay.commit_mark_1', target * 2048 + ticket % 2048);
      end if;
      -- No mark made so far may be trusted, since it could lack the new order.
      ticket := nextval('outbox_relay.commit_ticket_1');
    end if;
  exception when others or assert_failure then
    -- This commits with the event. It stops the relay until migrate has repaired the cause, and has moved the row.
    declare
      reason text := sqlerrm;
    begin
      last_moved := nullif(current_setting('outbox_relay.last_moved', true), '');
      target := greatest(target, (date_part('epoch', clock_timestamp()) * 1000000)::bigint, last_drawn + 1, last_moved
          + 1);
      latest := set_config('outbox_relay.last_moved', target::text, true);
      insert into outbox_relay.order_faults (outbox, reason, row_table, row_ctid, relay_order, commit_order)
      values (1, left(reason, 500), tg_relid, row_ctid, own_order, target);
      if mark is not null then ticket := nextval('outbox_relay.commit_ticket_1'); end if;
    exception when others then
      -- The relay stops for this too, since it checks that the function could have added the row.
      raise warning 'outbox-relay cannot keep commit order in %: %', root, reason;
    end;
  end;
  return null;
end
$body$;

revoke execute on function "public".outbox_relay_commit_order_1_32ab12b5() from public;

create constraint trigger outbox_relay_commit_order after insert on "public"."outbox"
deferrable initially deferred for each row
execute function "public".outbox_relay_commit_order_1_32ab12b5();

-- Otherwise session_replication_role = replica would skip it.
alter table "public"."outbox" enable always trigger outbox_relay_commit_order;

-- Record version 2 and its settings.
update outbox_relay.outboxes set version = 2, commit_order = true, grantees = '[]' where number = 1;

commit;
