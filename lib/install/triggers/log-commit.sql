-- Appends the commit to the log, and does nothing else. It runs as the table's owner, because a writer may have only
-- INSERT. Where the log is missing or barred, or relay_order was renamed, the commit succeeds and the relay stops.
create or replace function {{name}}() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as {{quote}}
declare
  cleared text := set_config('{{setting}}', '', true); -- A later row needs another entry.
  place bigint := greatest({{clock}},
    {{lastOrder}});
  drawn bigint;
begin
  if has_schema_privilege(to_regnamespace('outbox_relay'), 'usage') is not true then return null; end if;
  perform from pg_attribute where attrelid = tg_relid and attname = 'relay_order' and atttypid = 'bigint'::regtype;
  if found and has_table_privilege(to_regclass('outbox_relay.commits'), 'insert')
    and has_sequence_privilege(to_regclass('outbox_relay.commit_position'), 'update') then
    drawn := nextval('outbox_relay.commit_position');
    if drawn < place then drawn := setval('outbox_relay.commit_position', place); end if;
    insert into outbox_relay.commits values ({{number}}, txid_current(), drawn,
      case when new.relay_order >= {{began}} then new.relay_order
        else {{lowest}} end);
  end if;
  return null;
end {{quote}}
