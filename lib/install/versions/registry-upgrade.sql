-- What these tables lack if an earlier release created them.
alter table outbox_relay.heartbeats add column if not exists revision text, add column if not exists format text;
alter table outbox_relay.outboxes
  add column if not exists key_scope text,
  add column if not exists unsubscribed_at timestamptz,
  add column if not exists pause_cause text,
  add column if not exists trouble_code text,
  add column if not exists cleaned_before timestamptz,
  add column if not exists uploads timestamptz[],
  add column if not exists uid uuid not null default gen_random_uuid(),
  add column if not exists owners text[] not null default '{}'
    constraint run_migrate_down_first check (version < 3 or routines is null);
