/**
 * Order survives an unfenced mark, so deliveries alone cannot show that the fence works. What it protects is the row:
 * a relay that has lost it must not release, park or mark it. Each relay logs in under a role of its own, and this
 * trigger records every change to a row that another role claimed last, and every claim of a lease that still runs.
 * A takeover or a migration may change a row's place in the order, and nothing else.
 */
export const FENCE = `
  create table trespasses (what text);

  create function watch_fence() returns trigger language plpgsql set search_path = public as $$
  declare
    claims boolean := new.relay_claimed_by is not null and new.relay_claimed_by is distinct from old.relay_claimed_by;
    place text[] :=
      '{relay_xid, relay_order, relay_sequence, relay_queue_position, relay_commit_position, relay_insert_order}';
  begin
    if old.chaos_holder <> session_user then
      if not claims and to_jsonb(new) - place <> to_jsonb(old) - place
          or claims and old.relay_claimed_by is not null and old.relay_held_until > new.relay_claimed_at then
        insert into public.trespasses values (format('%s %s a row of %s', session_user,
          case when claims then 'claimed' else 'settled' end, old.chaos_holder));
      end if;
    end if;
    if claims then new.chaos_holder := session_user; end if;
    return new;
  end $$`;

export const watchFence = (relation) => `
  alter table ${relation} add column chaos_holder name;
  create trigger watch_fence before update on ${relation} for each row
  when (new.relay_claimed_by is not null or old.chaos_holder <> session_user) execute function watch_fence()`;
