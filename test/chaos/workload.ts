const ISOLATION_LEVELS = ['read committed', 'repeatable read', 'serializable'];
const LONGEST_PAUSE_MS = 80;
const HOT_AGGREGATES = 6;
const COLD_AGGREGATES = 5000;
/** The hot set moves on after this many events, because one aggregate sends only one event a round trip. */
const HOT_SPELL = 500;
/** Tenants use the same aggregate ids, and the ledger tells them apart by this much. */
const TENANT_STRIDE = 1_000_000;
/** More than one claim takes. */
const BULK_EVENTS = [2100, 4000];
const BULK_AGGREGATES = 200;

/** The amount survives only if the payload is never parsed and written again. */
export const payloadOf = (n) => `{"n": ${n}, "amount": 9007199254740993.10}`;

/**
 * The record of what was committed, written by the transactions themselves, so it is right even when a writer never
 * heard the outcome. A transaction draws its ticket while it holds its aggregates' locks, so tickets give commit order.
 * A slow commit pauses after the outbox's trigger has drawn its position, so that later positions become visible first.
 */
export const LEDGER = `
  create table ledger (n int, id text, aggregate int, txn int);
  create table commits (txn int, pause_ms int, ticket bigserial);
  create function pause() returns trigger language plpgsql as $$ begin
    perform pg_sleep(new.pause_ms / 1000.0);
    return null;
  end $$;
  create constraint trigger pause after insert on commits deferrable initially deferred
  for each row when (new.pause_ms > 0) execute function pause()`;

/** Makes transactions as SQL text. Each takes one round trip, which keeps the writers cheap. */
export class Workload {
  /** Events made so far, committed or not. */
  made = 0;
  /** Those of them that are in bulk transactions. */
  madeInBulk = 0;
  #transactions = 0;

  /** `tenants` lists the numbers of those that can be written to, as they come and go. */
  constructor(table, random, tenants) {
    Object.assign(this, { table, random, tenants });
  }

  /** `late` stays open while others commit. `lockFirst` never inserts before it holds its locks. */
  next({ late, lockFirst, bulk }) {
    const { random, table } = this;
    const txn = ++this.#transactions;
    const tenant = table.tenants ? random.pick(this.tenants) : 0;
    const aggregates = Array.from({ length: bulk ? BULK_AGGREGATES : random.between(1, 4) }, () => this.#aggregate());
    const locks = [...new Set(aggregates)].sort((a, b) => a - b).map((key) => `pg_advisory_xact_lock(${key})`);
    // Not row locks: these read nothing, so a serialization failure can only be the outbox's doing, and a writer whose
    // snapshot is older than its rival's commit goes on to commit too.
    const lock = `select ${locks.join(', ')}`;

    let events = 0;
    const insert = (kept = true, count = random.between(1, 12)) => {
      if (kept) events += count;
      return this.#insert(txn, tenant, aggregates, count);
    };
    const inserts = [bulk ? insert(true, random.between(...BULK_EVENTS)) : insert()];
    if (bulk) this.madeInBulk += events;
    if (random.chance(0.1)) inserts.push('savepoint undone', insert(false), 'rollback to undone');
    if (random.chance(0.2)) inserts.push('savepoint kept', insert(), 'release kept');
    const dawdle = (mostMs) => (late ? [`select pg_sleep(${random.between(1, mostMs) / 1000})`] : []);
    const steps =
      lockFirst || random.chance(0.4) ? [lock, ...inserts, ...dawdle(30)] : [...inserts, ...dawdle(300), lock];

    const commits = bulk || random.chance(0.93);
    const pauseMs = random.chance(late ? 0.5 : 0.06) ? random.between(1, LONGEST_PAUSE_MS) : 0;
    const text = [
      `begin isolation level ${random.pick(table.isolationLevels ?? ISOLATION_LEVELS)}`,
      ...steps,
      `insert into commits values (${txn}, ${pauseMs})`,
      commits ? 'commit' : 'rollback',
    ].join(';\n');
    return { text, tenant, events: commits ? events : 0 };
  }

  #aggregate() {
    const { random } = this;
    if (random.chance(0.5)) return random.between(1, COLD_AGGREGATES);
    return COLD_AGGREGATES + Math.floor(this.made / HOT_SPELL) * HOT_AGGREGATES + random.between(1, HOT_AGGREGATES);
  }

  #insert(txn, tenant, aggregates, count) {
    const { random, table } = this;
    const rows = Array.from({ length: count }, () => {
      const n = ++this.made;
      return `(${n}, ${random.chance(0.05) ? 'null::int' : random.pick(aggregates)}, '${payloadOf(n)}')`;
    });
    // Two aggregates share each id, and differ in type.
    return `with made(n, aggregate, payload) as (values ${rows.join(', ')}),
      events as (
        select n, 'type' || aggregate % 2 as aggregate_type, (aggregate / 2)::text as aggregate_id, payload
        from made order by n),
      written(id, payload) as (${table.insert.replace('*', tenant)})
      insert into ledger select n, id, aggregate + ${tenant * TENANT_STRIDE}, ${txn}
      from written join made on n = (written.payload::jsonb ->> 'n')::int;
      ${table.afterInsert?.(this.made - count + 1, this.made) ?? ''}`;
  }
}
