-- Prepares "public"."outbox" for outbox-relay. Run it as the table's owner, and stop at the first error.

begin;

-- Create the relay's own schema.
create schema if not exists outbox_relay;

-- The format versions that have been applied to this schema.
create table if not exists outbox_relay.migrations (
  version int primary key,
  applied_at timestamptz not null default now()
);

-- One row for each outbox table.
create table if not exists outbox_relay.outboxes (
  number int primary key,                   -- part of the name of each of its indexes, functions and sequences
  uid uuid not null default gen_random_uuid(), -- marks its objects in a bucket that other databases may share
  relation regclass not null unique,        -- follows a rename, and is dumped and replicated by name
  mapping jsonb not null,                   -- which column holds which part of an event
  version int not null default 0,           -- the format version; 0 while the first migration is under way
  commit_order boolean not null,
  kept_columns jsonb not null,              -- columns that the table had before, and that uninstall leaves
  grantees jsonb not null default '[]',     -- the roles that migrations grant privileges to
  owners text[] not null default '{}',      -- the relay that owns each share of the aggregates
  source text,                              -- a relay with another source or destination is refused
  destination text constraint bound_whole check ((source is null) = (destination is null)),
  key_scope text,                           -- keeps tenants' FIFO ids apart
  unsubscribed_at timestamptz,              -- renews FIFO ids after a time with no subscriber
  paused_at timestamptz,
  pause_cause text,
  pause_reason text,
  trouble text,                             -- why the relay is stopped or failing
  trouble_code text,
  trouble_at timestamptz,
  retention text,                           -- as the outbox's stack states these two, for cleanups from elsewhere
  archive_bucket text,
  cleaned_before timestamptz,               -- cleanup has deleted no row that was published since
  uploads timestamptz[],                    -- the deadline of each upload to the archive that S3 has not confirmed
  deployed_to text[] not null default '{}', -- a stack's destinations so far, to any of which it may roll back
  -- Only the migrate of 0.2.0 sets this. Refusing it keeps that release from putting its trigger on the table.
  routines text constraint run_migrate_down_first check (version < 3 or routines is null)
);

-- When each relay was last alive. A scheduled relay with another revision takes its slot without waiting.
create table if not exists outbox_relay.heartbeats (
  outbox int not null references outbox_relay.outboxes on delete cascade,
  slot text not null,
  relay text not null,
  revision text,
  format text,
  started_at timestamptz not null,
  seen_at timestamptz not null,
  stopped boolean not null,
  events_per_second float8 not null,
  primary key (outbox, slot)
);

-- What operators have changed: one row for each transaction of a change.
create table if not exists outbox_relay.journal (
  outbox int not null references outbox_relay.outboxes on delete cascade,
  change uuid not null,
  changed_at timestamptz not null default clock_timestamp(),
  database_user text not null default session_user,
  aws_identity text,                        -- as the client stated it
  operation text not null,
  reason text,
  selection jsonb not null,
  state jsonb,                              -- what is needed to continue the change
  count bigint not null,
  event_ids text[],
  published_at timestamptz[],               -- of each event, before a replay
  old_payload text,                         -- before a repair
  primary key (outbox, change, changed_at)
);
-- Privileges are granted on this view, so that no role reads the old payloads of a table that it may not read.
create or replace view outbox_relay.history with (security_barrier, check_option = local) as
select * from outbox_relay.journal
where outbox in (select number from outbox_relay.outboxes where has_table_privilege(relation, 'select'));

-- One entry for each transaction that wrote events. It stands for the rows with its xid whose relay_order lies from
-- first_order to position, because xids repeat after a restore. Truncation by vacuum would lock out every writer.
create table if not exists outbox_relay.commits (
  outbox int not null,
  xid bigint not null,
  position bigint not null,
  first_order bigint not null,
  primary key (outbox, position, xid)
) with (vacuum_truncate = off, vacuum_index_cleanup = on, autovacuum_vacuum_scale_factor = 0);
create index if not exists commits_xid_idx on outbox_relay.commits (xid);

