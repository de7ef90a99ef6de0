import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { printable } from '../../../errors.ts';
import { authorOf } from '../../../operations/history/entry.ts';
import type { Result } from '../../../operations/perform.ts';
import { readPayload } from '../../../operations/steps.ts';
import { count, NO_REASON, timesOf } from '../../../operations/wording.ts';
import { offersFor } from '../actions.tsx';
import { usePollMs, type ViewProps } from '../api.ts';
import { ActionButton } from '../components/action-dialog.tsx';
import { Card, CopyButton, Empty, Facts, Failed, Loaded, Notice, Text, Time } from '../components/basics.tsx';
import { Diagnoses } from '../components/diagnosis.tsx';
import { AggregateLink, EventLink, EventTable, State } from '../components/event-table.tsx';
import { formatJson, localTime } from '../format.ts';
import { download } from '../payload.ts';
import { useQuery } from '../query.ts';
import { repair } from '../repair.tsx';
import { urlOf } from '../router.ts';
import { Journal } from './history.tsx';

/** An element for each token of a large payload would freeze the page. */
const MAX_COLOURED_TOKENS = 20_000;

const visible = (text: string): string => text.replace(/[^\n\t]+/g, printable);

/** Text as it is stored. JSON is indented and coloured. */
function Code({ text, label }: { text: string; label: string }) {
  const content = useMemo(() => {
    const tokens = formatJson(text);
    if (!tokens) return visible(text);
    if (tokens.length > MAX_COLOURED_TOKENS) return visible(tokens.map((token) => token.text).join(''));
    return tokens.map((token) => <span class={token.kind}>{visible(token.text)}</span>);
  }, [text]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the keyboard must be able to do that.
    <section class="code" tabIndex={0} aria-label={label}>
      <pre>{content}</pre>
    </section>
  );
}

type Props = ViewProps & { shown: Result<'show'> };

function Summary({ outbox, rights, shown }: Props) {
  const { id, state, waitsFor } = shown;
  const times = Object.entries(timesOf(shown)).map(([label, at]) => [label, at && <Time instant={at} />]);
  const actions = rights.change ? offersFor(outbox, [shown], shown.snapshot) : [];
  const buttons = (
    <>
      {actions.map(({ action }) => (
        <ActionButton key={action.verb} action={action} />
      ))}
      {rights.repair && state === 'parked' && <ActionButton action={repair(outbox, shown)} label="Repair" />}
    </>
  );
  return (
    <Card title="Event" aside={buttons}>
      <Facts
        facts={{
          Id: (
            <span class="mono">
              <Text>{id}</Text>
            </span>
          ),
          State: <State state={state} />,
          Type: <Text>{shown.type ?? ''}</Text>,
          Aggregate: <AggregateLink outbox={outbox} event={shown} />,
          'Waits for': waitsFor && <EventLink outbox={outbox} id={waitsFor.id} />,
          ...Object.fromEntries(times),
          Failures: shown.attempts,
          Sequence: shown.sequence,
          Size: count(shown.bytes, 'byte'),
        }}
      />
    </Card>
  );
}

function Document(props: { title: string; text?: string | null; otherwise?: string; actions?: ComponentChildren }) {
  const { title, text, otherwise, actions = text && <CopyButton text={text} label={title} /> } = props;
  return (
    <Card title={title} aside={actions}>
      {text ? (
        <Code text={text} label={title} />
      ) : (
        <Empty title="Nothing to show">{otherwise && <Text>{otherwise}</Text>}</Empty>
      )}
    </Card>
  );
}

/** The payload, or the one that the repair `before` replaced. `text` may be cut or missing, and a download never is. */
function Payload({ ask, shown, title, text, before }: Props & { title: string; text: string | null; before?: string }) {
  const { id, payloadKind } = shown;
  const [error, setError] = useState<Error>();
  function save(): void {
    setError(undefined);
    readPayload(ask, { id, before }).then((bytes) => download(before ? `${id}-old` : id, bytes), setError);
  }
  const actions = (
    <>
      {text && !before && <CopyButton text={text} label={title} />}
      <button type="button" class="small" aria-label={`Download: ${title}`} onClick={save}>
        Download
      </button>
    </>
  );
  const otherwise = text === null && shown.bytes > 0 ? 'Download it to see it.' : 'The payload is empty.';
  return (
    <>
      {error && <Failed error={error} />}
      <Document title={payloadKind === 'bytes' ? `${title}, as base64` : title} {...{ text, otherwise, actions }} />
    </>
  );
}

function Notices(props: Props) {
  const { error, state, waitsFor, diagnosis, otherDiagnoses, history } = props.shown;
  const repaired = history.find(({ operation }) => operation === 'repair');
  // An event's own failure has a notice already, with the whole error.
  const causes = [diagnosis ?? [], otherDiagnoses]
    .flat()
    .filter(({ level, cause }) => level !== 'ok' && (waitsFor || (cause !== 'parked' && cause !== 'failing')));
  return (
    <>
      {(state === 'parked' || (error && state !== 'published')) && (
        <Notice
          tone={state === 'parked' ? 'problem' : 'warning'}
          title={state === 'parked' ? 'Why it is parked' : 'Last error'}
        >
          <Text>{error ?? NO_REASON}</Text>
        </Notice>
      )}
      <Diagnoses {...props} all={causes} title={state === 'parked' ? 'Also' : 'Why it waits'} />
      {repaired && (
        <Notice tone="info" title="Its payload was repaired">
          On <Time instant={repaired.at} />, by <Text>{authorOf(repaired)}</Text>.
        </Notice>
      )}
    </>
  );
}

function Details(props: Props) {
  const { outbox, shown } = props;
  const { id, behind, event, payload, headers, history, historyNext } = shown;
  return (
    <>
      <Notices {...props} />
      <div class="columns">
        <Summary {...props} />
        <div class="stack">
          <Payload {...props} title="Payload" text={payload} />
          {history.map(
            ({ change, at, oldPayload }) =>
              oldPayload !== null && (
                <Payload
                  key={change}
                  {...props}
                  title={`Payload before the repair of ${localTime(at)}`}
                  text={oldPayload}
                  before={change}
                />
              ),
          )}
          {headers && <Document title="Headers" text={headers} />}
        </div>
      </div>
      {behind.count > 0 && (
        <Card title={`Waiting behind it: ${count(behind.count, 'event')}`}>
          <EventTable outbox={outbox} events={behind.first} />
          {behind.count > behind.first.length && (
            <footer>
              <span>
                The first {behind.first.length}. All are in <AggregateLink outbox={outbox} event={shown} />
              </span>
            </footer>
          )}
        </Card>
      )}
      {history.length > 0 && (
        <Card title="Operators’ changes">
          <Journal {...props} entries={history} />
          {historyNext && (
            <footer>
              <a href={urlOf('history', outbox, { id, after: historyNext })}>Earlier changes</a>
            </footer>
          )}
        </Card>
      )}
      <Document
        title="As a consumer receives it"
        {...('body' in event ? { text: event.body } : { otherwise: event.unavailable })}
      />
    </>
  );
}

/** An event may hold a megabyte, so it is polled slowly. */
export function EventDetails(props: ViewProps) {
  const id = props.params.get('id') ?? '';
  const query = useQuery(id, () => props.ask('show', { id }), 3 * usePollMs());
  return <Loaded query={query}>{(shown) => <Details {...props} shown={shown} />}</Loaded>;
}
