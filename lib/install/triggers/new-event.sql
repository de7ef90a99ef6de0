-- Gives fresh relay columns to a new event that brought its own: an ORM's nulls or zeros, or those of a published row
-- that it was copied from. A row with another transaction's xid is being restored or replicated, and is left alone.
create or replace function {{name}}() returns trigger
language plpgsql as {{quote}}
declare
  clock bigint := {{clock}};
  previous bigint := {{lastOrder}};
begin
  if coalesce(new.relay_xid, 0) not in (0, txid_current()) and new.relay_order <> 0 then return new; end if;
  -- The relay itself is moving the row between partitions.
  if new.relay_xid = txid_current() and new.relay_queue_position <> 0 then return new; end if;
  begin
    if ({{pending}}) is not true or new.relay_discarded_at is not null then return new; end if;
  exception when undefined_column or undefined_function then -- A renamed or retyped marker must not stop the writer.
  end;
  -- A time that has passed is no delay.
  if new.relay_deliver_at <= clock_timestamp() then new.relay_deliver_at := null; end if;
  if new.relay_xid is distinct from txid_current() or coalesce(new.relay_order, 0) = 0 then
    new.relay_xid := txid_current();
    new := jsonb_populate_record(new,
      '{{nulls}}');
  end if;
  if coalesce(new.relay_order, 0) = 0 or new.relay_order < previous or new.relay_order > clock then
    new.relay_order := set_config('outbox_relay.last_order', greatest(clock, previous + 1)::text, true);
  end if;
  return new;
exception when undefined_column then return new; -- Nor must a renamed column of the relay's.
end {{quote}}