-- A position is the clock in microseconds. The sequence keeps positions growing when the clock steps back.
create sequence if not exists outbox_relay.commit_position cycle;

-- Changes settings until the end of the transaction. Unlike SET, a function call does not pin RDS Proxy.
create or replace function outbox_relay.set_local(settings jsonb) returns void
language plpgsql as $$ begin
  perform pg_catalog.set_config(key, value, true) from pg_catalog.jsonb_each_text(settings);
end $$;

-- Lets a plain statement undo itself.
create or replace function outbox_relay.require(holds boolean, problem text) returns void
language plpgsql as $$ begin
  if not holds then raise exception '%', problem; end if;
end $$;

-- Reserves numbers and returns the one before them. The clock keeps them growing after a restore.
create or replace function outbox_relay.draw_sequences(counter regclass, amount bigint, floor bigint) returns bigint
language plpgsql as $$ begin
  return setval(counter, amount + greatest(nextval(counter), floor,
    (date_part('epoch', clock_timestamp()) * 1000000)::bigint)) - amount;
end $$;

-- Tells the relays that an operator has changed an outbox, by an entry that stands for no rows.
create or replace function outbox_relay.announce_change(outbox_number int) returns void
language plpgsql as $$ begin
  delete from outbox_relay.commits where ctid = any(array(select ctid from outbox_relay.commits
    where outbox = outbox_number and position = -9223372036854775807 for update skip locked));
  insert into outbox_relay.commits values (outbox_number, txid_current(), -9223372036854775807, 0);
end $$;

-- Changes with a table's name, and with any column's name, type or nullability.
create or replace function outbox_relay.signature_of(relation oid) returns text
language plpgsql as $$ begin
  return (select md5(pg_identify_object_as_address('pg_class'::regclass, relation, 0)::text
      || string_agg(row(a.attname, a.atttypid, a.atttypmod, a.attnotnull)::text, '' order by a.attnum))
    from pg_attribute a where a.attrelid = relation and a.attnum > 0 and not a.attisdropped);
end $$;

-- Null unless every commit to a table is being logged. Otherwise it changes whenever the trigger does.
create or replace function outbox_relay.log_trigger_of(relation oid) returns text
language plpgsql as $$ begin
  return (
    select md5(string_agg(concat(g.oid, ':', g.xmin), ' ' order by g.oid))
    from (select relation union select relid from pg_partition_tree(relation)) part(oid)
    left join lateral ( -- OFFSET 0 keeps this a lookup, where a join could read every tenant's trigger.
      select oid, xmin, (select proowner from pg_proc f where f.oid = tgfoid) from pg_trigger
      where tgrelid = part.oid and tgname = 'outbox_relay_log_commit' and tgenabled in ('A', 'O') offset 0) g on true
    having bool_and(coalesce(has_schema_privilege(g.proowner, 'outbox_relay', 'usage')
      and has_table_privilege(g.proowner, to_regclass('outbox_relay.commits'), 'insert')
      and has_sequence_privilege(g.proowner, to_regclass('outbox_relay.commit_position'), 'update'), false)));
end $$;

-- Create the table.
create table "public"."outbox" (
  id uuid not null default gen_random_uuid() primary key,
  aggregate_type text,
  aggregate_id text,
  event_type text not null,
  payload jsonb not null,
  headers jsonb,
  created_at timestamptz not null default now(),
  published_at timestamptz,
  relay_order bigint default set_config('outbox_relay.last_order',
    greatest((date_part('epoch', clock_timestamp()) * 1000000)::bigint,
    nullif(current_setting('outbox_relay.last_order', true), '')::bigint + 1)::text, true)::bigint + 0,
  relay_sequence bigint,
  relay_claimed_at timestamptz,
  relay_claimed_by text,
  relay_held_until timestamptz,
  relay_attempts integer,
  relay_error text,
  relay_parked_at timestamptz,
  relay_discarded_at timestamptz,
  relay_deliver_at timestamptz,
  relay_due_at timestamptz,
  relay_xid bigint default txid_current(),
  relay_queue_position bigint,
  relay_insert_order bigint,
  relay_commit_position bigint)
