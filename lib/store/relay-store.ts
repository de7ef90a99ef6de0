import type { OutboxError } from '../errors.ts';
import { joinTableName } from '../postgres/catalogue.ts';
import { connectLike, disconnect, type Sql } from '../postgres/connect.ts';
import { sqlFile } from '../postgres/sql-file.ts';
import type { Beat, Change, OutboxStore, Store, Trouble } from '../relay/store.ts';
import { ORDER_TRIGGER } from '../table/indexes.ts';
import { isPattern } from '../table/pattern.ts';
import { type Binding, bindingFor, boundElsewhere, readBindings, sameBinding } from './binding.ts';
import { array, parameter, plainArray } from './call.ts';
import { beat, forgetOldBeats, reportTrouble, type Slot } from './heartbeat.ts';
import { findOutboxes, type Matches, openOutbox, summariseMatches } from './open.ts';
import type { Outbox } from './outbox.ts';
import { ServedOutbox } from './served-outbox.ts';

const changes = sqlFile(import.meta.url, 'changes.sql');

const EMPTY_RUN_MS = 60_000;

export interface RelayStoreOptions extends Binding, Partial<Slot> {
  /** A table's name, or a pattern. */
  readonly table: string;
  readonly rebind?: boolean;
}

interface ChangeRow extends Binding {
  readonly number: number;
  readonly paused: boolean;
  readonly seen: number;
  readonly committing: boolean | null;
}

/** The outboxes that a table's name or a pattern stands for. */
export class RelayStore implements Store {
  readonly many: boolean;
  unmigrated: readonly { readonly table: string; readonly error: OutboxError }[] = [];
  private served = new Map<number, ServedOutbox>();
  private readonly seen = new WeakMap<ServedOutbox, number>();
  /** What the pattern matched when the outboxes were last opened. */
  private matches: string | undefined;
  /**
   * A server process compiles and keeps each outbox's functions, at several milliseconds and about a megabyte each.
   * So among many outboxes, each function is always called on the same connection: one for marks, and two for claims.
   */
  private readonly dedicated: readonly Sql[];

  private constructor(
    private readonly sql: Sql,
    private readonly options: RelayStoreOptions,
  ) {
    this.many = isPattern(options.table);
    this.dedicated = this.many ? [connectLike(sql), connectLike(sql), connectLike(sql)] : [];
  }

  /** Binds nothing yet. Throws if a lone outbox is missing, not migrated or bound elsewhere. */
  static async open(sql: Sql, options: RelayStoreOptions): Promise<RelayStore> {
    const store = new RelayStore(sql, options);
    await store.refresh();
    return store;
  }

  async close(): Promise<void> {
    await Promise.all(this.dedicated.map(disconnect));
  }

  /** The outbox, where there is only one. */
  get lone(): Outbox | undefined {
    return this.many ? undefined : this.anyOutbox;
  }

  private get anyOutbox(): Outbox | undefined {
    return this.served.values().next().value?.outbox;
  }

  async outboxes(): Promise<readonly OutboxStore[]> {
    if (this.many) await this.refresh();
    return [...this.served.values()];
  }

  async changes(): Promise<readonly Change[]> {
    const { anyOutbox, sql, many } = this;
    const served = [...this.served.values()];
    const values = [
      plainArray([...this.served.keys()]),
      many,
      array(served.map(({ options }) => options.sequence)),
      array(served.map((outbox) => this.seen.get(outbox))),
    ];
    const rows =
      (await anyOutbox?.query<ChangeRow>(
        changes(),
        values.map((value) => parameter(sql, value)),
      )) ?? [];
    return rows.flatMap((row) => {
      const outbox = this.served.get(row.number);
      if (!outbox) return [];
      // Left unnoted, it is reported again until the commit is over.
      if (!row.committing) this.seen.set(outbox, row.seen);
      const rebound = outbox.isBound && row.source !== null && !sameBinding(row, outbox.options.wanted);
      return { outbox, state: rebound ? 'rebound' : row.paused ? 'paused' : 'open' };
    });
  }

