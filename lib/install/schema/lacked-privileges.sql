-- The positions in the list $1 of the privileges that the role $2 lacks. An object that is missing gives null.
select wanted.n::int - 1 as n
from rows from (json_to_recordset($1::text::json) as (action text, kind text, object text, columns text[]))
  with ordinality wanted(action, kind, object, columns, n)
left join pg_namespace home on nspname = (parse_ident(object))[1]
-- OFFSET 0 keeps these lookups by name. As joins, they would read every tenant's tables and functions.
left join lateral (
  select oid from pg_class where relnamespace = home.oid and relname = (parse_ident(object))[2]::name offset 0) c on true
left join lateral (
  select oid from pg_proc where pronamespace = home.oid and proname = (parse_ident(object))[2]::name offset 0) p on true
where case
  when kind = 'schema' then has_schema_privilege($2::name, home.oid, action)
  when kind = 'function' then has_function_privilege($2::name, p.oid, action)
  when kind = 'sequence' then has_sequence_privilege($2::name, c.oid, action)
  when columns is null then has_table_privilege($2::name, c.oid, action)
  else cardinality(columns) = (
    select count(*) from pg_attribute
    where attrelid = c.oid and attname = any(columns) and has_column_privilege($2::name, c.oid, attnum, action))
  end is not true