with (fillfactor = 45, autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000,
  vacuum_index_cleanup = on, vacuum_truncate = off);

-- Register the table.
insert into outbox_relay.outboxes (number, relation, version, commit_order, kept_columns, grantees, mapping)
values (1, '"public"."outbox"'::regclass, 3, true, '[]', '[]',
  '{"id":"id","type":"event_type","payload":"payload","aggregateId":"aggregate_id",
  "aggregateType":"aggregate_type","headers":"headers","createdAt":"created_at",
  "published":{"column":"published_at"}}');
insert into outbox_relay.migrations (version) select generate_series(1, 3) on conflict do nothing;

-- Create the sequence that numbers events.
create sequence if not exists outbox_relay.sequence_1;

-- Never fires. Its column list makes an ORM's DROP COLUMN fail in its migration, not in writers' commits.
create trigger outbox_relay_needs_these_columns after update of relay_order, relay_sequence, relay_claimed_at,
  relay_claimed_by, relay_held_until, relay_attempts, relay_error, relay_parked_at, relay_discarded_at,
  relay_deliver_at, relay_due_at, relay_xid, relay_queue_position, relay_insert_order, relay_commit_position
on "public"."outbox" for each statement when (false) execute function suppress_redundant_updates_trigger();
alter table "public"."outbox" disable trigger outbox_relay_needs_these_columns;

-- Gives fresh relay columns to a new event that brought its own: an ORM's nulls or zeros, or those of a published row
-- that it was copied from. A row with another transaction's xid is being restored or replicated, and is left alone.
create or replace function "public".outbox_relay_new_event_1_a1a1c0b8() returns trigger
language plpgsql as $body$
declare
  clock bigint := (date_part('epoch', clock_timestamp()) * 1000000)::bigint;
  previous bigint := nullif(current_setting('outbox_relay.last_order', true), '')::bigint;
begin
  if coalesce(new.relay_xid, 0) not in (0, txid_current()) and new.relay_order <> 0 then return new; end if;
  -- The relay itself is moving the row between partitions.
  if new.relay_xid = txid_current() and new.relay_queue_position <> 0 then return new; end if;
  begin
    if (new."published_at" is null) is not true or new.relay_discarded_at is not null then return new; end if;
  exception when undefined_column or undefined_function then -- A renamed or retyped marker must not stop the writer.
  end;
  -- A time that has passed is no delay.
  if new.relay_deliver_at <= clock_timestamp() then new.relay_deliver_at := null; end if;
  if new.relay_xid is distinct from txid_current() or coalesce(new.relay_order, 0) = 0 then
    new.relay_xid := txid_current();
    new := jsonb_populate_record(new,
      '{"relay_sequence":null,"relay_queue_position":null,"relay_claimed_at":null,"relay_claimed_by":null,
      "relay_held_until":null,"relay_attempts":null,"relay_error":null,"relay_parked_at":null,
      "relay_due_at":null,"relay_insert_order":null,"relay_commit_position":null}');
  end if;
  if coalesce(new.relay_order, 0) = 0 or new.relay_order < previous or new.relay_order > clock then
    new.relay_order := set_config('outbox_relay.last_order', greatest(clock, previous + 1)::text, true);
  end if;
  return new;
exception when undefined_column then return new; -- Nor must a renamed column of the relay's.
end $body$;
revoke execute on function "public".outbox_relay_new_event_1_a1a1c0b8() from public;
create trigger outbox_relay_new_event before insert on "public"."outbox" for each row
when (new.relay_deliver_at is not null or (new.relay_xid <> 0 and new.relay_order <> 0
  and new.relay_order <= (date_part('epoch', clock_timestamp()) * 1000000)::bigint) is not true)
