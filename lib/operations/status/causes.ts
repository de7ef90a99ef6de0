import { CAPTURE_LAG_LIMIT_SECONDS, RETAINED_WAL_LIMIT_BYTES } from '../../capture/status.ts';
import { describeLongTransaction } from '../doctor/activity.ts';
import {
  age,
  aggregateOf,
  asArgument,
  boundTo,
  count,
  describeHolder,
  NO_REASON,
  number,
  sentence,
  size,
  someOf,
} from '../wording.ts';
import type { Blocker } from './blockers.ts';
import type { Evidence, Facts } from './evidence.ts';
import type { Health } from './health.ts';
import { describeLock, howToEnd, openFor } from './locks.ts';

export interface Cause {
  /** A `problem` needs a person; a `warning` may pass by itself. */
  readonly level: 'ok' | 'warning' | 'problem';
  /** Stable, for scripts. */
  readonly cause: string;
  readonly text: string;
  /** What to do, other than the next command. */
  readonly remedy?: string | null;
  /** The subcommand to run next, with its arguments. */
  readonly next?: readonly string[] | null;
}

export interface Case extends Facts, Health, Evidence {
  /** The stale events that no blocker holds up. */
  readonly unexplained: number;
}

/** A scheduled relay that is refused at its start reports its trouble only once in each run. */
const BETWEEN_RUNS_SECONDS = 150;

const [DOCTOR, WATCH, PARKED] = [['doctor'], ['status', '--watch'], ['list', '--parked']];
const problemIf = (condition: unknown): Cause['level'] => (condition ? 'problem' : 'warning');
const problem = (cause: string, text: string, rest: Partial<Cause>): Cause => ({
  level: 'problem',
  cause,
  text,
  ...rest,
});

export function slotLost({ capture }: Case): Cause | undefined {
  if (capture?.state !== 'lost') return undefined;
  return problem('slot-lost', `Events are not being captured: ${capture.trouble}`, { next: ['recover'] });
}

export function captureBehind({ capture }: Case): Cause | undefined {
  if (!capture || capture.state === 'lost') return undefined;
  const { state, trouble, lagSeconds, retainedWalBytes } = capture;
  const text = [
    (state === 'starting' || state === 'stopped') && `Log capture is ${state}`,
    trouble && `Log capture is failing: ${trouble}`,
    lagSeconds > CAPTURE_LAG_LIMIT_SECONDS && `Log capture is ${age(lagSeconds)} behind`,
    retainedWalBytes > RETAINED_WAL_LIMIT_BYTES &&
      `The replication slot keeps ${size(retainedWalBytes)} of WAL on disk`,
  ].find(Boolean);
  return text ? problem('capture', text, { next: DOCTOR }) : undefined;
}

export function stopped({ stop, error, locks }: Case): Cause | undefined {
  if (stop) {
    const next = /"outbox-relay migrate --table [^-]/.test(stop.remedy) ? ['migrate'] : DOCTOR;
    return problem('stopped', `${stop.problem} ${stop.remedy}`, { next });
  }
  if (error === undefined || locks.some(({ stops }) => stops === 'reads')) return undefined;
  return problem('stopped', `The backlog cannot be read: ${error}`, { next: DOCTOR });
}

export function tableLocked({ locks }: Case): Cause | undefined {
  const lock = locks.find(({ stops }) => stops !== 'rows');
  return lock && problem('locked', describeLock(lock), { remedy: howToEnd(lock) });
}

export function paused({ binding, waitingBinding, pause }: Case): Cause | undefined {
  if (binding && waitingBinding) {
    const text = `This stack is paused: the outbox is bound to ${boundTo(binding)}, and the stack sends to ${boundTo(waitingBinding)}`;
    return problem('bound-elsewhere', text, { remedy: 'Resume only if this is the right database.', next: ['resume'] });
  }
  if (!pause) return undefined;
  return problem('paused', `Paused ${age(pause.seconds)} ago${pause.reason ? `: ${pause.reason}` : ''}`, {
    next: ['resume'],
  });
}

/** Only a relay can tell whether it may publish, so this repeats what one reported. With no code, a call failed. */
export function reported({ trouble, relays, stop, waitingBinding }: Case): Cause | undefined {
  if (!trouble || trouble.seconds > BETWEEN_RUNS_SECONDS || waitingBinding) return undefined;
  const { code, reason, seconds } = trouble;
  if (code === null || code === 'AWS_CREDENTIALS' || code.startsWith('DESTINATION_')) {
    const text = `The destination ${relays.length > 0 ? 'is failing' : `failed ${age(seconds)} ago`}: ${reason}`;
    const remedy =
      "Fix that at the destination, or wait for it to pass. For a denial, restore the permission in the relay's role or the destination's policy.";
    return problem('destination', text, { remedy, next: DOCTOR });
  }
  const text = relays.length > 0 ? reason : `${sentence(reason)} A relay reported that ${age(seconds)} ago`;
  if (code === 'BUS_HAS_NO_RULE' || code === 'NO_SUBSCRIBERS') {
    const remedy = 'The events go out by themselves once there is a subscriber.';
    return problem('no-subscriber', `Events are held back. ${text}`, { remedy, next: DOCTOR });
  }
  if (code === 'BOUND_ELSEWHERE') {
    const remedy = 'Rename it back, or add the new source to your rules and start the relay once with --rebind.';
    return problem('bound-elsewhere', `The outbox has been renamed, so the relay wants another source. ${text}`, {
      remedy,
    });
  }
  return stop ? undefined : problem('stopped', text, { next: DOCTOR });
}

