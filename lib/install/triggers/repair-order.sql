-- Moves the rows that the trigger could not move to the order of their commits. Migrate repeats this until all are done.
declare
  skipped bigint;
begin
  with faults as (
    delete from outbox_relay.order_faults
    where id = any(array(select id from outbox_relay.order_faults where outbox = {{number}} limit 5000))
    returning *
  ), located as (
    select distinct on (event.tableoid, event.ctid) event.tableoid, event.ctid, f.commit_order from faults f, lateral (
      select t.tableoid, t.ctid from {{table}} t
      where t.ctid = f.row_ctid and t.tableoid = f.row_table and coalesce({{queued}}, false)
        and nullif(t.relay_order, 0) is not distinct from f.relay_order
      union all
      -- The row has since been updated or copied.
      (select t.tableoid, t.ctid from {{table}} t
        where {{queued}} and t.relay_order + 0 between f.relay_order and f.relay_order order by t.relay_order + 0)
      limit 1) event
  ), moved as (
    update {{table}} t set relay_order = located.commit_order
    from located where t.ctid = located.ctid and t.tableoid = located.tableoid
    returning 1)
  select (select count(*) from located) - count(*) into skipped from moved;
  if skipped > 0 then
    raise triggered_data_change_violation using message = 'a trigger on the outbox skips updates of relay_order';
  end if;
end
