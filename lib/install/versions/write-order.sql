-- Writes the order in which the relay would send the pending rows into relay_order, below that of any later insert.
with listed as materialized (
  select t.tableoid, t.ctid, row_number() over (order by {{sendOrder}}) as n
  from {{table}} t where {{queued}} and {{only}}
), written as (
  update {{table}} t
  set relay_order = {{belowClock}} + (select {{clock}}) + listed.n, relay_xid = null, relay_queue_position = null,
    {{keepCommitOrder}}
  from listed where t.tableoid = listed.tableoid and t.ctid = listed.ctid
  returning 1)
select outbox_relay.require(count(*) = (select count(*) from listed),
  'a pending row was not updated, because it changed meanwhile or a trigger skips updates; nothing was rolled back')
from written
