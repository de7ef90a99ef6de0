-- Makes rows into new events of this transaction, in the given order: those that have come due, and those that the
-- service changed after they were sent. Returns the indexes in the list of the rows that it wrote.
with clock as materialized (
  select {{clock}} as now, cardinality($ctids::tid[]) as count
), entered as (
  update {{table}} t
  set relay_xid = txid_current(), relay_order = clock.now - clock.count + given.n,
    relay_due_at = case when t.relay_deliver_at is not null then greatest(t.relay_deliver_at, {{waitingSince}}) else now() end,
    relay_deliver_at = null, relay_sequence = null, relay_queue_position = null,
    relay_claimed_at = null, relay_claimed_by = null, relay_held_until = null, {{keepCommitOrder}}
  from clock, unnest($tables::oid[], $ctids::tid[], $xmins::xid[]) with ordinality given(tableoid, ctid, xmin, n)
  where t.ctid = given.ctid and t.tableoid = given.tableoid and t.xmin = given.xmin and {{free}}
  returning given.n
), logged as (
  insert into outbox_relay.commits
  select {{number}}, txid_current(), now, now - count from clock where exists (select from entered))
select n::int from entered
