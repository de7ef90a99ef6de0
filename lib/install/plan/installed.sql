-- What the catalogue holds for the table $1, which is outbox number $2. With a schema for each tenant the catalogue is
-- large, so every part is a lookup. OFFSET 0 keeps the planner from turning one into a join.
with recursive family(oid) as (
  select $1::oid union all
  select inhrelid from family, lateral (select inhrelid from pg_inherits where inhparent = family.oid offset 0) i
), leaves as (
  select c.oid::bigint, nspname as schema, relname as name
  from family, lateral (select * from pg_class where oid = family.oid offset 0) c
  join pg_namespace n on n.oid = relnamespace
  where relkind = 'r'
), indexes as (
  select nspname as schema, relname as name, indisvalid as valid, relispartition as attached,
    obj_description(c.oid, 'pg_class') as comment,
    array(
      select attname from pg_depend join pg_attribute on attrelid = refobjid and attnum = refobjsubid
      where classid = 'pg_class'::regclass and objid = c.oid and refobjid = indrelid) as columns
  from family, lateral (select * from pg_index where indrelid = family.oid offset 0) i,
    lateral (select * from pg_class where oid = indexrelid offset 0) c
  join pg_namespace n on n.oid = relnamespace
  where starts_with(relname, 'outbox_relay_')
    -- CREATE TABLE ... LIKE gives its copies of our indexes names of its own.
    or relname ~ '_idx[0-9]*$' and indpred is not null and indnatts = 2 and exists (
      select from pg_depend join pg_attribute on attrelid = refobjid and attnum = refobjsubid
      where classid = 'pg_class'::regclass and objid = c.oid and refobjid = indrelid and attname = 'relay_order')
    or starts_with(obj_description(c.oid, 'pg_class'), 'outbox-relay ')
), triggers as (
  select tgname as name, proname as function, nspname as schema, prosrc as body, tgnargs > 0 as "hasArgument",
    proowner = (select relowner from pg_class where oid = $1) as owned,
    array(select attname from pg_attribute where attrelid = $1 and attnum = any(tgattr)) as columns,
    not exists (
      select from family, lateral (
        select from pg_trigger where tgrelid = family.oid and tgname = g.tgname and tgenabled <> 'A' offset 0) copy) as always
  from pg_trigger g join pg_proc p on p.oid = tgfoid join pg_namespace n on n.oid = pronamespace
  where tgrelid = $1 and starts_with(tgname, 'outbox_relay_')
), numbered as (
  -- The functions that any release has named by an outbox's number, with or without a hash.
  select p.oid from unnest(string_to_array(
      'outbox_relay_log_commit outbox_relay_new_event outbox_relay_delay outbox_relay_commit_order '
      'outbox_relay_advance_sequence admit claim commit_order delay discard expired find health lag line mark moment pick '
      'pick_history purge read read_pieces release replay retry scan settle strangers tally untaken', ' ')) kind,
    lateral (select (kind || '_' || $2::int)::name as plain) named, lateral (
      select oid from pg_proc where proname = plain
      union all
      select oid from pg_proc where proname between (plain || '_00000000')::name and (plain || '_ffffffff')::name) p
), routines as (
  select nspname || '.' || proname as name, prorettype = 'trigger'::regtype as "isTrigger",
    format('%I.%I(%s)', nspname, proname, oidvectortypes(proargtypes)) as signature
  from pg_proc p join pg_namespace n on n.oid = pronamespace
  where p.oid = any(array(table numbered union select tgfoid from pg_trigger where tgrelid = $1))
    -- Trigger functions are in the table's schema. One that another table's trigger calls is that table's.
    and (nspname = 'outbox_relay' or starts_with(proname, 'outbox_relay_') and prorettype = 'trigger'::regtype)
    and not exists (
      select from (select * from pg_depend where refclassid = 'pg_proc'::regclass and refobjid = p.oid offset 0) d
      where classid = 'pg_trigger'::regclass and (select tgrelid from pg_trigger where oid = objid) not in (table family))
), relations as (
  select 'outbox_relay.' || relname as name, case relkind when 'S' then 'sequence' else 'table' end as kind,
    exists (
      select from pg_depend join pg_attrdef d on classid = 'pg_attrdef'::regclass and objid = d.oid
      where refclassid = 'pg_class'::regclass and refobjid = c.oid and adrelid not in (table family)) as shared
  from unnest('{sequence, backlog, turn, order, commit_ticket, commit_mark}'::text[]) kind,
    lateral (select * from pg_class where relname = (kind || '_' || $2::int)::name offset 0) c
  where relnamespace = (select oid from pg_namespace where nspname = 'outbox_relay')
), log as (
  select relkind, oid, relnamespace from pg_class
  where relname in ('commits', 'commit_position')
    and relnamespace = (select oid from pg_namespace where nspname = 'outbox_relay')
)
select to_json(array(select x from leaves x order by schema, name)) as leaves,
  to_json(array(select x from indexes x order by schema, name)) as indexes,
  to_json(array(select x from routines x order by signature)) as routines,
  to_json(array(select x from relations x order by name)) as relations,
  to_json(array(select x from triggers x)) as triggers,
  to_json(coalesce(t.reloptions, '{}')) as options,
  (select col_description($1, attnum) from pg_attribute where attrelid = $1 and attname = 'relay_order') as comment,
  pg_get_userbyid(t.relowner) as owner,
  t.oid is not null and (
    select count(*) < 2 or not bool_and(has_schema_privilege(t.relowner, log.relnamespace, 'usage') and case log.relkind
      when 'S' then has_sequence_privilege(t.relowner, log.oid, 'update')
      else has_table_privilege(t.relowner, log.oid, 'insert') end)
    from log) as "ownerCannotAppend",
  t.oid is not null and exists (
    select from family,
      (values ('relay_order'::name, 'set_config'::regproc), ('relay_xid', 'txid_current'::regproc)) wanted(name, call)
    -- pg_get_expr would wait for a lock on the table, so a default is known by the function that it calls.
    where (select adbin::text like format('%%:funcid %s %%', wanted.call::oid)
      from pg_attribute join pg_attrdef on adrelid = attrelid and adnum = attnum
      where attrelid = family.oid and attname = wanted.name) is not true) as "lacksDefaults",
  t.oid is not null and t.relkind = 'r' and t.relreplident = 'd'
    and not exists (select from pg_index where indrelid = t.oid and indisprimary and indimmediate) as "lacksIdentity",
  exists (select from pg_tables where schemaname = 'outbox_relay' and tablename = 'order_faults') as "hasOrderFaults"
from (select) one left join pg_class t on t.oid = $1
