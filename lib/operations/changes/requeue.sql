-- Sets the picked rows aside at the end of their queues, in the order given. It stops at the first row that it misses,
-- because going on would let later events overtake that one. A row that is not due yet just becomes delayed again.
-- One that was discarded unnumbered goes into the log, so that it is numbered after the events that wait there.
locked as materialized (
  select picked.*, (
    select {{publishedAt}} from {{table}} t where t.ctid = picked.ctid and t.tableoid = picked.tableoid) as published_at
  from ({{lockPicked}}) picked
), drawn as materialized (
  select outbox_relay.draw_sequences({{counter}}, count(*), null) as base, {{clock}} - count(*) as start from locked
), changed as (
  update {{table}} t
  set {{markPending}}, relay_xid = txid_current(), relay_order = drawn.start + locked.n, relay_due_at = now(),
    relay_discarded_at = null, {{keepCommitOrder}},
    relay_deliver_at = case when {{waits}} then t.relay_deliver_at end,
    relay_queue_position = case when {{waits}} or {{unnumbered}} then null else drawn.base + locked.n end,
    -- A row from before adoption gets a sequence below all those that come from the clock.
    relay_sequence = case when {{waits}} or {{unnumbered}} then null else coalesce(t.relay_sequence,
      case when t.relay_order is null then (drawn.base + locked.n) % {{firstClockSequence}} else drawn.base + locked.n end) end
  from drawn, locked
  where t.ctid = locked.ctid and t.tableoid = locked.tableoid
    and (locked.n >= (select min(gap.n) from locked gap where gap.missed)) is not true
  returning {{id}} as id, locked.published_at, t.relay_sequence is null as unnumbered
), logged as (
  insert into outbox_relay.commits
  select {{number}}, txid_current(), start + (select count(*) from locked), start from drawn
  where exists (select from changed where unnumbered))
