import { codeOf, messageOf, OutboxError } from '../../errors.ts';
import type { Log } from '../../log.ts';
import type { Store } from '../../relay/store.ts';
import type { Outbox } from '../../store/outbox.ts';
import { rest, withDeadline } from '../../waiting.ts';
import { Capturer, STOP_MS } from './capturer.ts';

/** Catching up has failed if it moves nothing for this long. */
const PATIENCE_MS = 25_000;
const LEASE_MS = 30_000;
const QUIET: Log = { info() {}, warn() {}, error() {} };
const SETTLED_FAULTS = ['SLOT_LOST', 'NOT_MIGRATED', 'MAPPING_MISMATCH', 'CAPTURE_NOT_READY'];

/** Capture in the background, from construction until `stop`. */
export class BackgroundCapture {
  onStored: (() => void) | undefined;
  /** Why it could not catch up with the moment at which it began. */
  failure: OutboxError | undefined;
  private readonly verdict = new AbortController();
  private readonly stopping = new AbortController();
  private readonly running: Promise<void>;
  private stopped: Promise<void> | undefined;

  constructor(outbox: Outbox, number: number, options: { leaseMs: number; log: Log }) {
    const capturer = new Capturer(outbox, number, {
      ...options,
      onStored: () => this.onStored?.(),
      onCaughtUp: () => this.decide(undefined),
      onFailure: (error, stalledMs) => {
        if (SETTLED_FAULTS.includes(codeOf(error) ?? '')) this.decide(error as OutboxError);
        else if (stalledMs >= PATIENCE_MS) this.decide(stuck(error, stalledMs));
      },
    });
    this.running = capturer.run(this.stopping.signal);
  }

  /** Resolves once it has caught up or cannot, and to false if `signal` ends the wait first. */
  async catchUp(signal?: AbortSignal): Promise<boolean> {
    const over = AbortSignal.any([this.verdict.signal, this.stopping.signal, ...(signal ? [signal] : [])]);
    while (!over.aborted) await rest(PATIENCE_MS, over);
    return this.verdict.signal.aborted;
  }

  /** For a drain: until capture has caught up, every claim says that more rows are on their way. Then capture ends. */
  feeding(store: Store): Store {
    this.verdict.signal.addEventListener('abort', this.stop);
    return {
      ...store,
      claim: async (request) => {
        const behind = !this.verdict.signal.aborted;
        const claim = await store.claim(request);
        return behind ? { ...claim, moreComing: true } : claim;
      },
    };
  }

  /** Does not wait long for a database that has gone silent: whatever was not stored is still in the log. */
  readonly stop = (): Promise<void> => {
    this.stopping.abort();
    this.stopped ??= withDeadline(2 * STOP_MS, () => this.running).catch(() => {});
    return this.stopped;
  };

  private decide(failure: OutboxError | undefined): void {
    if (this.verdict.signal.aborted) return;
    this.failure = failure;
    this.verdict.abort();
    this.onStored?.();
  }
}

/** Captures up to the present, with no relay. Returns why that could not be done, if it could not. */
export async function captureTheRest(
  outbox: Outbox,
  number: number,
  signal?: AbortSignal,
): Promise<OutboxError | undefined> {
  const capture = new BackgroundCapture(outbox, number, { leaseMs: LEASE_MS, log: QUIET });
  const inTime = await capture.catchUp(signal);
  await capture.stop();
  if (!inTime)
    return new OutboxError('INTERRUPTED', 'Stopped before the log was captured.', 'Run the command again to finish.');
  // A lost slot has nothing more to give.
  return capture.failure?.code === 'SLOT_LOST' ? undefined : capture.failure;
}

function stuck(cause: unknown, stalledMs: number): OutboxError {
  const problem = `Nothing could be captured for ${Math.round(stalledMs / 1000)} s: ${messageOf(cause).replace(/\.$/, '')}.`;
  return new OutboxError('DRAIN_STUCK', problem, 'The events are still in the log; run again once that is fixed.', {
    cause,
  });
}
