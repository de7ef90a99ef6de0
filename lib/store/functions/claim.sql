-- Leases the first free rows of the aggregates that were written to last, and then of those in `keys`.
-- The keys are only hints: each aggregate is read from its first pending row, so none is ever taken out of turn.
create or replace function {{name}}(
  -- What the relay believes of the outbox. Nothing is leased unless all of it still holds.
  source text, destination text, signature text, mapping jsonb,
  -- Every token of a relay starts with its id. Rows leased under a lost token, whose reply never came, are free.
  relay text, token text, lost_tokens text[], lease_ms float8,
  keys bigint[], recent_ms float8, skipped_keys bigint[], due_since timestamptz, max_rows int, max_run int,
  -- Under an old snapshot, published rows stay in the indexes. If `floor` is set, the relay knows that no pending row
  -- lies before it but those of `low_keys`, from their `low_orders` on, unless the clock is behind `floor_clock`.
  floor bigint, floor_clock bigint, low_keys bigint[], low_orders bigint[],
  -- Events of up to this size in all are returned, which saves a statement.
  inline_bytes int)
-- The reply must fit a socket's buffer: the locks are held until it is sent, and the relay may be frozen.
returns json
language plpgsql
{{settings}}
as {{quote}}
#variable_conflict use_variable
declare
  lease interval := lease_ms * interval '1 ms';
  clock timestamptz := clock_timestamp();
  state text;
  unsubscribed_at timestamptz;
  blocked_by text;
  overflowed boolean := false;
  leased_elsewhere boolean := false;
  recent_keys bigint[] := '{}';
  front_keys bigint[] := '{}';
  more_keys bigint[] := '{}';
  refused_keys bigint[] := '{}';
  follows text[] := '{}';
  examined int;
  entry record;
  current_key bigint;
  taking boolean;
  run int;
  passed_unclaimed boolean;
  overtaken_keys bigint[] := '{}';
  overtaken_orders bigint[] := '{}';
  taken int := 0;
  found_keys bigint[];
  found_tables oid[];
  found_ctids tid[];
  leased_ctids tid[] := '{}';
  first_sequence bigint;
  events json;
