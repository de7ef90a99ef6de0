-- The service's rows that cleanup has left in place, at eight bytes each, so that a recovery does not send them again.
-- It is there already if version 0.1.0 has uninstalled an earlier capture of this number.
create table if not exists {{kept}} (
  id uuid primary key default gen_random_uuid(),
  -- When the last of them was published or skipped.
  processed_at timestamptz not null,
  -- Whether an archive holds their events.
  archived boolean not null,
  -- Of each row's key, id and digest.
  hashes bigint[] not null);

create or replace function {{processed}}_note() returns trigger language plpgsql as $$ begin
  insert into {{processed}} (source_key, id, digest, published_at)
  select source_key, id, {{digest}},
    coalesce(published_at, relay_discarded_at)
  from gone where source_key is not null;
  return null;
end $$;

create or replace trigger outbox_relay_spent after delete on {{table}}
referencing old table as gone execute function {{processed}}_note();
