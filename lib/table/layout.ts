import type { Table } from '../postgres/catalogue.ts';
import { identifier, literal } from '../postgres/quote.ts';
import { MappedTable } from './mapped-table.ts';
import { type Mapping, type Marker, markersOf, OWN_MARKER } from './mapping.ts';
import { RowSql } from './row-sql.ts';

/** A mapped table and its number in the registry: all that SQL is generated from. */
export class Layout extends MappedTable {
  constructor(
    readonly number: number,
    table: Table,
    mapping: Mapping,
  ) {
    super(table, mapping);
  }

  /** The name of one of this outbox's objects in the relay's schema. */
  object(name: string): string {
    return `outbox_relay.${name}_${this.number}`;
  }

  /** The sequence that numbers this outbox's events. */
  get counter(): string {
    return this.object('sequence');
  }

  /** The SET list that marks a row as published at `instant`. Without `ownMarker`, it sets no column of ours. */
  markPublished(instant: string, { ownMarker = true } = {}): string {
    const markers = markersOf(this.mapping);
    const timed = markers.some(({ column }) => column === this.publishedColumn);
    const marks = [...markers, ...(timed || !ownMarker ? [] : [{ column: OWN_MARKER }])].map(
      ({ column, value }: Marker) => {
        const now = this.column(column).type === 'bool' ? 'true' : this.timeFor(column, `(${instant})`);
        return `${identifier(column)} = ${value === undefined ? now : literal(value)}`;
      },
    );
    return marks.join(', ');
  }

  /**
   * A number by which the pending rows `t` sort as they will be sent: those that the relay has taken, those that it will
   * queue next, and then the rest by their commits. The rows of one commit tie.
   */
  get sendRank(): string {
    return `case when t.relay_xid is null then 1e19 + coalesce(t.relay_order, 9e18)
      else coalesce(t.relay_queue_position, t.relay_sequence, 3e19 + coalesce(${this.entryPosition()}, t.relay_order)) end`;
  }

  /** The position of the log's entry `c` for row `t`. Each "+ 0" keeps the planner to the index on the xid. */
  entryPosition(condition = 'true'): string {
    return `(select min(c.position + 0) filter (where ${condition}) from outbox_relay.commits c
      where c.xid = t.relay_xid and c.outbox + 0 = ${this.number} and t.relay_order between c.first_order and c.position + 0)`;
  }

  /** An ORDER BY list: the order in which the pending rows `t` will be sent. */
  get sendOrder(): string {
    return `${this.sendRank}, t.relay_order`;
  }

  /** Expressions over one row, known as `alias`. Index definitions take none. */
  row(alias?: string): RowSql {
    return new RowSql(this, alias ? `${alias}.` : '');
  }
}
