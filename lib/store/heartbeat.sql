-- Records that a relay is alive, on each of its outboxes. A slot goes to the relay that started last, by the database's
-- clock, for as long as that one lives. A beat that is delayed would make its relay look younger, so the earliest start
-- counts. Rows are written in the order of their keys, so that two relays cannot deadlock.
insert into outbox_relay.heartbeats as held (
  outbox, slot, relay, started_at, seen_at, stopped, events_per_second, revision, format)
select beat.outbox, $1, $2, least(now() - $3 * interval '1 ms', $8::text::timestamptz), now(), $4, beat.rate, $6, $7
from json_to_recordset($5::text::json) beat(outbox int, rate float8)
where exists (select from outbox_relay.outboxes o where o.number = beat.outbox)
order by beat.outbox
on conflict (outbox, slot) do update
set relay = excluded.relay, started_at = excluded.started_at, seen_at = excluded.seen_at, stopped = excluded.stopped,
  events_per_second = excluded.events_per_second, revision = excluded.revision, format = excluded.format
where held.relay = excluded.relay or not excluded.stopped and (
  held.started_at < excluded.started_at or held.stopped
  -- A beat from the future is from before the clock stepped back.
  or held.seen_at not between now() - interval '{{silentAfterSeconds}} s' and now() + interval '1 s')
returning to_json(started_at) #>> '{}' as "startedAt"
