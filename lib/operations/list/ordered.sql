-- The rows on either side of a cursor, by (turn, rank, tie, identity). No index has that order, so all are read, except
-- for those that were committed after the horizon.
with found as not materialized (
  select t.tableoid, t.ctid, {{rank}} as rank, {{tie}} as tie, {{identity}} as identity, {{ownTurn}} as own_turn,
    {{queued}} as queued, {{listed}} as listed
  from {{table}} t left join (
    select xid, min(position) as position from outbox_relay.commits c
    where {{byWriter}} and first_order <= {{horizon}} group by xid
  ) c on c.xid = t.relay_xid
  where {{selected}} and ({{leastRank}} > {{horizon}}) is not true
), ranked as {{materialized}} (
  select tableoid, ctid, {{turn}} as turn, rank, tie, identity, {{sequence}}::bigint as sequence, queued, listed from found
), start as materialized (
  select {{start}} as key
), picked as materialized (
  (select tableoid, ctid, turn, rank, tie, identity, sequence, false as later from ranked
  where listed and (turn, rank, tie, identity) {{before}} {{startRow}}
  order by turn desc, rank desc, tie desc, identity desc limit {{earlier}})
  union all
  (select tableoid, ctid, turn, rank, tie, identity, sequence, true from ranked
  where listed and (turn, rank, tie, identity) {{after}} {{startRow}} and rank <= {{horizon}}
  order by turn, rank, tie, identity limit {{later}}))
select described.*, picked.later, concat_ws('_', picked.rank, picked.tie, picked.identity, picked.sequence) as position,
  counted.total
from (select ({{total}})::int as total) counted left join picked on true
left join {{described}} on true
order by picked.turn, picked.rank, picked.tie, picked.identity
