-- A batch with what the archive keeps of each row. Every value is text, so that no reader rounds a number.
-- The recursion reads the rows one by one, so it can stop at the size limit without reading those that follow.
with recursive batch as materialized (
  select array_agg(tableoid) as tables, array_agg(ctid) as ctids from (
{{batch}}) t
), records(n, bytes, locator, position, id, type, aggregate_type, aggregate_id, created_at, published_at, sequence,
    headers, payload, columns) as (
  select 0, 0::bigint, '', '', '', '', '', '', '', '', '', '', '', ''
  union all
  select records.n + 1, records.bytes + coalesce(octet_length(next.payload), 0) + octet_length(next.columns), next.*
  from records, lateral (
    select {{cursor}}, {{fields}}, {{payload}} as payload,
      (select to_json(rest.*)::text from (select {{otherColumns}}) rest) as columns
    from {{table}} t
    where t.ctid = ((select ctids from batch))[records.n + 1] and t.tableoid = ((select tables from batch))[records.n + 1]
    offset 0) next
  where records.bytes < {{maxBytes}})
select locator, position, id, type, aggregate_type, aggregate_id, created_at, published_at, sequence, headers,
  '{{payloadKind}}' as payload_kind, payload, columns
from records where n > 0
