import type { FunctionComponent } from 'preact';
import { useEffect } from 'preact/hooks';
import { readRights } from '../../../operations/steps.ts';
import { askOf, keyOf, NO_RIGHTS, nameOf, useSession, type ViewProps } from '../api.ts';
import { Badge, Card, Empty, Text } from '../components/basics.tsx';
import { useQuery } from '../query.ts';
import { urlOf, type View } from '../router.ts';
import { Doctor } from './doctor.tsx';
import { EventDetails } from './event.tsx';
import { Aggregate, Events } from './events.tsx';
import { History } from './history.tsx';
import { Parked } from './parked.tsx';
import { OutboxStatus } from './status.tsx';

const VIEWS: Record<View, { title: string; tab: View; Content: FunctionComponent<ViewProps> }> = {
  outbox: { title: 'Status', tab: 'outbox', Content: OutboxStatus },
  parked: { title: 'Parked', tab: 'parked', Content: Parked },
  events: { title: 'Events', tab: 'events', Content: Events },
  event: { title: 'Event', tab: 'events', Content: EventDetails },
  aggregate: { title: 'Aggregate', tab: 'events', Content: Aggregate },
  history: { title: 'History', tab: 'history', Content: History },
  doctor: { title: 'Doctor', tab: 'doctor', Content: Doctor },
};
const TABS = ['outbox', 'parked', 'events', 'history', 'doctor'] as const;

function Frame({ view, table, params }: { view: View; table: string; params: URLSearchParams }) {
  const { stack } = useSession();
  const outbox = { group: params.get('outbox') ?? '', table };
  const ask = askOf(outbox);
  const { data: rights } = useQuery(keyOf(outbox), () => readRights(ask));
  const { title, tab, Content } = VIEWS[view];
  useEffect(() => {
    document.title = `${title} · ${table} · outbox-relay`;
  }, [title, table]);
  return (
    <>
      <header class="page">
        <a href="/" class="detail">
          Outboxes
        </a>
        <h1>
          <Text>{nameOf(outbox)}</Text>
        </h1>
        {rights?.change === false && (
          <p class="detail">
            <Badge tone="neutral">Read-only</Badge> To make changes, start the console{' '}
            {stack ? 'with an AWS identity that has grantChange' : 'as a database role that may update this table'}.
          </p>
        )}
      </header>
      <nav class="tabs" aria-label="Views of this outbox">
        {TABS.map((name) => (
          <a key={name} href={urlOf(name, outbox)} aria-current={name === tab ? 'page' : undefined}>
            {VIEWS[name].title}
          </a>
        ))}
      </nav>
      <Content key={keyOf(outbox)} outbox={outbox} ask={ask} rights={rights ?? NO_RIGHTS} params={params} />
    </>
  );
}

/** The heading and tabs of one outbox, around the view that the URL names. */
export function OutboxFrame({ view, params }: { view: string; params: URLSearchParams }) {
  const table = params.get('table');
  if (table && Object.hasOwn(VIEWS, view)) return <Frame view={view as View} table={table} params={params} />;
  return (
    <Card>
      <Empty title="There is no such page">
        Go to <a href="/">all outboxes</a>.
      </Empty>
    </Card>
  );
}
