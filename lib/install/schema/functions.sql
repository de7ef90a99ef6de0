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
    {{clock}})) - amount;
end $$;

-- Tells the relays that an operator has changed an outbox, by an entry that stands for no rows.
create or replace function outbox_relay.announce_change(outbox_number int) returns void
language plpgsql as $$ begin
  delete from outbox_relay.commits where ctid = any(array(select ctid from outbox_relay.commits
    where outbox = outbox_number and position = {{lowest}} for update skip locked));
  insert into outbox_relay.commits values (outbox_number, txid_current(), {{lowest}}, 0);
end $$;

-- Changes with a table's name, and with any column's name, type or nullability.
create or replace function outbox_relay.signature_of(relation oid) returns text
language plpgsql as $$ begin
  return {{signature}};
end $$;

-- Null unless every commit to a table is being logged. Otherwise it changes whenever the trigger does.
create or replace function outbox_relay.log_trigger_of(relation oid) returns text
language plpgsql as $$ begin
  return (
    select md5(string_agg(concat(g.oid, ':', g.xmin), ' ' order by g.oid))
    from (select relation union select relid from pg_partition_tree(relation)) part(oid)
    left join lateral ( -- OFFSET 0 keeps this a lookup, where a join could read every tenant's trigger.
      select oid, xmin, (select proowner from pg_proc f where f.oid = tgfoid) from pg_trigger
      where tgrelid = part.oid and tgname = '{{trigger}}' and tgenabled in ('A', 'O') offset 0) g on true
    having bool_and(coalesce(has_schema_privilege(g.proowner, 'outbox_relay', 'usage')
      and has_table_privilege(g.proowner, to_regclass('outbox_relay.commits'), 'insert')
      and has_sequence_privilege(g.proowner, to_regclass('outbox_relay.commit_position'), 'update'), false)));
end $$;
