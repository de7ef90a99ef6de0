-- The server's statistics for the table $1, summed over its partitions, and the size of its index $2.
-- A join with pg_stat_all_tables would compute that view for every table of the database.
select coalesce(sum(pg_stat_get_tuples_inserted(c.oid)), 0)::float8 as inserted,
  coalesce(sum(pg_stat_get_tuples_updated(c.oid)), 0)::float8 as updated,
  coalesce(sum(pg_stat_get_tuples_deleted(c.oid)), 0)::float8 as deleted,
  coalesce(sum(pg_stat_get_dead_tuples(c.oid)), 0)::float8 as "deadRows",
  current_setting('autovacuum')::boolean and bool_and(coalesce((
    select option_value::boolean from pg_options_to_table(c.reloptions) where option_name = 'autovacuum_enabled'),
    true)) as autovacuum,
  (select coalesce(sum(i.relpages), 0)::float8 * current_setting('block_size')::int from pg_class i
    where i.oid = any(array(select to_regclass($2) union select relid from pg_partition_tree(to_regclass($2))))
      and i.relkind = 'i') as "queueIndexBytes"
from pg_class c
where c.oid = any(array(select $1::text::regclass union select relid from pg_partition_tree($1::text::regclass)))
