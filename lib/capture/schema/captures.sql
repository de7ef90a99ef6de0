-- One row for each table whose inserts are read from the WAL.
create table outbox_relay.captures (
  number int primary key,
  source regclass not null,
  source_schema text not null,
  source_name text not null,
  -- The mappings, newest first. The WAL may still hold rows in the shape of an earlier one.
  readings jsonb not null,
  phase text not null default 'starting' check (phase in ('starting', 'streaming', 'lost', 'stopped')),
  slot text,
  -- The position after the last captured row: a commit's LSN, and the rows taken of that transaction.
  lsn pg_lsn not null default '0/0',
  ordinal bigint not null default 0,
  -- When the WAL was at that position. Null until the first slot is ready.
  reached_at timestamptz,
  trouble text,
  -- A partition that was seen to be unlogged. Making it logged does not put its rows in the WAL.
  unlogged text,
  -- The deployments that use the slot. It is dropped with the last of them.
  owners text[] not null default '{}',
  -- The partitions that have been checked for rows of their own. Attaching one writes no inserts to the WAL.
  checked_partitions jsonb not null default '[]',
  -- A partition that was attached with rows that have not been captured.
  attached_with_rows text);
