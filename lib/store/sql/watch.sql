-- This statement's snapshot, and for each outbox the first of the entries that the previous snapshot could not see.
-- After a restore some xids lie in the future, so the current snapshot bounds them. The log's statistics are never
-- current, so the subselects hide the values from the planner, and each ORDER BY names the index, as in locate.sql.
select txid_current_snapshot()::text as snapshot, pg_postmaster_start_time()::text as server, (
  select json_agg(news) from (
    select outbox, (min(position) filter (where position > {{lowest}}))::text as position,
      min(position) = {{lowest}} as announced
    from (
      (select * from outbox_relay.commits c
        where c.xid >= (select txid_snapshot_xmax($since::txid_snapshot))
          and c.xid < (select txid_snapshot_xmax(txid_current_snapshot()))
        order by c.xid offset 0)
      union all
      select late.* from txid_snapshot_xip($since::txid_snapshot) open(xid), lateral (
        select * from outbox_relay.commits c where c.xid between open.xid and open.xid
        order by c.xid offset 0) late) unseen
    group by outbox) news) as news
