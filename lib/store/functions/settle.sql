-- Marks leased rows published, or releases them.
-- The token is the fence: a relay that has lost its lease changes nothing.
create or replace function {{name}}(
  published boolean, ctids tid[], orders bigint[], sequences bigint[], tokens text[],
  -- For a mark, the time since the acknowledgement. For a release, the wait before the next attempt.
  delays_ms float8[],
  -- A released row with a reason has failed. With no delay either, it is parked.
  reasons text[],
  -- Positions of the rows that were not written, and seconds that some of the published ones waited.
  out lost int[], out locked int[], out lags float8[])
language plpgsql
{{settings}}
as {{quote}}
#variable_conflict use_variable
declare
  done bigint[] := '{}';
  holding_locks boolean := false;
  referrer text;
begin
  lock table {{table}} in row exclusive mode nowait;
  loop
    -- The first round takes the rows that are where the claim left them and that nobody has locked: nearly always all.
    if published then
      with marked as (
        {{mark}} unnest(ctids, sequences, tokens, delays_ms) with ordinality lease(ctid, sequence, token, delay_ms, n)
        where t.ctid = lease.ctid and t.relay_sequence = lease.sequence and t.relay_claimed_by::text = lease.token
          and coalesce({{queued}}, false) and (holding_locks or t.xmax = 0)
        returning lease.n, {{waited}} - lease.delay_ms / 1000 as lag)
      select done || array_agg(marked.n),
        lags || max(marked.lag) || array_agg(marked.lag) filter (where random() * cardinality(ctids) < 20)
      into done, lags from marked;
    else
      with released as (
        update {{table}} t
        set relay_claimed_at = null, relay_claimed_by = null,
          relay_held_until = coalesce(clock_timestamp() + lease.delay_ms * interval '1 ms', '-infinity'),
          relay_error = coalesce(lease.reason, t.relay_error),
          relay_attempts = case when lease.reason is null then t.relay_attempts
            else least(coalesce(t.relay_attempts, 0), 1000000000) + 1 end,
          relay_parked_at = case when lease.reason is not null and lease.delay_ms is null then now() end
        from unnest(ctids, sequences, tokens, delays_ms, reasons)
          with ordinality lease(ctid, sequence, token, delay_ms, reason, n)
        where t.ctid = lease.ctid and t.relay_sequence = lease.sequence and t.relay_claimed_by::text = lease.token
          and coalesce({{queued}}, false) and (holding_locks or t.xmax = 0)
        returning lease.n)
      select done || array_agg(released.n) into done from released;
    end if;
    exit when holding_locks or cardinality(done) = cardinality(ctids);

    -- The others are found again by their order, or at the front of their queue. Waiting for a lock would stall every
    -- aggregate, so a locked row is reported instead.
    with front as materialized (
      select t.tableoid, t.ctid, t.relay_sequence, t.relay_claimed_by::text as token from {{table}} t
      where {{queued}} and t.relay_order + 0 < {{frontEnd}} and t.relay_sequence = any(sequences)
      order by t.relay_order + 0
    ), missing as materialized (
      select lease.n, located.ctid, exists (
        select from {{table}} t where t.ctid = located.ctid and t.tableoid = located.tableoid
        for {{lockStrength}} skip locked) as ours
      from unnest(orders, sequences, tokens) with ordinality lease(relay_order, sequence, token, n)
      left join lateral (
        -- With "=" the planner would drop the ORDER BY.
        (select t.tableoid, t.ctid from {{table}} t
          where {{queued}} and t.relay_order + 0 between lease.relay_order and lease.relay_order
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
  if published and {{deletes}} then
    select c.conrelid::regclass into referrer from pg_constraint c
    where c.contype = 'f' and c.confdeltype in ('c', 'n', 'd')
      and {{regclass}} in (c.confrelid, pg_partition_root(c.confrelid)) limit 1;
    if found then
      raise foreign_key_violation using message = format(
        'deleting it could change %s through a foreign key. Migrate with "published" left out of the mapping', referrer);
    end if;
  end if;
end
{{quote}}
