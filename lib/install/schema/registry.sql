create schema if not exists outbox_relay;

-- The format versions that have been applied to this schema.
create table if not exists outbox_relay.migrations (
  version int primary key,
  applied_at timestamptz not null default now()
);

-- One row for each outbox table.
create table if not exists outbox_relay.outboxes (
  number int primary key,                   -- part of the name of each of its indexes, functions and sequences
  uid uuid not null default gen_random_uuid(), -- marks its objects in a bucket that other databases may share
  relation regclass not null unique,        -- follows a rename, and is dumped and replicated by name
  mapping jsonb not null,                   -- which column holds which part of an event
  version int not null default 0,           -- the format version; 0 while the first migration is under way
  commit_order boolean not null,
  kept_columns jsonb not null,              -- columns that the table had before, and that uninstall leaves
  grantees jsonb not null default '[]',     -- the roles that migrations grant privileges to
  owners text[] not null default '{}',      -- the relay that owns each share of the aggregates
  source text,                              -- a relay with another source or destination is refused
  destination text constraint bound_whole check ((source is null) = (destination is null)),
  key_scope text,                           -- keeps tenants' FIFO ids apart
  unsubscribed_at timestamptz,              -- renews FIFO ids after a time with no subscriber
  paused_at timestamptz,
  pause_cause text,
  pause_reason text,
  trouble text,                             -- why the relay is stopped or failing
  trouble_code text,
  trouble_at timestamptz,
  retention text,                           -- as the outbox's stack states these two, for cleanups from elsewhere
  archive_bucket text,
  cleaned_before timestamptz,               -- cleanup has deleted no row that was published since
  uploads timestamptz[],                    -- the deadline of each upload to the archive that S3 has not confirmed
  deployed_to text[] not null default '{}', -- a stack's destinations so far, to any of which it may roll back
  -- Only the migrate of 0.2.0 sets this. Refusing it keeps that release from putting its trigger on the table.
  routines text constraint run_migrate_down_first check (version < 3 or routines is null)
);

-- When each relay was last alive. A scheduled relay with another revision takes its slot without waiting.
create table if not exists outbox_relay.heartbeats (
  outbox int not null references outbox_relay.outboxes on delete cascade,
  slot text not null,
  relay text not null,
  revision text,
  format text,
  started_at timestamptz not null,
  seen_at timestamptz not null,
  stopped boolean not null,
  events_per_second float8 not null,
  primary key (outbox, slot)
);
