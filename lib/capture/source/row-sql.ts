import type { Table } from '../../postgres/catalogue.ts';
import { MappedTable } from '../../table/mapped-table.ts';
import { type Field, isDerived } from '../../table/mapping.ts';
import { expressible, RowSql } from '../../table/row-sql.ts';
import { DIGEST, hashOf } from '../schema/objects.ts';
import type { Capture } from '../state.ts';
import { columnsRead, type SourceMapping } from './mapping.ts';

export type Source = Pick<Capture, 'names' | 'mappings' | 'keepsBytes'>;

/** What one mapping makes of a row. */
interface Event {
  /** Null if the row has none. */
  readonly id: string;
  readonly headers: string;
  /** In the order of `DIGEST`. */
  readonly content: Record<'event_type' | 'aggregate_type' | 'aggregate_id' | 'payload', string>;
}

const digestOf = ({ content }: Event): string => hashOf(Object.values(content));

/** Expressions over a service's row, known as `s`, whether it comes from the table or from the WAL. */
export class SourceSql {
  readonly mapped: MappedTable;
  readonly s: RowSql;
  /** Null if the row has none. */
  readonly id: string;
  readonly digest: string;
  readonly key: string;
  /** By the current mapping, and then by the earlier ones that the table still fits. */
  private readonly events: readonly [Event, ...Event[]];

  constructor(
    private readonly source: Source,
    table: Table,
  ) {
    const [current, ...earlier] = source.mappings;
    // The WAL gives a jsonb as text, which must be checked before it is parsed.
    const columns = table.columns.map((column) => (column.type === 'jsonb' ? { ...column, type: 'json' } : column));
    const fits = (old: SourceMapping): boolean =>
      columnsRead(old).every((wanted) => columns.some(({ name }) => name === wanted));
    this.mapped = new MappedTable({ ...table, columns }, current.mapping);
    this.s = new RowSql(this.mapped, 's.');
    this.events = [this.eventBy(current), ...earlier.filter(fits).map((old) => this.eventBy(old))];
    this.id = this.events[0].id;
    this.digest = digestOf(this.events[0]);
    const parts = current.key.map((name) => this.spelt(name));
    this.key = `case when num_nulls(${parts}) = 0 then array[${parts}] end`;
  }

  get content(): Event['content'] {
    return this.events[0].content;
  }

  /** Whether a marker says which rows are published. */
  get marked(): boolean {
    return typeof this.mapped.mapping.published === 'object';
  }

  /** What the table of kept rows may hold of this row, for each mapping. */
  get keptHashes(): string[] {
    return this.events.map((event) => hashOf([this.key, event.id, digestOf(event)]));
  }

  /** The id in the relay's table, unless the row has neither an id nor a key of one column. */
  get storedId(): string {
    const { key } = this.source.mappings[0];
    return `coalesce(${this.id}, ${this.spelt(key.length === 1 ? key[0] : undefined)})`;
  }

  /** An INSERT into the relay's table that lacks only its FROM clause. The row was committed `at` that time. */
  insert(at: string, fallbackId: string): string {
    const { s, mapped } = this;
    const { createdAt, deliverAt } = mapped.mapping;
    const [{ content, headers }] = this.events;
    const timed = isDerived(createdAt) || mapped.typeOf(createdAt)?.startsWith('timestamp');
    const created = typeof createdAt === 'string' ? `${s.column(createdAt)}::timestamptz` : s.creationTimes[0];
    const values = {
      id: `coalesce(${this.storedId}, ${fallbackId})`,
      ...content,
      headers,
      created_at: timed ? `coalesce(${expressible(`${created}`)}, ${at})` : at,
      source_key: this.key,
      relay_deliver_at: deliverAt ? s.delay(deliverAt, at) : 'null',
      // A row's wait counts from its commit, whatever the service's clock says.
      relay_due_at: at,
      relay_error: s.problem,
      relay_parked_at: `case when ${s.problem} is not null then now() end`,
    };
    return `insert into ${this.source.names.table} (${Object.keys(values)})\nselect ${Object.values(values).join(',\n')}`;
  }

