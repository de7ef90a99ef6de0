-- The retry, discard and replay of release 0.1.0 leave alone the rows that were written after this function's
-- "order". Writers now take their order from the clock, so the sequence alone would hide recent rows after a rollback.
create or replace function {{name}}() returns table (moment json)
language plpgsql as $body$
begin
  moment := json_build_object(
    'time', {{time}},
    'order', greatest(pg_sequence_last_value({{order}}), {{clock}})::text,
    'sequence', greatest(pg_sequence_last_value({{turn}}), {{clock}})::text);
  return next;
end
$body$
