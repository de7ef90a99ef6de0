import { useLayoutEffect, useState } from 'preact/hooks';
import { discard, erase, replay, retry } from '../actions.tsx';
import type { OutboxRef, ViewProps } from '../api.ts';
import { ActionButton } from '../components/action-dialog.tsx';
import { Loaded } from '../components/basics.tsx';
import { EventList } from '../components/event-list.tsx';
import { cursorOf } from '../components/lists.tsx';
import { useQuery } from '../query.ts';
import { urlOf } from '../router.ts';
import { EventFilters, type Fields, type Filters, filtersOf, isUnapplied } from './event-filters.tsx';

/** Actions on everything that the filters match, where the operation takes all of those filters. */
function AllMatching({ outbox, filters, unapplied }: { outbox: OutboxRef; filters: Filters; unapplied: boolean }) {
  const { state, id, since, until, cause, ...common } = filters;
  const parked = state === 'parked' && !since && !until;
  if (id || !(parked || (state === 'published' && !cause))) return null;
  if (unapplied) return <span class="muted">Search first, to act on all that match</span>;
  if (!parked) return <ActionButton action={replay(outbox, { ...common, since, until })} label="Replay all matching" />;
  return (
    <>
      <ActionButton action={retry(outbox, { ...common, cause })} label="Retry all matching" />
      <ActionButton action={discard(outbox, { ...common, cause, parked: true })} label="Discard all matching" />
    </>
  );
}

/** A search can be expensive, and rows should not move under the pointer, so this view is not polled. */
export function Events(props: ViewProps) {
  const { outbox, ask, rights, params } = props;
  const filters = filtersOf(params);
  const query = useQuery(String(params), () => ask('list', { ...filters, ...cursorOf(params) }));
  const [typed, setTyped] = useState<Fields>({});
  useLayoutEffect(() => setTyped({}), [String(params)]);
  const everyState = <a href={urlOf('events', outbox, { ...filters, state: 'any' })}>Search every state.</a>;
  return (
    <>
      <EventFilters outbox={outbox} params={params} typed={typed} onType={setTyped} />
      <section class="results" aria-label="Results">
        <Loaded query={query}>
          {(page) => (
            <EventList
              {...props}
              page={page}
              about={filters.cause ? `, with the cause: ${filters.cause}` : ''}
              actions={
                rights.change &&
                page.events.length > 0 && (
                  <AllMatching outbox={outbox} filters={filters} unapplied={isUnapplied(typed, filters)} />
                )
              }
              advice={filters.state === 'any' ? 'Remove a filter.' : everyState}
            />
          )}
        </Loaded>
      </section>
    </>
  );
}

export function Aggregate(props: ViewProps) {
  const { outbox, ask, rights, params } = props;
  const filters = { aggregate: params.get('aggregate') ?? '', aggregateType: params.get('aggregateType') || undefined };
  const query = useQuery(String(params), () => ask('aggregate', { ...filters, ...cursorOf(params) }));
  const name = [filters.aggregateType, filters.aggregate].filter(Boolean).join(' ');
  return (
    <Loaded query={query}>
      {(page) => (
        <EventList
          {...props}
          page={page}
          actions={rights.erase && <ActionButton action={erase(outbox, filters)} />}
          about={` of aggregate ${name}, in order`}
          advice="Check the aggregate’s id."
        />
      )}
    </Loaded>
  );
}
