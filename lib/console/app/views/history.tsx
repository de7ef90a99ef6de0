import { authorOf, countOf, type Entry } from '../../../operations/history/entry.ts';
import { continuation } from '../actions.tsx';
import type { ViewProps } from '../api.ts';
import { ActionButton } from '../components/action-dialog.tsx';
import { Card, Empty, Loaded, Text, Time } from '../components/basics.tsx';
import { EventLink } from '../components/event-table.tsx';
import { cursorOf, Pages } from '../components/lists.tsx';
import { localTime } from '../format.ts';
import { useQuery } from '../query.ts';

function Row({ outbox, rights, entry }: ViewProps & { entry: Entry }) {
  const { at, operation, description, reason } = entry;
  const [id, another] = (entry.selection as { ids?: string[] }).ids ?? [];
  const rest = rights.change && continuation(outbox, entry);
  return (
    <tr>
      <td class="when">
        <Time instant={at} />
      </td>
      <td class="state name">{operation}</td>
      <td class="main">
        {id && !another ? <EventLink outbox={outbox} id={id} /> : <Text clipped>{description}</Text>}
        {reason && (
          <p class="muted">
            Reason: <Text>{reason}</Text>
          </p>
        )}
      </td>
      <td data-label="By">
        <Text>{authorOf(entry)}</Text>
      </td>
      <td class="changed" data-label="Changed">
        <div>{countOf(entry)}</div>
        {rest && <ActionButton action={rest} about={`the ${operation} of ${localTime(at)}`} />}
      </td>
    </tr>
  );
}

/** Operators' changes. */
export const Journal = ({ entries, ...props }: ViewProps & { entries: readonly Entry[] }) => (
  <table class="events">
    <thead>
      <tr>
        <th class="when">Time</th>
        <th class="state">Change</th>
        <th class="main">Selection and reason</th>
        <th>By</th>
        <th class="changed">Changed</th>
      </tr>
    </thead>
    <tbody>
      {entries.map((entry) => (
        <Row key={entry.change + entry.operation} {...props} entry={entry} />
      ))}
    </tbody>
  </table>
);

export function History(props: ViewProps) {
  const { ask, params } = props;
  const id = params.get('id') ?? undefined;
  const query = useQuery(String(params), () => ask('history', { id, after: cursorOf(params).after }));
  return (
    <Loaded query={query}>
      {({ entries, next }) => (
        <Card title={<Text>{`Operators’ changes${id ? ` of event ${id}` : ''}, newest first`}</Text>}>
          {entries.length > 0 ? (
            <Journal {...props} entries={entries} />
          ) : (
            <Empty title="No changes yet">
              Each change that an operator makes, here or with a command, is recorded with its user and reason.
            </Empty>
          )}
          <Pages params={params} next={next} />
        </Card>
      )}
    </Loaded>
  );
}