execute function "public".outbox_relay_new_event_1_a1a1c0b8();
alter table "public"."outbox" enable always trigger outbox_relay_new_event;

-- Appends the commit to the log, and does nothing else. It runs as the table's owner, because a writer may have only
-- INSERT. Where the log is missing or barred, or relay_order was renamed, the commit succeeds and the relay stops.
create or replace function "public".outbox_relay_log_commit_1_d05f2583() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $body$
declare
  cleared text := set_config('outbox_relay.logging_1', '', true); -- A later row needs another entry.
  place bigint := greatest((date_part('epoch', clock_timestamp()) * 1000000)::bigint,
    nullif(current_setting('outbox_relay.last_order', true), '')::bigint);
  drawn bigint;
begin
  if has_schema_privilege(to_regnamespace('outbox_relay'), 'usage') is not true then return null; end if;
  perform from pg_attribute where attrelid = tg_relid and attname = 'relay_order' and atttypid = 'bigint'::regtype;
  if found and has_table_privilege(to_regclass('outbox_relay.commits'), 'insert')
    and has_sequence_privilege(to_regclass('outbox_relay.commit_position'), 'update') then
    drawn := nextval('outbox_relay.commit_position');
    if drawn < place then drawn := setval('outbox_relay.commit_position', place); end if;
    insert into outbox_relay.commits values (1, txid_current(), drawn,
      case when new.relay_order >= (date_part('epoch', now()) * 1000000)::bigint then new.relay_order
        else -9223372036854775807 end);
  end if;
  return null;
end $body$;
revoke execute on function "public".outbox_relay_log_commit_1_d05f2583() from public;
-- The condition lets only a transaction's first row through, so a commit costs the same for any number of rows.
create constraint trigger outbox_relay_log_commit after insert on "public"."outbox"
deferrable initially deferred for each row
when (case when current_setting('outbox_relay.logging_1', true) = 'on' then false
  when new.relay_xid = txid_current() then set_config('outbox_relay.logging_1', 'on', true) = 'on' end)
execute function "public".outbox_relay_log_commit_1_d05f2583();
alter table "public"."outbox" enable always trigger outbox_relay_log_commit;

-- Finds each transaction's pending events.
create index outbox_relay_pending_1_ca9f0173 on "public"."outbox" (relay_xid, relay_order)
  where "published_at" is null and relay_discarded_at is null and relay_deliver_at is null;
-- Finds each aggregate's set-aside events.
create index outbox_relay_queue_1_1ffce4eb on "public"."outbox"
  ((coalesce(hashtextextended("aggregate_id"::text collate "C",
  coalesce(hashtextextended("aggregate_type"::text collate "C", 0), 0)), hashint8extended(relay_order, 0), 0)),
  relay_queue_position)
  where relay_queue_position is not null and "published_at" is null
    and coalesce(relay_discarded_at, relay_deliver_at) is null;
-- Finds delayed and discarded events.
create index outbox_relay_delayed_1_0bb5e908 on "public"."outbox" (relay_deliver_at, relay_order)
  where "published_at" is null and (relay_deliver_at is not null or relay_discarded_at is not null);
-- Finds published events, for cleanup and replay.
create index outbox_relay_published_1_504581f0 on "public"."outbox" ((relay_order is null), "published_at")
  where "published_at" is not null;

-- Note the settings in a comment, so that a copy of the table is recognised without the registry.
comment on column "public"."outbox".relay_order is
  'outbox-relay {"mapping":{"id":"id","type":"event_type","payload":"payload","aggregateId":"aggregate_id",
  "aggregateType":"aggregate_type","headers":"headers","createdAt":"created_at",
  "published":{"column":"published_at"}},"commitOrder":true,"keptColumns":[]}';

commit;
