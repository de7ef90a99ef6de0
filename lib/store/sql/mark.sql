-- Marks those of the given versions of leased rows that can be written without a wait. With no xid, the rows of a table
-- are one group, in which relay_order then keeps the order of sending for a marker that is cleared by hand.
with written as (
  {{mark}} unnest($ctids::tid[], $xmins::xid[], $sequences::bigint[], $delays::float8[])
    with ordinality lease(ctid, xmin, sequence, delay_ms, n)
  where t.ctid = lease.ctid and t.xmin = lease.xmin and t.relay_sequence = lease.sequence and {{free}}
  returning lease.n, {{waited}} - lease.delay_ms / 1000 as lag)
select case when count(*) < $count::int then to_json(coalesce(array_agg(n), '{}')) end as written,
  to_json(max(lag) || array_agg(lag) filter (where random() * $count::int < 20)) as lags
  {{cascadeCheck}}
from written
