import { PREPARED, type Sql } from '../../postgres/connect.ts';

/** The driver copies a parameter twice, so a larger value is sent ahead, in pieces that the session's settings hold. */
const LARGEST_PARAMETER = 4 * 2 ** 20;
const PIECE_BYTES = 2 ** 18;

/** A statement's text value number `index`, from 0. It takes two parameters: itself, or else the names of its pieces. */
export function valueSql(index: number): string {
  const pieces = `select current_setting(name) from string_to_table($${2 * index + 2}::text, ',') name`;
  return `coalesce($${2 * index + 1}::varchar, array_to_string(array(${pieces}), ''))`;
}

/** The large values of one transaction. A session that has reconnected lacks them, which fails the statement. */
export class Pieces {
  private readonly names: string[] = [];

  constructor(private readonly session: Sql) {}

  /** The parameters of a statement that reads `values` with `valueSql`. */
  async parametersFor(values: readonly Buffer[]): Promise<(Buffer | string | null)[]> {
    const parameters = [];
    for (const value of values) {
      parameters.push(...(value.length > LARGEST_PARAMETER ? [null, await this.send(value)] : [value, null]));
    }
    return parameters;
  }

  /** Frees the server's memory. */
  async clear(): Promise<void> {
    if (this.names.length === 0) return;
    await this.session`select set_config(name, '', false) from string_to_table(${this.names.join()}::text, ',') name`;
  }

  private async send(value: Buffer): Promise<string> {
    const first = this.names.length;
    for (let start = 0, end = 0; start < value.length; start = end) {
      end = Math.min(start + PIECE_BYTES, value.length);
      // Each piece must be valid UTF-8.
      while ((value[end] ?? 0) >> 6 === 0b10) end++;
      const name = `outbox_relay.piece_${this.names.length}`;
      this.names.push(name);
      const set = 'select set_config($1::text, $2::varchar, false) is null';
      await this.session.unsafe(set, [name, value.subarray(start, end)], PREPARED);
    }
    return this.names.slice(first).join();
  }
}
