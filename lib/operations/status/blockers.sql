-- For each reason why an aggregate can be held up, the one with the longest queue, or else the one with the key $4.
-- $1 is the age in seconds at which a row is stale, $2 the transactions that may hold row locks, $3 the busiest key.
with heads as materialized (
  select distinct on (key) * from (
    select t.tableoid, t.ctid, t.xmax::text as xid, {{key}} as key, t.relay_queue_position as position, t.relay_order,
      case when t.relay_parked_at is not null then 'parked' when t.xmax = any($2::text[]::xid[]) then 'locked'
        when t.relay_error is not null then 'failing' when {{key}} = $3::bigint then 'busiest' end as kind
    from {{table}} t where {{queued}}) queued
  where kind is not null order by key, kind = 'busiest', position, relay_order
), queues as materialized (
  select {{key}} as key, count(*) as events,
    count(*) filter (where {{waitingSince}} < now() - $1::float8 * interval '1 s') as stale
  from {{table}} t where exists (select from heads) and {{queued}} and {{key}} in (select key from heads) group by 1
), longest as materialized (
  select distinct on (kind) heads.*, events, count(*) over alike as aggregates, sum(stale) over alike as stale
  from heads join queues using (key) window alike as (partition by kind)
  order by kind, key = $4::bigint desc, events desc, position, relay_order)
select kind, key, xid, events::float8, aggregates::float8, stale::float8, {{head}} as head
from longest