  async beat(state: Beat): Promise<boolean> {
    const rates = [...(state.eventsPerSecond as ReadonlyMap<ServedOutbox, number>)]
      .filter(([served]) => served.isBound)
      .map(([{ outbox }, rate]) => ({ outbox, rate }));
    // With no outbox to hold a slot on, a scheduled relay would never hear of its successor.
    if (rates.length === 0) return this.options.slot === undefined || state.runningMs < EMPTY_RUN_MS;
    const { slot = state.relay, revision } = this.options;
    const kept = await beat(rates, { slot, revision }, state);
    if (state.stopped && this.anyOutbox) await forgetOldBeats(this.anyOutbox);
    return kept;
  }

  reportTrouble(reports: ReadonlyMap<OutboxStore, Trouble | null>): Promise<void> {
    const served = [...(reports as ReadonlyMap<ServedOutbox, Trouble | null>)];
    return reportTrouble(
      served.map(([{ outbox, options }, trouble]) => ({ outbox, binding: options.wanted, trouble })),
    );
  }

  reportEarlyTrouble(trouble: Trouble): Promise<void> {
    return this.reportTrouble(new Map([...this.served.values()].map((outbox) => [outbox, trouble])));
  }

  async renewDeduplicationIds(): Promise<void> {
    const numbers = plainArray(
      [...this.served.values()].filter(({ isBound }) => isBound).map(({ outbox }) => outbox.layout.number),
    );
    await this.anyOutbox?.query(
      'update outbox_relay.outboxes set unsubscribed_at = now() where number = any($1::int[])',
      [parameter(this.sql, numbers)],
    );
  }

  /** Opening hundreds of outboxes would hold up their polls, so it is done only if they have changed. */
  private async refresh(): Promise<void> {
    const { sql, many, options } = this;
    const matches = many ? await summariseMatches(sql, options.table) : undefined;
    if (!many || matches !== this.matches) await this.serve(await findOutboxes(sql, options.table));
    this.matches = matches;
  }

  private async serve({ outboxes, unmigrated }: Matches): Promise<void> {
    const { sql, options, many } = this;
    const tableOf = (outbox: Outbox): string => joinTableName(outbox.layout.table);
    const wereBound = new Set([...this.served.values()].filter(({ isBound }) => isBound));
    const bindings = await readBindings(outboxes);
    const sequences = many ? await findCommitSequences(outboxes) : undefined;
    const served = new Map<number, ServedOutbox>();
    for (const outbox of outboxes) {
      const { number } = outbox.layout;
      const [known, stored, sequence] = [this.served.get(number), bindings.get(number), sequences?.get(number)];
      // An outbox that was uninstalled and migrated again can have its old number, but has lost its binding.
      if (
        known?.table === tableOf(outbox) &&
        known.options.sequence === sequence &&
        (stored || !wereBound.has(known))
      ) {
        served.set(number, known);
        continue;
      }
      const wanted = await bindingFor(outbox, options);
      const bound = stored && sameBinding(stored, wanted) ? stored : undefined;
      if (stored && !bound && !options.rebind && !many) throw boundElsewhere(stored, wanted);
      const reopen = (): Promise<Outbox> => openOutbox(sql, many ? tableOf(outbox) : options.table);
      const connections = { claims: this.dedicated[number % 2] ?? sql, marks: this.dedicated[2] ?? sql };
      const { rebind } = options;
      served.set(
        number,
        new ServedOutbox(outbox, { wanted, bound, rebind, sequence, connections, expectsDeadRows: !many, reopen }),
      );
    }
    this.served = served;
    this.unmigrated = unmigrated;
  }
}

/** The oid of each outbox's sequence, for those whose trigger draws on it at every commit. */
async function findCommitSequences(outboxes: readonly Outbox[]): Promise<Map<number, number>> {
  const rows = await outboxes[0]?.query<{ number: number; sequence: number }>(
    `select o.number, s.oid as sequence from outbox_relay.outboxes o
    join pg_trigger on tgrelid = o.relation and tgname = $1
    join pg_class s on s.relnamespace = 'outbox_relay'::regnamespace and s.relname = 'commit_ticket_' || o.number`,
    [ORDER_TRIGGER],
  );
  return new Map(rows?.map(({ number, sequence }) => [number, sequence]));
}
