import { OutboxError } from '../errors.ts';
import { ROW_BACKOFF_CAP_MS } from './backoff.ts';
import type { Journal } from './journal.ts';
import type { Lap } from './lap.ts';

/** A drain that moves nothing for this long has failed. Every retry has had its chance by then. */
export const DRAIN_PATIENCE_MS = ROW_BACKOFF_CAP_MS + 5000;

const STILL = { published: 'pending', captured: 'in the log' };

export function drainStuck(
  step: keyof typeof STILL,
  stuckMs: number,
  reason: string,
  options?: ErrorOptions,
): OutboxError {
  const problem = `Nothing could be ${step} for ${Math.round(stuckMs / 1000)} s: ${reason.replace(/\.$/, '')}.`;
  const remedy = `The events are still ${STILL[step]}; run again once that is fixed.`;
  return new OutboxError('DRAIN_STUCK', problem, remedy, options);
}

/** Tells a drain that is stuck from one that is only waiting for other relays. */
export class DrainWatch {
  private waitedForOthersAt = 0;
  private obstacle: string | null = null;

  constructor(private readonly journal: Journal) {}

  saw(lap: Lap): void {
    if (lap.moreComing && this.journal.destinationTrouble === null) this.waitedForOthersAt = performance.now();
    this.obstacle = lap.obstacle;
  }

  /** Why the drain should give up, once it should. */
  get failure(): OutboxError | undefined {
    const { settledAt, databaseTrouble, destinationTrouble } = this.journal;
    const cause = databaseTrouble ?? destinationTrouble ?? this.obstacle;
    const stuckMs = performance.now() - Math.max(settledAt, this.waitedForOthersAt);
    if (cause === null || stuckMs < DRAIN_PATIENCE_MS) return undefined;
    return drainStuck('published', stuckMs, cause);
  }
}
