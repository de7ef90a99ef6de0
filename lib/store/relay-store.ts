import type { OutboxError } from '../errors.ts';
import { joinTableName } from '../postgres/catalogue.ts';
import type { Sql } from '../postgres/connect.ts';
import { sqlFile } from '../postgres/sql-file.ts';
import { MISSED_AFTER_MS } from '../relay/heartbeat.ts';
import type { Beat, News, OutboxStore, Share, Snapshot, Store, Trouble, Watch } from '../relay/store.ts';
import { isPattern } from '../table/pattern.ts';
import { LOWEST } from '../table/relay-columns.ts';
import { type Binding, bindingFor, boundElsewhere, type Rebinding, readBindings, sameBinding } from './binding.ts';
import { beat, forgetOldBeats, reportTrouble, type Slot } from './heartbeat.ts';
import { findOutboxes, type Matches, openOutbox, summariseMatches } from './open.ts';
import type { Outbox } from './outbox.ts';
import { SETTINGS } from './runner.ts';
import { ServedOutbox } from './served-outbox.ts';
import { type Arguments, plainArray, Statement } from './statement.ts';

const watch = new Statement(sqlFile(import.meta.url, 'sql/watch.sql'));
const acquire = new Statement(sqlFile(import.meta.url, 'sql/acquire.sql'));

const EMPTY_RUN_MS = 60_000;
/** The plans of one outbox take a megabyte in each server connection, so those of many are not kept. */
const MAX_PREPARED_OUTBOXES = 50;

export interface RelayStoreOptions extends Binding, Rebinding, Partial<Slot> {
  /** A table's name, or a pattern. */
  readonly table: string;
  readonly share: Share;
}

interface WatchReply {
  readonly snapshot: Snapshot;
  readonly server: string;
  readonly news: (Omit<News, 'outbox'> & { outbox: number })[] | null;
}

const nextXid = (snapshot: Snapshot): bigint => BigInt(snapshot.split(':')[1] as string);
const numbersOf = (outboxes: readonly OutboxStore[]): string =>
  plainArray((outboxes as ServedOutbox[]).map(({ outbox }) => outbox.layout.number));

/** The outboxes that a table's name or a pattern stands for. */
export class RelayStore implements Store {
  readonly isPattern: boolean;
  readonly share: Share;
  unmigrated: readonly { readonly table: string; readonly error: OutboxError }[] = [];
  private served = new Map<number, ServedOutbox>();
  /** What the pattern matched when the outboxes were last opened. */
  private matches: string | undefined;
  /** When the server that answered the last watch was started. */
  private server: string | undefined;
  /** When this relay started, by the database's clock. */
  private startedAt: string | null = null;

  private constructor(
    private readonly sql: Sql,
    private readonly options: RelayStoreOptions,
  ) {
    this.share = options.share;
    this.isPattern = isPattern(options.table);
  }

  /** Binds nothing yet. Throws if a named outbox is missing, not migrated or bound elsewhere. */
  static async open(sql: Sql, options: RelayStoreOptions): Promise<RelayStore> {
    const store = new RelayStore(sql, options);
    await store.refresh();
    return store;
  }

  get anyOutbox(): Outbox | undefined {
    return this.served.values().next().value?.outbox;
  }

  async outboxes(): Promise<readonly OutboxStore[]> {
    if (this.isPattern) await this.refresh();
    return [...this.served.values()];
  }

  async watch(since: Snapshot | undefined): Promise<Watch> {
    const [reply] = await this.run<WatchReply>(watch, { since });
    if (!reply) return { snapshot: undefined, continues: true, news: [] };
    const { snapshot, server } = reply;
    const continues = since !== undefined && server === this.server && nextXid(snapshot) >= nextXid(since);
    this.server = server;
    const news = (reply.news ?? []).flatMap((item) => {
      const outbox = this.served.get(item.outbox);
      return outbox ? { ...item, outbox } : [];
    });
    return { snapshot, continues, news };
  }

  async acquire(
    relay: string,
    outboxes: readonly OutboxStore[],
    evenIfFailing: readonly OutboxStore[],
  ): Promise<OutboxStore[]> {
    const { index: share, count: shares } = this.options.share;
    const values = { relay, share, shares, numbers: numbersOf(outboxes), evenIfFailing: numbersOf(evenIfFailing) };
    return (await this.run<{ number: number }>(acquire, values)).flatMap(({ number }) => this.served.get(number) ?? []);
  }

  async beat(state: Beat): Promise<boolean> {
    const rates = [...(state.eventsPerSecond as ReadonlyMap<ServedOutbox, number>)]
      .filter(([served]) => served.isBound)
      .map(([{ outbox }, rate]) => ({ outbox, rate }));
    // With no outbox to hold a slot on, a scheduled relay would never hear of its successor.
    if (rates.length === 0) return this.options.slot === undefined || state.runningMs < EMPTY_RUN_MS;
    const { slot = state.relay, revision, format } = this.options;
    const startedAt = await beat(rates, { slot, revision, format }, state, this.startedAt);
    this.startedAt = startedAt ?? this.startedAt;
    if (state.stopped && this.anyOutbox) await forgetOldBeats(this.anyOutbox);
    return startedAt !== undefined;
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
    await this.anyOutbox?.query(
      'update outbox_relay.outboxes set unsubscribed_at = now() where number = any($1::text::int[])',
      [numbersOf([...this.served.values()].filter(({ isBound }) => isBound))],
    );
  }

  /** With no outbox, the database may have no registry either. */
  private async run<Row extends object>(statement: Statement, values: Arguments): Promise<Row[]> {
    const text = statement.text({ lowest: LOWEST, missedAfterMs: MISSED_AFTER_MS });
    return (
      (await this.anyOutbox?.query<Row>(text, statement.parameters(this.sql, values), {
        settings: SETTINGS,
        prepare: true,
      })) ?? []
    );
  }

  /** Opening hundreds of outboxes would hold up their polls, so it is done only if they have changed. */
  private async refresh(): Promise<void> {
    const { sql, isPattern, options } = this;
    const matches = isPattern ? await summariseMatches(sql, options.table) : undefined;
    if (!isPattern || matches !== this.matches) await this.serve(await findOutboxes(sql, options.table));
    this.matches = matches;
  }

  private async serve({ outboxes, unmigrated }: Matches): Promise<void> {
    const { sql, options, isPattern } = this;
    const tableOf = (outbox: Outbox): string => joinTableName(outbox.layout.table);
    const wereBound = new Set([...this.served.values()].filter(({ isBound }) => isBound));
    const bindings = await readBindings(outboxes);
    const served = new Map<number, ServedOutbox>();
    const prepare = outboxes.length <= MAX_PREPARED_OUTBOXES;
    for (const outbox of outboxes) {
      const { number } = outbox.layout;
      const [known, stored] = [this.served.get(number), bindings.get(number)];
      // An outbox that was uninstalled and migrated again can have its old number, but has lost its binding.
      if (known?.table === tableOf(outbox) && (stored || !wereBound.has(known))) {
        served.set(number, known);
        continue;
      }
      const wanted = await bindingFor(outbox, options);
      const bound = stored && sameBinding(stored, wanted) ? stored : undefined;
      if (stored && !bound && !options.rebind && !isPattern) throw boundElsewhere(stored, wanted);
      const reopen = (): Promise<Outbox> => openOutbox(sql, isPattern ? tableOf(outbox) : options.table);
      served.set(number, new ServedOutbox(outbox, { ...options, wanted, bound, prepare, reopen }));
    }
    this.served = served;
    this.unmigrated = unmigrated;
  }
}
