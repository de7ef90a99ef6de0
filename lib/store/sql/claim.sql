-- Numbers the given rows in the given order, and leases each or sets it aside. A lease changes no indexed column, so it
-- is a HOT update wherever the page has room. The reply must fit a socket's buffer: the locks are held until it is sent.
with outbox as materialized (
{{state}}
), given as materialized (
  select given.*, (
    select {{free}} from {{table}} t
    where t.ctid = given.ctid and t.tableoid = given.tableoid and t.xmin = given.xmin) as free
  from unnest($tables::oid[], $ctids::tid[], $xmins::xid[], $keys::bigint[], $wanted::boolean[], $positions::bigint[])
    with ordinality given(tableoid, ctid, xmin, key, wanted, position, n)
  where (select state from outbox) = 'owned'
), missed as materialized (
  select key, n, free from given where free is not true
), waiting as materialized (
  -- While an aggregate has rows in its queue, its new rows go there too.
  select known.key from unnest($newKeys::bigint[], $after::bigint[]) known(key, after), lateral (
    select from {{table}} t where {{setAside}} and {{key}} = known.key and t.relay_queue_position > known.after
    order by t.relay_queue_position limit 1) queued
), chosen as materialized (
  -- No row may pass one of its aggregate that is locked or has changed.
  select given.*, wanted and key not in (select key from waiting) as leased from given
  where not exists (select from missed where missed.key = given.key and missed.n <= given.n)
), drawn as materialized (
  select outbox_relay.draw_sequences({{counter}}, max(n), $floor::bigint) as base, clock_timestamp() as at
  from chosen having count(*) > 0
), updated as (
  update {{table}} t
  set relay_sequence = coalesce(t.relay_sequence, drawn.base + chosen.n),
    relay_queue_position = case when chosen.leased then t.relay_queue_position
      when t.relay_xid is null then drawn.base + chosen.n else coalesce(t.relay_sequence, drawn.base + chosen.n) end,
    relay_xid = coalesce(t.relay_xid, txid_current()), relay_order = coalesce(t.relay_order, drawn.base + chosen.n),
    -- Not from the entries that are filled in after an adoption, or without the trigger: lists did not go by them.
    relay_commit_position = coalesce(t.relay_commit_position,
      case when chosen.position > 0 and $trigger::text <> '' then chosen.position end),
    relay_claimed_at = case when chosen.leased then drawn.at else t.relay_claimed_at end,
    relay_claimed_by = case when chosen.leased then $token::text{{holderCast}} else t.relay_claimed_by end,
    relay_held_until = case when chosen.leased then drawn.at + $leaseMs::float8 * interval '1 ms' else t.relay_held_until end
  from drawn, chosen where t.ctid = chosen.ctid and t.tableoid = chosen.tableoid
  returning chosen.n, chosen.leased, t.ctid)
select outbox.state, outbox."unsubscribedAt", (select base from drawn), (select txid_current() % 4294967296 from drawn) as xmin,
  (select string_agg(ctid::text, ' ' order by n) from updated where leased) as ctids,
  (select json_agg(n) from missed where not free) as locked, (select json_agg(n) from missed where free is null) as changed,
  (select json_agg(n) from chosen where wanted and not leased) as "setAside",
  outbox_relay.require((select count(*) from updated) = (select count(*) from chosen), 'the row was not updated')
from outbox
