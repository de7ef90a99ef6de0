-- The outboxes whose tables are gone, and whose other objects this role may drop.
select distinct number
from (select number, relation from outbox_relay.outboxes) registered
-- A schema-only copy has the sequence but no row.
full join (
  select split_part(relname, '_', 2)::int as number, relowner as owner from pg_class
  where relname ~ '^(sequence|turn)_[0-9]{1,9}$' and relkind = 'S'
    and relnamespace = (select oid from pg_namespace where nspname = 'outbox_relay')) sequences using (number)
-- CASE sets the order of the tests. As a join, the first could read all of pg_class.
where case when (select relkind in ('r', 'p') from pg_class where oid = relation) then false
  -- A table that was restored from a dump has a new oid, but its indexes still carry the number.
  else pg_has_role(owner, 'usage') is not false and number not in ({{indexedNumbers}}) end
order by number