export function unattended(found: Case, key?: string | null): Cause | undefined {
  const { relays, unservedShares, trouble, pending, unexplained, capture, member } = found;
  if (found.waitingBinding) return undefined;
  if (relays.length > 0) {
    const shares = unservedShares.filter((share) => !key || isInShare(key, share));
    if (shares.length === 0) return undefined;
    const remedy = member.deployment
      ? "Check that every worker's schedule is enabled and the relay function is not throttled."
      : 'Start one for each, with --share I/N.';
    const text = `No relay serves share ${someOf(shares)}, so those aggregates wait`;
    return { level: problemIf(unexplained), cause: 'no-relay', text, remedy };
  }
  // A relay that failed before its first heartbeat has left only its trouble.
  const seen = found.relayLastSeenSeconds ?? trouble?.seconds;
  const lastWords = trouble && trouble.seconds > BETWEEN_RUNS_SECONDS ? trouble : null;
  const text = [
    seen === undefined ? 'No relay has run on this outbox' : `No relay seen for ${age(seen)}`,
    lastWords && `The last one said: ${lastWords.reason}`,
    capture && 'New events wait in the WAL, uncounted',
  ];
  return {
    level: problemIf(unexplained > 0 || lastWords?.code || captureBehind(found)),
    cause: 'no-relay',
    text: text.flatMap((part) => (part ? sentence(part) : [])).join(' '),
    remedy: member.deployment
      ? "Check that the stack's schedule is enabled and its relay function is not throttled, then read that function's log."
      : 'Start a relay, or read the log of the one that stopped.',
    next: pending > 0 || trouble || capture ? DOCTOR : null,
  };
}

function isInShare(key: string, share: string): boolean {
  const [index, shares] = share.split('/').map(BigInt) as [bigint, bigint];
  return BigInt(key.replace('-', '')) % shares === index - 1n;
}

export function blocked({ kind, head, xid, events, aggregates, stale }: Blocker, { parked, locks }: Case): Cause {
  const show = ['show', ...asArgument(head.id)];
  const aggregate = `Aggregate ${aggregateOf(head)}`;
  if (kind === 'busiest') {
    const text = `${aggregate} is the bottleneck, with ${count(events, 'event')} pending. By default an aggregate sends one event at a time. To send more, run the relay with --order relaxed (delivery may be out of order) or --format cloudevents-batch (order is kept)`;
    return { level: 'warning', cause: 'hot-aggregate', text, next: WATCH };
  }
  const lock = kind === 'locked' && locks.find(({ xids }) => xids.includes(xid));
  if (lock) {
    const text = `${describeHolder(lock)} holds a row lock on event ${head.id}${openFor(lock)}. ${head.aggregateId === null ? 'It' : aggregate} waits until that ends`;
    return problem('locked', text, { remedy: howToEnd(lock), next: show });
  }
  const subject =
    events > 1
      ? `${aggregate} (${count(events - 1, 'event')}) waits behind ${kind} event ${head.id}`
      : `Event ${head.id} is ${kind}`;
  const alike = kind === 'parked' ? parked : aggregates;
  const text = `${subject}${alike > 1 ? `, one of ${number(alike)} ${kind}` : ''}: ${head.error ?? NO_REASON}`;
  if (kind === 'parked') return problem('parked', text, { next: parked > 1 ? PARKED : show });
  return { level: problemIf(stale), cause: 'failing', text, next: show };
}

export function slow({ unexplained, pending, parked, eventsPerSecond }: Case): Cause | undefined {
  if (unexplained === 0) return undefined;
  if (eventsPerSecond === 0) {
    const text = `A relay is running, but ${count(unexplained, 'stale event')} did not move in the last few seconds`;
    const remedy = "What a dead relay had leased goes out when the lease ends. Otherwise, read the relay's log.";
    return problem('not-moving', text, { remedy, next: DOCTOR });
  }
  const text = `Working through a backlog of ${count(pending, 'event')}`;
  if (parked === 0) return { level: 'warning', cause: 'backlog', text, next: WATCH };
  return problem('backlog', `${text}. Also parked: ${count(parked, 'event')}`, { next: PARKED });
}

export function longTransactions(found: Case): Cause[] {
  return found.longTransactions.map((held) => ({
    level: 'warning',
    cause: 'long-transaction',
    text: `${describeLongTransaction(held)}, which keeps vacuum from removing published rows`,
    remedy: howToEnd(held),
  }));
}

export function healthy({ pending, eventsPerSecond, oldestPendingSeconds }: Case): Cause {
  const waiting =
    pending > 0
      ? `Waiting: ${count(pending, 'event')}, the oldest for ${age(oldestPendingSeconds)}`
      : 'Nothing is waiting';
  return { level: 'ok', cause: 'healthy', text: eventsPerSecond > 0 ? 'Events are flowing' : waiting };
}
