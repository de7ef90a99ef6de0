import { expiredRoutine, purgeRoutine } from './cleanup.ts';
import { findRoutine, lineRoutine, momentRoutine, tallyRoutine } from './find.ts';
import { healthRoutine, lagRoutine, strangersRoutine } from './health.ts';
import { pickHistoryRoutine, pickRoutine } from './pick.ts';
import { replayRoutine, untakenRoutine } from './replay.ts';
import { discardRoutine, retryRoutine } from './retry-discard.ts';

/** The functions that operators' commands, the metrics and the cleanup call. */
export const OPERATION_ROUTINES = [
  healthRoutine,
  lagRoutine,
  strangersRoutine,
  expiredRoutine,
  purgeRoutine,
  momentRoutine,
  findRoutine,
  lineRoutine,
  tallyRoutine,
  pickRoutine,
  pickHistoryRoutine,
  retryRoutine,
  discardRoutine,
  replayRoutine,
  untakenRoutine,
];
