import { payloadOf } from './workload.ts';

const EXAMPLES = 3;

/** The text of each event in a message, which may be a batch. No payload here holds an envelope's first key. */
export const eventsOf = ({ body }) => (body.startsWith('[') ? body.slice(1, -1).split(/,(?=\{"specversion")/) : [body]);

/**
 * Decides a run. It hears every delivery, and at the end compares them with what was committed. The fence, the writers
 * and the relays' supervisor report their own violations to it: `trespassed`, `writerFailed` and `relayDied`.
 */
export class Checker {
  /** By kind: how often a promise was broken, and the first few cases. */
  violations = {};
  repeats = 0;
  largestBatch = 0;
  /** The first delivery of each event, by the number in its payload. */
  #firsts = new Map();

  /**
   * `repeatsAllowed` is false where nothing goes wrong, or where the destination drops repeats. If `relaxed`, only
   * the events' sequences must give commit order.
   */
  constructor({ repeatsAllowed, relaxed = false }) {
    Object.assign(this, { repeatsAllowed, relaxed });
  }

  violation(kind, example) {
    this.violations[kind] ??= { count: 0, examples: [] };
    if (this.violations[kind].count++ < EXAMPLES) this.violations[kind].examples.push(example);
  }

  delivered(message, at = Date.now()) {
    const events = eventsOf(message);
    this.largestBatch = Math.max(this.largestBatch, events.length);
    for (const body of events) this.#received(body, message.group, at);
  }

  #received(body, group, at) {
    const { id, sequence, data } = JSON.parse(body);
    const n = data?.n;
    if (!body.includes(`"data":${payloadOf(n)}`)) this.violation('altered', `the payload of ${body}`);
    const first = this.#firsts.get(n);
    if (!first) {
      this.#firsts.set(n, { id, sequence, group, at, position: this.#firsts.size });
      return;
    }
    this.repeats += 1;
    if (!this.repeatsAllowed) this.violation('repeated', `event ${n}`);
    if (id !== first.id || sequence !== first.sequence) this.violation('altered', `the id or sequence of ${body}`);
  }

  hasEvent(n) {
    return this.#firsts.has(n);
  }

  /** `committed` lists each aggregate's events together, in commit order, with the state of their rows. */
  judge(committed) {
    const unexplained = new Set(this.#firsts.keys());
    let previous;
    for (const event of committed) {
      unexplained.delete(event.n);
      this.#judgeRow(event);
      if (event.aggregate !== null && event.aggregate === previous?.aggregate) this.#judgeOrder(previous, event);
      previous = event;
    }
    for (const n of unexplained) this.violation('phantom', `event ${n}`);
    return this.violations;
  }

  #judgeRow({ n, id, state, markedAt }) {
    const first = this.#firsts.get(n);
    // No event is bad and every fault has been healed, so nothing may be left.
    if (state === 'pending') this.violation('stranded', `event ${n}`);
    else if (state === 'parked') this.violation('parked', `event ${n}`);
    else if (!first) this.violation('lost', `event ${n}`);
    if (state === 'published' && !(first?.at <= markedAt)) this.violation('markedUnaccepted', `event ${n}`);
    if (first && first.id !== id) this.violation('altered', `event ${n} has id ${id} but was sent as ${first.id}`);
  }

  #judgeOrder(earlier, later) {
    const [before, after] = [this.#firsts.get(earlier.n), this.#firsts.get(later.n)];
    if (!before || !after) return;
    const pair = `events ${earlier.n} and ${later.n} of aggregate ${later.aggregate}`;
    if (after.position < before.position && !this.relaxed) this.violation('reordered', pair);
    else if (after.sequence <= before.sequence) this.violation('sequenceFell', pair);
    if (after.group !== before.group) this.violation('groupSplit', pair);
  }
}