  /**
   * Whether the row holds the event whose `id` and `digest` are in `known`, under this mapping or an earlier one. Its
   * key cannot tell: a table that is emptied, or created again, may give an old key to a new event.
   */
  holdsEvent(known: string, { evenIfUpdated = false } = {}): string {
    const matches = this.events.map((event) => {
      const sameId = `(${event.id} is null or ${known}.id = ${event.id})`;
      return evenIfUpdated ? sameId : `${sameId} and ${known}.digest = ${digestOf(event)}`;
    });
    return `(${matches.join(' or ')})`;
  }

  /**
   * A query that finds the row's event if capture has seen it in another partition. A move may change the key, so it goes
   * by the id and contents. Rows that cleanup has kept are known only by `keptHashes`.
   */
  get moved(): string {
    return this.movedAmong(this.known());
  }

  /** Whether capture has yet to see the row. It is worded for a whole table, which it joins by hashing. */
  unseen(options?: { evenIfUpdated: boolean }): string {
    const kept = `(select unnest(hashes) as hash from ${this.source.names.kept}) kept`;
    const notKept = this.keptHashes.map((hash) => `not exists (select from ${kept} where kept.hash = ${hash})`);
    return [this.notAmong(this.known(), options), ...notKept].join(' and ');
  }

  /** As `unseen`, where only copies that meet `condition` count, with those that cleanup has deleted. */
  uncopied(condition: string): string {
    return this.notAmong(this.known(condition, 'skipped_at is null'));
  }

  private notAmong(known: string, options?: { evenIfUpdated: boolean }): string {
    const matches = [
      `select from (${known} offset 0) known where known.source_key = ${this.key} and ${this.holdsEvent('known', options)}`,
      ...(this.mapped.table.partitioned ? [this.movedAmong(known)] : []),
    ];
    return matches.map((query) => `not exists (${query})`).join(' and ');
  }

  private movedAmong(known: string): string {
    return `select from (${known}) known where known.id = ${this.storedId} and ${this.holdsEvent('known')}`;
  }

  private known(copies = 'true', entries = 'true'): string {
    const { table, processed } = this.source.names;
    return `select source_key, id, ${DIGEST} as digest from ${table} where ${copies}
      union all select source_key, id, digest from ${processed} where ${entries}`;
  }

  private eventBy({ mapping, decodesBytes }: SourceMapping): Event {
    const s = new RowSql(new MappedTable(this.mapped.table, mapping), 's.');
    const text = (field?: Field): string =>
      decodesBytes && this.mapped.typeOf(field) === 'bytea' ? s.text(field) : this.spelt(field);
    const aggregate = (field?: Field): string => s.aggregate(field, text(field));
    return {
      id: this.spelt(mapping.id),
      headers: text(mapping.headers),
      content: {
        event_type: text(mapping.type),
        aggregate_type: aggregate(mapping.aggregateType),
        aggregate_id: aggregate(mapping.aggregateId),
        payload: this.payload(s, mapping.payload),
      },
    };
  }

  private payload(s: RowSql, field: Field): string {
    const { keepsBytes, names } = this.source;
    if (this.mapped.typeOf(field) === 'bytea') {
      const bytes = `${s.column(field as string)}::bytea`;
      return keepsBytes ? bytes : `${names.asText}(${bytes})`;
    }
    // JSON that cannot be read is kept whole, since the service may have deleted its row.
    const text = isDerived(field)
      ? `coalesce(${s.payload}, case when ${s.problem} is not null then ${this.spelt(field.column)} end)`
      : this.spelt(field);
    return keepsBytes ? `convert_to(${text}, 'UTF8')` : text;
  }

  /** As the WAL spells it. A cast to text differs for some types, and would split one aggregate in two. */
  private spelt(field: Field | undefined): string {
    if (typeof field !== 'string') return this.s.text(field);
    const column = this.s.column(field);
    const text =
      this.mapped.typeOf(field) === 'text'
        ? `${column}::text`
        : `case when ${column} is not null then concat(${column}) end`;
    return `(${text} collate "default")`;
  }
}
