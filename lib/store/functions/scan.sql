-- Reads one page of the pending rows, oldest first, and names the aggregates that a claim should look at.
-- It takes no lease, so it can run beside a claim however many dead rows it has to step over.
create or replace function {{name}}(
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
{{settings}}
as {{quote}}
#variable_conflict use_variable
declare
  lease interval := lease_ms * interval '1 ms';
  clock timestamptz := clock_timestamp();
  due timestamptz;
begin
  -- A table that is being altered must not keep a connection from the other outboxes.
  lock table {{table}} in access share mode nowait;

  with page as materialized (
    select {{key}} as key, t.relay_order, {{leaseState}} as state
    from {{table}} t
    -- "+ 0" selects the index on the order alone.
    where {{queued}} and t.relay_order + 0 > after_order
    order by t.relay_order + 0 fetch first (max_rows) rows with ties
  ), old as materialized (
    select known.key, head.* from unnest(old_keys, old_orders) known(key, lowest), lateral (
      select t.relay_order, {{leaseState}} as state
      from {{table}} t
      where {{queued}} and {{key}} = known.key and t.relay_order between known.lowest and after_order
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
    due := (select t.relay_deliver_at from {{table}} t
      where {{delayed}} and t.relay_deliver_at >= due_since order by t.relay_deliver_at limit 1);
    -- A row with no order, such as one from before adoption that is pending again, joins its queue as a due row does.
    if exists (
      select from {{table}} t where {{queued}} and t.relay_order + 0 is null order by t.relay_order + 0 offset 0
    ) then
      due := least(due, clock);
    end if;
    first_due := case when due <= clock then to_json(due) #>> '{}' end;
    due_in_ms := case when due <= clock then 0
      when due < clock + interval '1 day' then 1000 * date_part('epoch', due - clock) end;
  end if;

  clock_us := {{clockUs}};
  elapsed_ms := 1000 * date_part('epoch', clock_timestamp() - clock);
end
{{quote}}
