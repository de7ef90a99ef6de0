-- Whether one of the queues in $1 has a row up to the order $2 that no relay has claimed yet.
-- A queue whose head is parked is left out, since waiting for it would never end.
select exists (
  select from unnest($1::bigint[]) wanted(key)
  where exists (
      select from {{table}} t
      where {{queued}} and {{key}} = wanted.key and t.relay_order between 0 and $2::bigint
        and t.relay_held_until is null
      order by t.relay_order offset 0)
    and (
      select t.relay_parked_at is null from {{table}} t where {{queued}} and {{key}} = wanted.key
      order by t.relay_order limit 1)) as unclaimed
