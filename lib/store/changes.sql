-- A few characters for each outbox that change with its state and, among many outboxes ($2), with each commit to it:
-- the commit-order trigger draws on the outbox's sequence. Without that trigger there are only the server's statistics.
with watched as materialized (
  select w.number, w.sequence, w.seen, o.source, o.destination, o.paused_at is not null as paused,
    concat_ws(' ', o.source, o.destination, o.paused_at, o.routines, case
      when not $2 then null
      when w.sequence is null then pg_stat_get_tuples_inserted(o.relation) + pg_stat_get_tuples_updated(o.relation)
      when has_sequence_privilege(w.sequence, 'usage') then pg_sequence_last_value(w.sequence) end) as state
  from unnest($1::int[], $3::oid[], $4::int[]) w(number, sequence, seen)
  left join outbox_relay.outboxes o on o.number = w.number
), changed as materialized (
  select * from watched where hashtext(state) is distinct from seen)
select number, source, destination as to, paused, hashtext(state) as seen,
  -- The trigger runs before its commit can be seen, and holds this lock until then.
  sequence in (
    select relation from pg_locks where pid is distinct from pg_backend_pid() and relation is not null
      -- The count has every sequence read before the locks are. Otherwise a commit could begin between the two.
      and (select count(*) from changed) > 0) as committing
from changed
