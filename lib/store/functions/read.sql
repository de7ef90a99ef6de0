-- Reads the rows that a claim has leased, holding no row lock. Compression hides a payload's size until it is text, so
-- both limits apply row by row. A row over max_row_bytes comes back with its size but no event, and rows past max_bytes
-- with neither.
create or replace function {{name}}(
  signature text, token text, ctids tid[], only_sequences bigint[], max_bytes int, max_row_bytes int)
returns table (
  key text, ctid text, "order" text, sequence text, turn text, attempts int, bytes float8,
  id text, type text, "aggregateType" text, "aggregateId" text, "time" text, headers text, payload text,
  large boolean, problem text)
language plpgsql
{{settings}}
as {{quote}}
#variable_conflict use_variable
declare
  total float8 := 0;
  small boolean;
  relation oid;
begin
  if signature is not null then
    lock table {{table}} in access share mode;
    -- The table was altered after the claim, so the relay would misread its rows.
    if outbox_relay.signature_of({{regclass}}) <> signature then return; end if;
  end if;

  for relation, small, key, ctid, "order", sequence, turn, attempts,
    id, type, "aggregateType", "aggregateId", "time", headers, payload, problem
  in
    select t.tableoid, t.relay_small, {{key}}::text, t.ctid::text, t.relay_order::text, t.relay_sequence::text,
      -- The same on every retry, and new after a replay.
      case when {{dueUs}} > t.relay_sequence then {{dueUs}}::text end, coalesce(t.relay_attempts, 0),
      case when t.relay_small then {{id}} end,
      case when t.relay_small then coalesce({{type}}, '') end,
      case when t.relay_small then {{aggregateType}} end,
      case when t.relay_small then {{aggregateId}} end,
      case when t.relay_small then {{time}} end,
      case when t.relay_small then {{headers}} end,
      case when t.relay_small then {{payload}} end,
      case when t.relay_small then {{problem}} end
    from (
      -- A loop fetches rows ahead, so only those that cannot expand to much are read here.
      select t.tableoid, t.ctid, t.*, max_bytes > 0 and {{storedBytes}} <= 8192 as relay_small
      from {{table}} t
      where t.ctid = any(ctids) and t.relay_claimed_by::text = token
        and (only_sequences is null or t.relay_sequence = any(only_sequences))
      order by t.relay_order, t.relay_sequence offset 0) t
  loop
    if small and total < max_bytes then
      bytes := greatest({{payloadBytes}}, octet_length(concat(id, type, "aggregateType", "aggregateId", headers)));
    elsif total < max_bytes then
      select {{leastBytes}} into bytes from {{table}} t where t.ctid = ctid::tid and t.tableoid = relation;
      if bytes <= max_row_bytes then
        select {{id}}, coalesce({{type}}, ''), {{aggregateType}}, {{aggregateId}},
          {{time}},
          {{headers}}, {{payload}}, {{problem}}
        into id, type, "aggregateType", "aggregateId", "time", headers, payload, problem
        from {{table}} t where t.ctid = ctid::tid and t.tableoid = relation;
        bytes := greatest({{payloadBytes}}, octet_length(concat(id, type, "aggregateType", "aggregateId", headers)));
      end if;
    else
      bytes := null;
    end if;

    if bytes <= {{inlineBytes}} and bytes <= max_row_bytes then
      large := null;
    elsif bytes <= max_row_bytes then
      -- As one string it would take several times its size in the relay's memory, so it is fetched in pieces.
      large := {{payloadBytes}} > {{inlineBytes}};
      if large then payload := null; end if;
    else
      id := null; type := null; "aggregateType" := null; "aggregateId" := null; headers := null; payload := null;
    end if;
    total := total + coalesce(bytes, 0);
    return next;
  end loop;
end
{{quote}}
