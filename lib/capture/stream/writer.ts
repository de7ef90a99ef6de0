import { codeOf } from '../../errors.ts';
import { PREPARED, type Sql } from '../../postgres/connect.ts';
import { sqlFile } from '../../postgres/sql-file.ts';
import { lsnText, type Position } from '../position.ts';
import { closeSessions, openSession } from '../sessions.ts';
import type { Capture } from '../state.ts';
import type { CapturedBatch } from './collector.ts';
import { Pieces } from './pieces.ts';

const storePosition = sqlFile(import.meta.url, 'store-position.sql');
const NOT_NULL_VIOLATION = '23502';
/** A `varchar` parameter is sent as the bytes that it is given, since a value may be longer than any string. */
const TYPES = { utf8: { to: 1043, from: [], serialize: (bytes: Buffer) => bytes, parse: String } };
/** A plan that was made while the table was empty must not scan it once it has grown. A batch fits in `work_mem`. */
const PLANS = { enable_seqscan: 'off', jit: 'off', work_mem: '16MB', plan_cache_mode: 'force_generic_plan' };

/** The stream must start again from the stored state. Nothing is wrong. */
export class Outdated extends Error {
  constructor() {
    super('the position or the mapping was changed by someone else');
  }
}

/** Stores rows and the position after them in one transaction. After a failure it is of no more use. */
export class Writer {
  private readonly session: Sql;
  private position: Position;

  constructor(
    pool: Sql,
    private readonly capture: Capture,
    silenceMs: number,
  ) {
    this.position = capture.position;
    this.session = openSession(
      pool,
      { ...PLANS, tcp_keepalives_idle: `${silenceMs}ms` },
      { prepare: true, types: TYPES },
    );
  }

  /**
   * A `durable` commit waits for the disk, and so makes all earlier ones durable too. Rows that a crash takes back are
   * read again, because only a durable position is ever confirmed.
   */
  async store({ groups, position, reachedAt }: CapturedBatch, durable: boolean): Promise<void> {
    const { session } = this;
    const { number, slot, mappings } = this.capture;
    const pieces = new Pieces(session);
    const inserts = [];
    for (const { insert, lists } of groups) {
      inserts.push(session.unsafe(insert.statement, await pieces.parametersFor(lists), PREPARED));
    }
    const expected = [slot, lsnText(this.position.lsn), this.position.ordinal, mappings.length];
    const reached = [lsnText(position.lsn), position.ordinal, reachedAt ?? null];
    const store = session.unsafe(storePosition(), [number, ...expected, ...reached, durable ? 'on' : 'off'], PREPARED);
    try {
      // One transaction and one round trip, so the lock on the position is never held while the server waits for us.
      await session.batch([...inserts, store]);
    } catch (error) {
      throw codeOf(error) === NOT_NULL_VIOLATION ? new Outdated() : error;
    }
    this.position = position;
    await pieces.clear();
  }

  close(): Promise<void> {
    return closeSessions(this.session);
  }
}
