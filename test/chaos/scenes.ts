import pg from 'pg';
import { BUS } from './destinations.ts';
import { intercepting } from './injection.ts';
import { payloadOf } from './workload.ts';

/** Writes single events to the default table, and follows them, in place of the random workload. */
export function createStage(world) {
  const { postgres, query, clock, checker } = world;
  let made = 0;
  const insert = (n, aggregate) => `with written as (
      insert into outbox (aggregate_id, event_type, payload) values (${aggregate}, 'changed', '${payloadOf(n)}') returning id)
    insert into ledger select ${n}, id, ${aggregate}, ${n} from written`;
  const ticket = (n) => `insert into commits values (${n}, 0)`;

  const stage = {
    ...world,
    /** Commits an event, and returns its number. It starts an aggregate, unless it is given an earlier one's first event. */
    async write(aggregate) {
      const n = ++made;
      await query(`${insert(n, aggregate ?? n)}; ${ticket(n)}`);
      return n;
    },
    /** As `write`, but the transaction runs `more` and then stays open until `commit`. */
    async begin(more = '') {
      const n = ++made;
      const client = new pg.Client(postgres.url).on('error', () => {});
      await client.connect();
      await client.query(`begin; ${insert(n, n)}; ${more}`);
      return { n, commit: () => client.query(`${ticket(n)}; commit`).finally(() => client.end()) };
    },
    delivered: (n) => clock.until(`event ${n} is delivered`, () => checker.hasEvent(n)),
    rowIs: (n, condition) =>
      clock.until(`event ${n} has ${condition}`, async () => {
        return (await query(`select from outbox where payload ->> 'n' = '${n}' and (${condition})`)).length > 0;
      }),
    /** Changes rows unseen by the fence's trigger. */
    edit: (change, where) =>
      query(`set local session_replication_role = replica; update outbox set ${change} where ${where}`),
    /** Writes an event, and lets `meet` answer the first call that carries it. */
    async sending(meet) {
      const n = made + 1;
      let met = false;
      const interceptor = ({ entries }) => {
        if (met || !entries.some(({ body }) => JSON.parse(body).data.n === n)) return undefined;
        met = true;
        return meet();
      };
      await intercepting(world, interceptor, async () => {
        await stage.write();
        await clock.until(`event ${n} is sent`, () => met);
      });
      return n;
    },
    /** Spares the wait until a silent owner is missed and its leases have run out. */
    async expire() {
      await stage.edit('relay_held_until = now()', 'relay_claimed_by is not null and published_at is null');
      await query(`update outbox_relay.heartbeats set seen_at = now() - interval '6 s'`);
    },
  };
  return stage;
}

/** For each mutation, the interleaving in which its safeguard matters, forced. Each starts and ends with one relay. */
export const SCENES = {
  /** An owner wakes to settle a row that its successor is sending. */
  async fence(stage) {
    const { fleet, sending, expire, rowIs } = stage;
    const [owner] = fleet.relays;
    const n = await sending(() => owner.freeze());
    let answer;
    const holdReply = new Promise((resolve) => {
      answer = resolve;
    });
    const holdSends = ({ entries }) => (entries.length > 0 ? { holdReply } : undefined);
    await intercepting(stage, holdSends, async () => {
      await expire();
      await fleet.add(owner.share);
      await rowIs(n, `chaos_holder <> '${owner.role}'`);
      owner.thaw();
      await fleet.remove(owner);
    });
    answer();
  },

  /** An event is written behind a parked one, which is then released. */
  async 'order-rule'({ fleet, sending, write, rowIs, delivered, edit }) {
    const parked = await sending(() => ({ failEntry: () => 'MalformedDetail' }));
    await rowIs(parked, 'relay_parked_at is not null');
    // Only a relay that has never held the aggregate must learn of its queue from the table.
    await fleet.relays[0].end('SIGTERM');
    const next = await write(parked);
    await Promise.all([rowIs(next, 'relay_sequence is not null'), delivered(await write())]);
    await fleet.relays[0].end('SIGTERM');
    await edit('relay_parked_at = null', 'relay_parked_at is not null');
    await delivered(parked);
  },

  /** Two transactions commit in the reverse order of their inserts, between two reads. */
  async 'commit-order'({ fleet, begin, write, delivered }) {
    const [relay] = fleet.relays;
    relay.freeze();
    const first = await begin();
    const second = await write(first.n);
    await first.commit();
    relay.thaw();
    await Promise.all([first.n, second].map(delivered));
  },

  /** A transaction draws its position, is passed by the cursor, and commits just before its aggregate's next event. */
  async 'late-commits'({ fleet, begin, write, delivered }) {
    const [relay] = fleet.relays;
    const passed = [];
    // The relay's visit, every 5 s, would also find the entry. It cannot fall into each of these.
    for (let round = 0; round < 3; round++) {
      const late = await begin('set constraints all immediate');
      await delivered(await write());
      relay.freeze();
      await late.commit();
      const next = await write(late.n);
      relay.thaw();
      await delivered(next);
      passed.push(late.n);
    }
    // A takeover finds what the watch has missed.
    await relay.end('SIGTERM');
    await Promise.all(passed.map(delivered));
  },

  /** An owner dies with a row in hand. */
  async 'set-aside'({ fleet, sending, expire, write, delivered }) {
    const [owner] = fleet.relays;
    await sending(() => owner.freeze());
    await owner.end('SIGKILL');
    await expire();
    await delivered(await write());
  },

  /** An entry fails under HTTP 200. */
  async 'entry-check'({ sending }) {
    await sending(() => ({ failEntry: () => 'InternalFailure' }));
  },

  /** The bus is deleted under a call, which succeeds all the same. */
  async 'bus-check'({ aws, sending, rowIs }) {
    const n = await sending(() => void aws.deleteBus(BUS));
    await rowIs(n, 'published_at is not null or relay_claimed_by is null');
    aws.createBus(BUS);
  },
};
