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
  return {{signature}};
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
        where g.tgrelid = o.relation and g.tgname = '{{trigger}}' and g.tgenabled in ('A', 'O')
          and f.proowner = c.relowner and has_schema_privilege(f.proowner, 'outbox_relay', 'usage')
          and has_table_privilege(f.proowner, 'outbox_relay.order_faults'::regclass, 'insert'))
      and not exists (select from outbox_relay.order_faults f where f.outbox = o.number)
      and not exists (
        select from pg_partition_tree(o.relation) part join pg_trigger g on g.tgrelid = part.relid
        where g.tgname = '{{trigger}}' and g.tgenabled not in ('A', 'O'))
    from outbox_relay.outboxes o where o.number = outbox_number);
end
$$;

insert into outbox_relay.migrations (version) values (2) on conflict do nothing;
