-- Neither a clock, an identity nor a transaction id gives commit order: ORMs often insert the event before they lock
-- the business row. So at commit, a row that another of its aggregate has overtaken moves to the end of the queue.
-- It runs as the table's owner, because a writer may have only INSERT. It waits for no writer, and raises no error.
create or replace function {{name}}() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp
-- The plans must suit any size of table. A policy that would hide rows is an error, and so is reported.
set enable_seqscan = off set enable_sort = off set jit = off set row_security = off
as {{quote}}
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
    ticket := nextval({{tickets}});
    -- A delayed row is given its order when it is due.
    if new.relay_deliver_at is not null then return null; end if;

    -- Sequences are shared at once, whatever the snapshot. Each firing draws a ticket, and leaves a mark: the highest
    -- order so far, times 2048, plus the ticket's low bits. Two firings can overwrite each other's marks, so a mark is
    -- trusted only if it bears the ticket before this one. Otherwise the clock stands in for it.
    mark := coalesce(pg_sequence_last_value({{mark}}), 0);
    clear := mark % 2048 = (ticket - 1) % 2048 and mark / 2048 < own_order;
    if clear then latest := own_order; else latest := greatest(own_order, {{clock}}); end if;
    if latest > mark / 2048 then
      mark := setval({{mark}}, latest * 2048 + ticket % 2048);
      -- After a stall, the low bits may have come round again. An unused ticket voids the mark.
      if pg_sequence_last_value({{tickets}}) - ticket > 1000 then ticket := nextval({{tickets}}); end if;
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
        or own_order not between {{began}} and {{clock}}
      then
        if new.xmax = 0 then return null; end if;
        -- The publisher has moved it. This server's clock may be behind, so the mark must pass the new order.
        begin
          perform from pg_class c where c.oid = tg_relid and pg_get_userbyid(c.relowner) = current_user;
          if not found then return null; end if;
          execute format('select relay_order from only %s where ctid = $1', tg_relid::regclass)
            into target using currtid2(tg_relid::regclass::text, row_ctid);
          if target > pg_sequence_last_value({{mark}}) / 2048 then
            mark := setval({{mark}}, target * 2048 + ticket % 2048);
          end if;
        exception when others then
          null;
        end;
        return null;
      end if;
    end if;

    perform from pg_class c where c.oid = root and pg_get_userbyid(c.relowner) = current_user;
    if not found then raise 'the table is no longer owned by %, as its trigger function is', current_user; end if;
    named := to_regclass({{tableName}}) = root;

    -- Above READ COMMITTED the snapshot hides later commits, and looking for them could fail a serializable writer.
    -- Whenever it is not known whether the row was overtaken, it moves: that is slower, and always right.
    if named and own_order is not null and current_setting('transaction_isolation') = 'read committed' then
      begin
        -- Rows that are waiting for migrate to move them will overtake too, and this then finds nothing.
        select (
          select later.relay_order from {{table}} later
          where {{laterQueued}} and {{laterKey}} = {{key}}
            and later.relay_order >= own_order and (later.ctid <> t.ctid or later.tableoid <> t.tableoid)
          order by later.relay_order desc limit 1)
        into highest from {{table}} t
        where t.ctid = row_ctid and t.tableoid = tg_relid
          and not exists (select from outbox_relay.order_faults f where f.outbox = {{number}});
        if found and highest is null then return null; end if;

        -- Later rows of this transaction do not overtake, unless they have moved. If the row before is its own too,
        -- that row has looked already, which keeps a large transaction linear.
        if highest <= last_drawn then
          select {{key}}, {{created}}, txid_current() into own_key, created, own_xid
          from {{table}} t where t.ctid = row_ctid and t.tableoid = tg_relid;
          if (
            select
              {{ownRow}}
            from {{table}} t
            where {{queued}} and {{key}} = own_key and t.relay_order < own_order
            order by t.relay_order desc limit 1)
          or (
            select true from {{table}} t
            where {{queued}} and {{key}} = own_key and t.relay_order >= own_order and (
              {{ownRow}}) is not true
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
        if ({{newPending}}) is not true then return null; end if;
      exception when others then
        null;
      end;
    end if;

    -- The transaction may have updated the row since. Following its versions takes no predicate lock, but needs a
    -- privilege that the owner may lack on another role's partition.
    if root = tg_relid or named is not true then
      row_ctid := currtid2(tg_relid::regclass::text, row_ctid);
    elsif not exists (select from {{table}} t where t.ctid = row_ctid and t.tableoid = tg_relid) then
      row_ctid := currtid2(tg_relid::regclass::text, row_ctid);
    end if;

    -- When the clock has stepped back, the mark is ahead of it and serves as a counter.
    if mark is not null then target := nextval({{mark}}) / 2048; end if;
    last_moved := nullif(current_setting('outbox_relay.last_moved', true), '');
    target := greatest(target, {{clock}}, highest + 1, last_drawn + 1, last_moved + 1);
    latest := set_config('outbox_relay.last_moved', target::text, true);
    if named then
      update {{table}} t set relay_order = target where t.ctid = row_ctid and t.tableoid = tg_relid;
      if not found and exists (select from {{table}} t where t.ctid = row_ctid and t.tableoid = tg_relid) then
        raise 'a trigger on the table skipped the update';
      end if;
    else
      execute format('update %s set relay_order = $1 where ctid = $2 and tableoid = $3', root)
        using target, row_ctid, tg_relid;
    end if;
    if mark is not null then
      if target > pg_sequence_last_value({{mark}}) / 2048 then
        mark := setval({{mark}}, target * 2048 + ticket % 2048);
      end if;
      -- No mark made so far may be trusted, since it could lack the new order.
      ticket := nextval({{tickets}});
    end if;
  exception when others or assert_failure then
    -- This commits with the event. It stops the relay until migrate has repaired the cause, and has moved the row.
    declare
      reason text := sqlerrm;
    begin
      last_moved := nullif(current_setting('outbox_relay.last_moved', true), '');
      target := greatest(target, {{clock}}, last_drawn + 1, last_moved + 1);
      latest := set_config('outbox_relay.last_moved', target::text, true);
      insert into outbox_relay.order_faults (outbox, reason, row_table, row_ctid, relay_order, commit_order)
      values ({{number}}, left(reason, 500), tg_relid, row_ctid, own_order, target);
      if mark is not null then ticket := nextval({{tickets}}); end if;
    exception when others then
      -- The relay stops for this too, since it checks that the function could have added the row.
      raise warning 'outbox-relay cannot keep commit order in %: %', root, reason;
    end;
  end;
  return null;
end
{{quote}}
