-- Examines one slice of an index range, and returns the rows that match, and also the slice's last row.
-- The slice bounds the cost, however rare the matches are.
with slice as materialized (
  select scanned.*, row_number() over () as n from (
    select t.tableoid, t.ctid, {{keys}}, ({{matches}}) is true as matches
    from {{table}} t where {{range}}
    order by {{order}} limit {{sliceRows}}) scanned
), picked as materialized (
  (select * from slice where matches order by n limit {{maxMatches}})
  union
  select * from slice where n = (select max(n) from slice))
select described.*, picked.matches, picked.n::int, concat({{position}}) as position
from picked, {{described}}
order by picked.n
