import type { RowSummary } from '../../../operations/rows/describe.ts';
import { aggregateOf } from '../../../operations/wording.ts';
import type { RowState } from '../../../table/row-state.ts';
import type { OutboxRef } from '../api.ts';
import { urlOf } from '../router.ts';
import { Badge, Text, Time, type Tone } from './basics.tsx';
import type { Selection } from './lists.tsx';

const TONES: Record<RowState, Tone> = {
  pending: 'info',
  sending: 'info',
  retrying: 'warning',
  parked: 'problem',
  delayed: 'neutral',
  discarded: 'neutral',
  withdrawn: 'neutral',
  published: 'ok',
};

interface EventProps {
  readonly outbox: OutboxRef;
  readonly event: RowSummary;
}

export const State = ({ state }: { state: RowState }) => <Badge tone={TONES[state]}>{state}</Badge>;

export const EventLink = ({ outbox, id }: { outbox: OutboxRef; id: string }) => (
  <a class="mono" href={urlOf('event', outbox, { id })}>
    <Text clipped>{id}</Text>
  </a>
);

export function AggregateLink({ outbox, event }: EventProps) {
  const { aggregateId: aggregate, aggregateType } = event;
  if (aggregate === null) return <span class="muted">none</span>;
  return (
    <a href={urlOf('aggregate', outbox, { aggregate, aggregateType })}>
      <Text clipped>{aggregateOf(event)}</Text>
    </a>
  );
}

export function EventTable(props: {
  outbox: OutboxRef;
  events: readonly RowSummary[];
  selection?: Selection<RowSummary>;
}) {
  const { outbox, events, selection } = props;
  const published = events.some(({ publishedAt }) => publishedAt);
  return (
    <table class="events">
      <thead>
        <tr>
          {selection && <th class="pick">{selection.checkbox('Select all events on this page')}</th>}
          <th class="state">State</th>
          <th class="main">Event</th>
          <th>Aggregate</th>
          <th class="when">Created</th>
          {published && <th class="when">Published</th>}
        </tr>
      </thead>
      <tbody>
        {events.map((event) => (
          <tr key={event.id}>
            {selection && <td class="pick">{selection.checkbox(`Select ${event.id}`, event)}</td>}
            <td class="state">
              <State state={event.state} />
            </td>
            <td class="main">
              <EventLink outbox={outbox} id={event.id} />
              <Text clipped>{event.type}</Text>
              {event.error && event.state !== 'published' && (
                <p class="detail">
                  <Text clipped>{event.error}</Text>
                </p>
              )}
            </td>
            <td data-label="Aggregate">
              <AggregateLink outbox={outbox} event={event} />
            </td>
            <td class="when" data-label="Created">
              <Time instant={event.createdAt} />
            </td>
            {published && (
              <td class="when" data-label="Published">
                {event.publishedAt && <Time instant={event.publishedAt} />}
              </td>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