begin
  -- Keeps the table's definition as it is checked below. A table that is being altered is tried again later.
  lock table {{table}} in row exclusive mode nowait;

  if max_rows > 0 then
    -- Newest first, so that the cost does not depend on what lies behind. "+ 0" selects the index on the order alone.
    select coalesce(array_agg(distinct recent.key) filter (where recent.free and recent.key <> all(skipped_keys)), '{}'),
      -- If the oldest that it looked at is free, more lie behind.
      coalesce((array_agg(recent.free))[{{recentRows}}], false)
    into recent_keys, overflowed
    from (
      select {{key}} as key, t.relay_held_until is null as free from {{table}} t
      where {{queued}} and t.relay_order + 0 > {{clockUs}} - (recent_ms * 1000)::bigint
      order by t.relay_order + 0 desc limit {{recentRows}}) recent;
    if recent_keys = '{}' and keys = '{}' and due_since is null then
      return json_build_object('state', 'open', 'overflowed', overflowed);
    end if;
  end if;

  -- Claims take turns, so that two relays never split an aggregate.
  if max_rows > 0 then perform pg_advisory_xact_lock({{lockSpace}}, {{number}}); end if;
  clock := clock_timestamp();

  select case
      when o.relation <> {{regclass}} or o.mapping <> mapping
        or outbox_relay.signature_of(o.relation) <> signature then 'changed'
      when (o.source, o.destination) is distinct from (source, destination) then 'rebound'
      when o.paused_at is not null then 'paused'
      when not outbox_relay.keeps_commit_order(o.number) then 'unordered'
      else 'open' end, o.unsubscribed_at
  into state, unsubscribed_at from outbox_relay.outboxes o where o.number = {{number}};
  if state is distinct from 'open' or max_rows = 0 then
    return json_build_object('state', coalesce(state, 'changed'));
  end if;

  if due_since is not null then
    select overflowed or a.admitted > 0, a.blocked_by into overflowed, blocked_by from {{admit}}(due_since, 1000) a;
  end if;
  if floor is not null then
    front_keys := array(
      select {{key}} from {{table}} t where {{queued}} and t.relay_order + 0 < {{frontEnd}}
      order by t.relay_order + 0 limit 1000);
    if cardinality(front_keys) = 1000 or {{clockUs}} < floor_clock then floor := null; end if;
  end if;

  examined := cardinality(keys);
  for entry in
    select wanted.key, wanted.n - cardinality(recent_keys) as n, queue.*
    from unnest(recent_keys || keys) with ordinality wanted(key, n), lateral (
      select * from (
        select pending.*, lag(pending.sequence) over so_far as follows,
          bool_and(pending.state = 'mine') over so_far as sent_ahead
        from (
          select t.tableoid, t.ctid, t.xmax, t.relay_order, t.relay_sequence as sequence, t.relay_error as error,
            t.relay_held_until is not null as was_claimed, {{leaseState}} as state
          from {{table}} t
          where {{queued}} and {{key}} = wanted.key and t.relay_order >= case
            when floor is null or wanted.key = any(front_keys) then {{lowest}}
            else coalesce(low_orders[array_position(low_keys, wanted.key)], floor) end
          order by t.relay_order offset 0) pending
        window so_far as (rows unbounded preceding)) marked
      -- Stepping over its own leases lets a relay go on while the rows that it has sent wait to be marked.
      where not marked.sent_ahead limit max_run) queue
    where wanted.n <= cardinality(recent_keys) or wanted.key <> all(recent_keys)
  loop
    if entry.key is distinct from current_key then
      if taken >= max_rows then
        examined := greatest(entry.n - 1, 0);
        overflowed := overflowed or entry.n <= 0;
        exit;
      end if;
      current_key := entry.key;
      taking := true;
      run := 0;
      passed_unclaimed := false;
      if entry.follows is not null then follows := follows || array[entry.key::text, entry.follows::text]; end if;
    end if;

    if entry.sequence is null then
      passed_unclaimed := true;
    elsif passed_unclaimed and entry.was_claimed then
      -- A commit that overlapped this row's has put a row ahead of it, though it may have been sent already.
      overtaken_keys := overtaken_keys || entry.key;
      overtaken_orders := overtaken_orders || entry.relay_order;
      taken := taken - run;
      run := 0;
      taking := false;
    end if;
    continue when not taking;

    -- Only a row with an xmax can be locked. SKIP LOCKED alone would jump it, so it ends the run.
    if entry.xmax <> 0 and entry.state = 'free' then
      perform from {{table}} t where t.ctid = entry.ctid and t.tableoid = entry.tableoid for no key update skip locked;
      if not found then entry.state := 'locked'; end if;
    end if;
    if entry.state = 'free' then
      run := run + 1;
      taken := taken + 1;
      found_keys[taken] := entry.key;
      found_tables[taken] := entry.tableoid;
      found_ctids[taken] := entry.ctid;
      if run = max_run or taken = max_rows then
        more_keys := more_keys || entry.key;
        taking := false;
      end if;
    else
      taking := false;
      leased_elsewhere := leased_elsewhere or entry.state = 'leased';
      blocked_by := coalesce(blocked_by, case entry.state
        when 'waiting' then coalesce(entry.error, 'a row is waiting for its retry')
        when 'locked' then 'another transaction holds a lock on a pending row' end);
    end if;
  end loop;

  -- A row that the trigger could not put in order may have been committed since the check above, with its fault.
  if taken > 0 and exists (select from outbox_relay.order_faults f where f.outbox = {{number}}) then
    return json_build_object('state', 'unordered');
  end if;

  if taken > 0 or overtaken_keys <> '{}' then
    -- The clock floors sequences, so that they keep growing after a restore.
    first_sequence := greatest(nextval({{sequence}}), {{clockUs}});
  end if;

  -- Moves the overtaken rows to the front of their queue, for the next claim to find them there.
  for entry in
    select o.key, max(o.relay_order) as last_order
    from unnest(overtaken_keys, overtaken_orders) o(key, relay_order) group by o.key
  loop
    begin
      update {{table}} t set relay_order = {{front}} + first_sequence + ahead.n
      from (
        select locked.*, row_number() over () as n from (
          select t.tableoid, t.ctid from {{table}} t
          where {{queued}} and {{key}} = entry.key and t.relay_order between {{frontEnd}} and entry.last_order
            and t.relay_sequence is not null
          order by t.relay_order for no key update nowait) locked) ahead
      where t.ctid = ahead.ctid and t.tableoid = ahead.tableoid;
      get diagnostics run = row_count;
      first_sequence := first_sequence + run;
      more_keys := more_keys || entry.key;
    exception when lock_not_available or {{rowFaults}} then
      blocked_by := 'a pending row cannot be updated: ' || sqlerrm;
    end;
  end loop;

  if first_sequence is not null then perform setval({{sequence}}, first_sequence + taken); end if;

  -- No indexed column changes, so the update is HOT wherever the page has room. It is one statement unless the
  -- service's constraints or triggers refuse a row. Halving then finds that row, which ends its aggregate's run.
  declare
    done int := 0;
    size int := taken;
    ended_keys bigint[] := '{}';
    slice tid[];
    expected int;
  begin
    while done < taken loop
      begin
        with chosen as materialized (
          select * from unnest(
            found_keys[done + 1:least(done + size, taken)], found_tables[done + 1:least(done + size, taken)],
            found_ctids[done + 1:least(done + size, taken)]) with ordinality c(key, tableoid, ctid, n)
          where c.key <> all(ended_keys)
        ), leased as (
          update {{table}} t
          set relay_claimed_at = clock, relay_claimed_by = {{holder}}, relay_held_until = clock + lease,
            relay_sequence = coalesce(t.relay_sequence, first_sequence + done + chosen.n)
          from chosen where t.ctid = chosen.ctid and t.tableoid = chosen.tableoid
          returning t.ctid
        )
        select array(select leased.ctid from leased), (select count(*) from chosen) into slice, expected;
        if cardinality(slice) < expected then raise no_data_found using message = 'it has just changed'; end if;
        leased_ctids := leased_ctids || slice;
        done := done + size;
        size := size * 2;
      exception when {{rowFaults}} then
        size := least(size, taken - done) / 2;
        if size = 0 then
          blocked_by := 'the table refuses an update of a pending row: ' || sqlerrm;
          done := done + 1;
          size := 1;
          ended_keys := ended_keys || found_keys[done];
          if sqlstate <> 'P0002' then refused_keys := refused_keys || found_keys[done]; end if;
        end if;
      end;
    end loop;
  end;

  if cardinality(leased_ctids) between 1 and inline_bytes / 500 then
    select case when bool_and(r.id is not null) and sum(r.bytes + 300) <= inline_bytes then json_agg(r) end into events
    from {{read}}(null, token, leased_ctids, null, inline_bytes, inline_bytes) r;
  end if;
  return json_build_object(
    'state', state, 'events', events, 'leased', cardinality(leased_ctids),
    'ctids', case when events is null then array_to_string(leased_ctids, ' ') end,
    'follows', follows, 'examined', examined, 'moreKeys', more_keys::text[], 'refusedKeys', refused_keys::text[],
    'overflowed', overflowed, 'leasedElsewhere', leased_elsewhere, 'blockedBy', blocked_by,
    'unsubscribedAt', date_part('epoch', unsubscribed_at));
end
{{quote}}
