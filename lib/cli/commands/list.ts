import { type Command, Option } from 'commander';
import type { ListedState } from '../../operations/list/page.ts';
import { eventTable, otherPages, shortened } from '../../operations/wording.ts';
import { operationCommand, requestOf } from '../operation-command.ts';
import { columns, note, report } from '../output.ts';
import { type TargetFlags, withOperator } from '../target.ts';

const STATES: Readonly<Record<ListedState, string>> = {
  pending: 'every event that is due, including parked ones (the default)',
  parked: 'events that could not be sent',
  delayed: 'events that are not due yet',
  discarded: 'events that an operator discarded',
  published: 'published events, newest first',
  any: 'events in any state, newest first',
};
const NAMES = Object.keys(STATES) as ListedState[];

/** Keeps a long error from wrapping over many lines of a terminal. */
const fitted = (line: string): string =>
  process.stdout.isTTY ? shortened(line, Math.max(process.stdout.columns, 120)) : line;

export const list: Command = operationCommand('list');

for (const name of NAMES) {
  list.addOption(new Option(`--${name}`, STATES[name]).conflicts(NAMES.filter((other) => other !== name)));
}

list.action(async (flags: TargetFlags & Partial<Record<ListedState, boolean>>) => {
  const request = requestOf('list', flags, { state: NAMES.find((name) => flags[name]) });
  const page = await withOperator(flags, (ask) => ask('list', request));
  const { events, searched } = page;
  const soFar = searched.timedOut ? ' so far' : '';
  const none =
    request.state === 'any'
      ? `No events match${soFar}.`
      : `No ${request.state} events match${soFar}. --any searches every state.`;
  report(flags, page, events.length > 0 ? columns(eventTable(events)).map(fitted) : [none]);
  if (!flags.json) for (const line of otherPages(page)) note(line);
});
