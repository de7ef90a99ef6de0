-- The next unnumbered rows in commit order, and one row of nulls for each entry that has none. An entry is "unwatched"
-- if it was committed after the watch's snapshot: an earlier one may have been too, so the caller stops there.
select c.position, case when found.ctid is null then c.xid end as "entryXid", nullif(c.unwatched, false) as unwatched, found.*
from (select $maxBytes::int as bytes) bound, (
  select c.*, not txid_visible_in_snapshot(c.xid, $snapshot::txid_snapshot)
    and txid_visible_in_snapshot(c.xid, (select txid_current_snapshot())) as unwatched
  from outbox_relay.commits c
  where c.outbox = {{number}} and (c.position, c.xid) >= ($position::bigint, $xid::bigint)
  order by c.position, c.xid offset 0) c
left join lateral (
  select event.* from (
    select t.tableoid, t.ctid, t.xmin, t.* from {{table}} t
    where not c.unwatched and {{queued}} and t.relay_xid = c.xid and t.relay_order <= c.position
      and t.relay_order >= case when (c.position, c.xid) = ($position::bigint, $xid::bigint)
        then greatest(c.first_order, $order::bigint) else c.first_order end
      and t.relay_sequence is null and {{inShare}} and {{notSkipped}}
    order by t.relay_order offset 0) t, lateral (
{{event}}
  ) event offset 0) found on true
limit $maxRows::int
