-- Puts the delayed rows that have come due, and any row with no order, at the end of their queues.
-- Until then they are in an index of their own, and cost a claim nothing. The caller holds the outbox's claim lock.
create or replace function {{name}}(
  due_since timestamptz, max_rows int, out admitted int, out blocked_by text)
language plpgsql
{{settings}}
as {{quote}}
#variable_conflict use_variable
declare
  clock timestamptz := clock_timestamp();
  tables oid[];
  ctids tid[];
  last_order bigint;
  done int := 0;
  size int;
begin
  select array_agg(due.tableoid), array_agg(due.ctid) into tables, ctids from (
    select * from (
      select t.tableoid, t.ctid from {{table}} t where {{queued}} and t.relay_order + 0 is null
      order by t.relay_order + 0 limit max_rows for no key update skip locked) unordered
    union all
    select * from (
      select t.tableoid, t.ctid from {{table}} t
      where {{delayed}} and t.relay_deliver_at between due_since and clock
      order by t.relay_deliver_at, t.relay_order limit max_rows for no key update skip locked) delayed) due;
  size := coalesce(cardinality(ctids), 0);
  admitted := 0;
  if size = 0 and exists (
    select from {{table}} t where {{delayed}} and t.relay_deliver_at between due_since and clock
    order by t.relay_deliver_at offset 0
  ) then
    blocked_by := 'another transaction holds a lock on a row that is due';
  end if;

  -- An order lies ahead of the clock only after the clock has stepped back.
  last_order := coalesce((
    select t.relay_order from {{table}} t where {{queued}} and t.relay_order + 0 > {{clockUs}}
    order by t.relay_order + 0 desc limit 1), {{clockUs}});

  -- All at once, unless the service's constraints or triggers refuse a row. Halving then finds it.
  while done < cardinality(ctids) loop
    begin
      update {{table}} t
      set relay_order = last_order + done + due.n, relay_deliver_at = null,
        relay_due_at = greatest(t.relay_deliver_at, {{waitingSince}})
      from unnest(tables[done + 1:done + size], ctids[done + 1:done + size]) with ordinality due(tableoid, ctid, n)
      where t.ctid = due.ctid and t.tableoid = due.tableoid;
      admitted := admitted + least(size, cardinality(ctids) - done);
      done := done + size;
      size := size * 2;
    exception when {{rowFaults}} then
      size := least(size, cardinality(ctids) - done) / 2;
      if size = 0 then
        blocked_by := 'the table refuses an update of a pending row: ' || sqlerrm;
        done := done + 1;
        size := 1;
      end if;
    end;
  end loop;
end
{{quote}}
