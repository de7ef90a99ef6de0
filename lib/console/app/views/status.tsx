import type { Status } from '../../../operations/status/status.ts';
import { age, count, rate, size } from '../../../operations/wording.ts';
import { pause, resume } from '../actions.tsx';
import { keyOf, usePollMs, type ViewProps } from '../api.ts';
import { ActionButton } from '../components/action-dialog.tsx';
import { Card, Facts, Loaded, Text } from '../components/basics.tsx';
import { Charts, chartValues, record } from '../components/charts.tsx';
import { countTile, Diagnoses, Tiles } from '../components/diagnosis.tsx';
import { duration } from '../format.ts';
import { useQuery } from '../query.ts';

function factsOf({ binding, relays, relayLastSeenSeconds: seen, capture }: Status) {
  const relayLines = relays.map(({ id, runningSeconds, eventsPerSecond }) => (
    <div key={id}>
      <Text>{`${id}, up ${age(runningSeconds)}, ${rate(eventsPerSecond)}`}</Text>
    </div>
  ));
  return {
    Destination: binding ? <Text>{binding.to}</Text> : 'None yet. The first relay to run sets it.',
    Source: binding && <Text>{binding.source}</Text>,
    Relays:
      relays.length > 0 ? relayLines : seen === null ? 'None has run.' : `None. The last was seen ${age(seen)} ago.`,
    'Change data capture':
      capture &&
      `${capture.state}, ${age(capture.lagSeconds)} behind, keeping ${size(capture.retainedWalBytes)} of WAL`,
  };
}

export function OutboxStatus(props: ViewProps) {
  const { outbox, ask, rights } = props;
  const query = useQuery('status', () => ask('status', {}) as Promise<Status>, usePollMs());
  return (
    <Loaded query={query}>
      {(status, at) => {
        const all = [status.diagnosis, ...status.otherDiagnoses];
        const control = rights.change && <ActionButton action={(status.paused ? resume : pause)([outbox])} />;
        return (
          <>
            <Diagnoses {...props} all={all} />
            <Tiles
              tiles={[
                countTile('Parked events', status.parked, 'problem'),
                countTile('Stale events', status.stale, 'warning'),
                { label: 'Lag of recent events', value: duration(status.averageLagSeconds) },
                { label: 'Running', value: count(status.relays.length, 'relay') },
              ]}
            />
            {status.counted && <Charts samples={record(keyOf(outbox), at, chartValues(status))} />}
            <Card title="Delivery" aside={all.every(({ next }) => next?.[0] !== 'resume') && control}>
              <Facts facts={factsOf(status)} />
            </Card>
          </>
        );
      }}
    </Loaded>
  );
}
