-- How the objects that run in writers' transactions stand, for the table $1, which is outbox number $2.
with recursive family(oid) as (
  select $1::oid union all select inhrelid from pg_inherits join family on inhparent = family.oid
), ours as (
  select relname, c.oid, n.oid as schema from pg_class c join pg_namespace n on n.oid = relnamespace
  where nspname = 'outbox_relay'
    and relname in ('order_faults', 'commit_ticket_' || $2::int, 'commit_mark_' || $2::int)
)
select pg_get_userbyid(relowner) as owner,
  (select count(*) = 3 and bool_and(has_schema_privilege(relowner, schema, 'usage') and case relname
      when 'order_faults' then has_table_privilege(relowner, oid, 'insert') and has_table_privilege(relowner, oid, 'select')
      else has_sequence_privilege(relowner, oid, 'usage') and has_sequence_privilege(relowner, oid, 'update') end)
    from ours) as "ownerHasRights",
  coalesce((select has_schema_privilege(schema, 'usage') and has_table_privilege(oid, 'select')
    from ours where relname = 'order_faults'), false) as "faultsReadable",
  not exists (
    select from family left join pg_attribute on attrelid = family.oid and attname = 'relay_order'
    left join pg_attrdef on adrelid = attrelid and adnum = attnum
    -- pg_get_expr would wait for a lock on the table. The default is known by its call to set_config.
    where (adbin::text like format('%%:funcid %s %%', 'pg_catalog.set_config'::regproc::oid)) is not true) as "defaultIsClock",
  relkind = 'r' and relreplident = 'd'
    and not exists (select from pg_index where indrelid = t.oid and indisprimary and indimmediate) as "lacksIdentity",
  to_json(array(
    select json_build_object('name', tgname, 'function', p.proname, 'schema', nspname, 'body', prosrc,
      'owned', proowner = t.relowner, 'hasArgument', tgnargs > 0,
      'always', not exists (
        select from family join pg_trigger copy on copy.tgrelid = family.oid
        where copy.tgname = g.tgname and copy.tgenabled <> 'A'))
    from pg_trigger g join pg_proc p on p.oid = tgfoid join pg_namespace n on n.oid = pronamespace
    where tgrelid = t.oid and starts_with(tgname, 'outbox_relay_'))) as triggers
from pg_class t where t.oid = $1
