import { count, NO_REASON, number } from '../../../operations/wording.ts';
import { discard, retry } from '../actions.tsx';
import { usePollMs, type ViewProps } from '../api.ts';
import { ActionButton } from '../components/action-dialog.tsx';
import { Card, Empty, Loaded, Text, Time } from '../components/basics.tsx';
import { EventLink } from '../components/event-table.tsx';
import { useSteadyOrder } from '../components/lists.tsx';
import { useQuery } from '../query.ts';
import { urlOf } from '../router.ts';

export function Parked({ outbox, ask, rights }: ViewProps) {
  const query = useQuery('parked', () => ask('parked', {}), 2 * usePollMs());
  const causes = useSteadyOrder(query.data?.causes ?? [], ({ cause }) => cause);
  return (
    <Loaded query={query}>
      {({ otherCauses }) => (
        <Card
          title="Parked events, by cause"
          aside={rights.change && causes.length > 0 && <ActionButton action={retry(outbox, {})} label="Retry all" />}
        >
          {causes.length === 0 && (
            <Empty title="Nothing is parked">
              An event that the destination refuses is parked (dead-lettered) here, and holds back only its own
              aggregate.
            </Empty>
          )}
          {causes.map(({ cause, error, events, behind, oldestParkedAt, exampleId }) => (
            <article key={cause} class="cause steady">
              <dl>
                <div class="problem">
                  <dt>Parked</dt>
                  <dd>{number(events)}</dd>
                </div>
                <div>
                  <dt>Waiting behind</dt>
                  <dd>{number(behind)}</dd>
                </div>
              </dl>
              <div>
                <h3>
                  <Text>{error ?? NO_REASON}</Text>
                </h3>
                <p class="detail">
                  Since <Time instant={oldestParkedAt} />, such as <EventLink outbox={outbox} id={exampleId} />
                </p>
              </div>
              <div class="actions">
                <a
                  class="button"
                  href={urlOf('events', outbox, { state: 'parked', cause })}
                  aria-label={`List: ${cause}`}
                >
                  List
                </a>
                {rights.change && <ActionButton action={retry(outbox, { cause })} about={cause} />}
                {rights.change && <ActionButton action={discard(outbox, { cause, parked: true })} about={cause} />}
              </div>
            </article>
          ))}
          {otherCauses > 0 && (
            <footer>
              And {count(otherCauses, 'rarer cause')}.
              <a href={urlOf('events', outbox, { state: 'parked' })}>List all parked events</a>
            </footer>
          )}
        </Card>
      )}
    </Loaded>
  );
}
