import { useState } from 'preact/hooks';
import type { OutboxSummary } from '../../../operations/status/overview.ts';
import { worstFirst } from '../../../operations/status/ranking.ts';
import { readRights } from '../../../operations/steps.ts';
import { number, rate } from '../../../operations/wording.ts';
import { pause, resume } from '../actions.tsx';
import { askOf, keyOf, nameOf, type OutboxRef, useSession } from '../api.ts';
import { ActionButton } from '../components/action-dialog.tsx';
import { Card, Empty, Text } from '../components/basics.tsx';
import { Level, NextStep, Remedy } from '../components/diagnosis.tsx';
import { useSelection, useSteadyOrder } from '../components/lists.tsx';
import { duration } from '../format.ts';
import { useQueries } from '../query.ts';
import { queryOf, urlOf } from '../router.ts';

export type ListedOutbox = OutboxSummary & OutboxRef;
type Compare = (a: ListedOutbox, b: ListedOutbox) => number;

const PAGE = 50;
const NAMES = new Intl.Collator([], { numeric: true });

/** Each column's class, and the order that a first click on it gives. */
const COLUMNS: Record<string, [string, Compare]> = {
  Health: ['level', worstFirst],
  Outbox: ['main', (a, b) => NAMES.compare(nameOf(a), nameOf(b))],
  Backlog: ['figure', (a, b) => (b.pending ?? 0) - (a.pending ?? 0)],
  Parked: ['figure', (a, b) => (b.parked ?? 0) - (a.parked ?? 0)],
  Oldest: ['figure', (a, b) => (b.oldestPendingSeconds ?? 0) - (a.oldestPendingSeconds ?? 0)],
  Rate: ['figure', (a, b) => b.eventsPerSecond - a.eventsPerSecond],
};

/** Whether the parts of `filter` between its stars are in `name`, in that order. */
function matches(name: string, filter: string): boolean {
  let from = 0;
  return filter.split('*').every((part) => {
    const at = name.indexOf(part, from);
    from = at + part.length;
    return at >= 0;
  });
}

/** The filter, the order and the length of the list are kept in the URL, for Back and for links. */
function useListing() {
  const [, render] = useState({});
  const given = new URLSearchParams(location.search);
  const listing = { name: given.get('name') ?? given.get('table'), sort: given.get('sort'), all: given.get('all') };
  function list(change: Partial<typeof listing>): void {
    history.replaceState(history.state, '', `/?${queryOf({ ...listing, ...change })}`);
    render({});
  }
  return [{ ...listing, name: listing.name ?? '' }, list] as const;
}

function Cells({ outbox, mayChange }: { outbox: ListedOutbox; mayChange: boolean }) {
  const { diagnosis, otherDiagnoses, counted } = outbox;
  const parked = number(outbox.parked ?? 0);
  const parkedLink = (
    <a class="alarming" href={urlOf('parked', outbox)} aria-label={`${parked} parked in ${nameOf(outbox)}`}>
      {parked}
    </a>
  );
  const figures = {
    Backlog: counted ? number(outbox.pending) : '?',
    Parked: counted ? outbox.parked && parkedLink : '?',
    Oldest: counted ? duration(outbox.oldestPendingSeconds) : '?',
    Rate: rate(outbox.eventsPerSecond),
  };
  return (
    <>
      <td class="level">
        <Level level={diagnosis.level} paused={outbox.paused} />
      </td>
      <td class="main">
        <div>
          <a class="name" href={urlOf('outbox', outbox)}>
            <Text>{nameOf(outbox)}</Text>
          </a>
          <p class="detail">
            <Text clipped>{diagnosis.text}</Text>
            <Remedy {...diagnosis} />
          </p>
          {otherDiagnoses.length > 0 && (
            <p class="detail">
              <Text clipped>{`Also: ${otherDiagnoses.map(({ text }) => text).join(' ')}`}</Text>
            </p>
          )}
        </div>
        <NextStep {...diagnosis} outbox={outbox} mayChange={mayChange} />
      </td>
      {Object.entries(figures).map(([label, figure]) => (
        <td key={label} class="figure" data-label={label}>
          {figure}
        </td>
      ))}
    </>
  );
}

export function OutboxTable({ outboxes }: { outboxes: readonly ListedOutbox[] }) {
  const { groups } = useSession();
  const rights = useQueries(groups, (group) => readRights(askOf({ group })));
  const mayChange = ({ group }: OutboxRef): boolean => rights[groups.indexOf(group)]?.data?.change === true;
  const [listing, list] = useListing();
  const sort = listing.sort ?? 'Health';
  const [, compare] = Object.entries(COLUMNS).find(([heading]) => sort.endsWith(heading))?.[1] ?? [];
  const sorted = outboxes.toSorted((a, b) => (sort.startsWith('-') ? -1 : 1) * (compare?.(a, b) ?? 0));
  const matching = useSteadyOrder(sorted, keyOf, sort).filter((outbox) =>
    matches(nameOf(outbox).toLowerCase(), listing.name.trim().toLowerCase()),
  );
  const { selected, checkbox } = useSelection(matching.filter(mayChange), keyOf);
  const [paused, running] = [selected.filter(({ paused }) => paused), selected.filter(({ paused }) => !paused)];
  const selectable = outboxes.some(mayChange);
  const shown = listing.all ? matching : matching.slice(0, PAGE);

  const tools = (
    <>
      {running.length > 0 && <ActionButton action={pause(running)} label={`Pause ${running.length}`} />}
      {paused.length > 0 && <ActionButton action={resume(paused)} label={`Resume ${paused.length}`} />}
      <input
        type="search"
        aria-label="Filter by name"
        placeholder="Filter by name"
        value={listing.name}
        onInput={(event) => list({ name: event.currentTarget.value })}
      />
    </>
  );
  const headings = Object.entries(COLUMNS).map(([heading, [kind]]) => {
    const [first, second] = kind === 'main' ? ['ascending', 'descending'] : ['descending', 'ascending'];
    return (
      <th key={heading} class={kind} aria-sort={{ [heading]: first, [`-${heading}`]: second }[sort] as 'none'}>
        <button type="button" class="sort" onClick={() => list({ sort: sort === heading ? `-${heading}` : heading })}>
          {heading}
        </button>
      </th>
    );
  });
  return (
    <Card title={sort === 'Health' ? 'All outboxes, worst first' : 'All outboxes'} aside={tools}>
      {matching.length === 0 ? (
        <Empty title="No outbox has that name">Shorten the filter, or clear it.</Empty>
      ) : (
        <table class="outboxes">
          <thead>
            <tr>
              {selectable && <th class="pick">{checkbox('Select all matching outboxes')}</th>}
              {headings}
            </tr>
          </thead>
          <tbody class="steady">
            {shown.map((outbox) => (
              <tr key={keyOf(outbox)}>
                {selectable && (
                  <td class="pick">{mayChange(outbox) && checkbox(`Select ${nameOf(outbox)}`, outbox)}</td>
                )}
                <Cells outbox={outbox} mayChange={mayChange(outbox)} />
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {matching.length > shown.length && (
        <footer>
          The first {shown.length} of {number(matching.length)}
          <button type="button" onClick={() => list({ all: 'yes' })}>
            Show all
          </button>
        </footer>
      )}
    </Card>
  );
}
