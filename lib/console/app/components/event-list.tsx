import type { ComponentChildren } from 'preact';
import type { Page } from '../../../operations/list/page.ts';
import { count, number } from '../../../operations/wording.ts';
import { offersFor } from '../actions.tsx';
import type { ViewProps } from '../api.ts';
import { ActionButton } from './action-dialog.tsx';
import { Card, Empty, Notice, Text, Time } from './basics.tsx';
import { EventTable } from './event-table.tsx';
import { Pages, useSelection } from './lists.tsx';

interface Props extends ViewProps {
  readonly page: Page & { readonly snapshot: string };
  /** Follows the count, in the heading. */
  readonly about: string;
  /** Actions on the whole list, offered while no row is ticked. */
  readonly actions?: ComponentChildren;
  /** What to try if the list is empty. */
  readonly advice: ComponentChildren;
}

function lengthOf({ events, next, previous, total }: Page): string {
  if (!next && !previous) return count(events.length, 'event');
  return total === null
    ? `${count(events.length, 'event')} on this page`
    : `${number(events.length)} of ${count(total, 'event')}`;
}

/** A page of events, with the actions for those that are ticked. */
export function EventList({ outbox, rights, params, page, about, actions, advice }: Props) {
  const { events, searched } = page;
  // An event that has changed its state is no longer the one that was ticked.
  const selection = useSelection(events, ({ id, state }) => `${state} ${id}`);
  const onSelected = offersFor(outbox, selection.selected, page.snapshot).map(({ action, events }) => (
    <ActionButton key={action.verb} action={action} label={`${action.verb} ${events}`} />
  ));
  return (
    <>
      {searched.timedOut && (
        <Notice tone="info" title="The search stopped at its time limit">
          No index covers it. It looked at {count(searched.rows, 'row')}
          {searched.reached && [', as far as ', <Time key="reached" instant={searched.reached} />]}. Turn the page to
          search further.
        </Notice>
      )}
      <Card
        title={<Text clipped>{lengthOf(page) + about}</Text>}
        aside={selection.selected.length > 0 ? onSelected : actions}
      >
        {events.length > 0 ? (
          <EventTable outbox={outbox} events={events} selection={rights.change ? selection : undefined} />
        ) : (
          <Empty title={searched.timedOut ? 'No match so far' : 'No events match'}>
            {advice} Published events are deleted once they are past retention.
          </Empty>
        )}
        <Pages params={params} {...page} />
      </Card>
    </>
  );
}
