import { useEffect } from 'preact/hooks';
import type { Overview as Figures } from '../../../operations/status/overview.ts';
import { count, number, someOf } from '../../../operations/wording.ts';
import { EVERY_TABLE } from '../../../table/every-table.ts';
import { askOf, keyOf, usePollMs, useSession } from '../api.ts';
import { Card, Empty, Failed, Loaded, Notice, Text } from '../components/basics.tsx';
import { Charts, chartValues, record } from '../components/charts.tsx';
import { countTile, Tiles } from '../components/diagnosis.tsx';
import { type Query, useQueries } from '../query.ts';
import { type ListedOutbox, OutboxTable } from './outbox-table.tsx';

type Group = Query<Figures> & { readonly group: string };

async function readGroup(group: string): Promise<Figures> {
  const overview = await askOf({ group })('overview', {});
  // So that an outbox's own charts do not start empty.
  for (const outbox of overview.outboxes)
    if (outbox.counted) record(keyOf({ ...outbox, group }), Date.now(), chartValues(outbox));
  return overview;
}

/** The groups that answer, as one query. If none does, it holds the last answers, as out of date. */
function combine(groups: readonly Group[]): Query<readonly Group[]> {
  const answered = groups.filter(({ data }) => data);
  const current = answered.filter(({ outdated }) => !outdated);
  const shown = current.length > 0 ? current : answered;
  return {
    data: shown.length > 0 ? shown : undefined,
    at: Math.min(...shown.map(({ at }) => at as number)),
    error: current.length > 0 ? undefined : groups.find(({ error }) => error)?.error,
    outdated: current.length === 0 && groups.some(({ outdated }) => outdated),
    live: shown.every(({ live }) => live),
  };
}

function LeftOut({ group, error, outdated }: Group) {
  const consequence = <Text>{`The figures below leave out ${group}.`}</Text>;
  if (error) return <Failed error={error}>{consequence}</Failed>;
  return (
    <Notice tone={outdated ? 'warning' : 'neutral'} title={<Text>{`Waiting for an answer about ${group}`}</Text>}>
      {consequence}
    </Notice>
  );
}

interface TotalsProps {
  readonly outboxes: readonly ListedOutbox[];
  readonly shown: readonly Group[];
  readonly missing: readonly Group[];
}

function Totals({ outboxes, shown, missing }: TotalsProps) {
  const at = Math.max(...shown.map((group) => group.at ?? 0));
  const uncounted = outboxes.filter(({ counted }) => !counted);
  const leftOut = [...missing.map(({ group }) => group), ...uncounted.map(keyOf)].sort();
  const each = (figure: keyof Figures['totals']) => shown.map(({ data }) => data?.totals[figure] ?? 0);
  const total = (figure: keyof Figures['totals']) => each(figure).reduce((sum, value) => sum + value, 0);
  const values = chartValues({
    pending: total('pending'),
    eventsPerSecond: total('eventsPerSecond'),
    oldestPendingSeconds: Math.max(0, ...each('oldestPendingSeconds')),
  });
  const problems = total('problems') + missing.filter(({ outdated }) => outdated).length;
  const [listed, counted] = [0, total('uncounted')].map((more) => (missing.length + more > 0 ? '≥ ' : ''));
  return (
    <>
      {uncounted.length > 0 && (
        <Notice tone="warning" title={`The totals leave out ${count(total('uncounted'), 'outbox')}`}>
          <Text>{someOf(uncounted.map(({ table }) => table))}</Text> cannot be counted. The list below says why.
        </Notice>
      )}
      {total('outboxes') > outboxes.length && (
        <Notice tone="info" title={`The list has only the worst ${count(outboxes.length, 'outbox')}`}>
          A stack's reply holds no more. The totals include the rest.
        </Notice>
      )}
      <Tiles
        tiles={[
          { label: 'Outboxes', value: listed + number(total('outboxes')) },
          countTile('Need attention', problems, 'problem', listed),
          countTile('Parked events', total('parked'), 'problem', counted),
          countTile('Stale events', total('stale'), 'warning', counted),
        ]}
      />
      {/* A line joins only totals of the same outboxes, or one that drops out would look like a drain. */}
      <Charts samples={record(`all but ${leftOut}`, at, values)} prefix={counted} />
    </>
  );
}

export function Overview() {
  const names = useSession().groups;
  const queries = useQueries(names, readGroup, usePollMs());
  const groups = names.map((group, index): Group => ({ ...queries[index], group }));
  useEffect(() => {
    document.title = 'Outboxes · outbox-relay';
  }, []);
  return (
    <>
      <header class="page">
        <h1>Outboxes</h1>
      </header>
      <Loaded query={combine(groups)}>
        {(shown) => {
          const missing = groups.filter((group) => !shown.includes(group));
          const outboxes = shown.flatMap(({ data, group }) => data?.outboxes.map((one) => ({ ...one, group })) ?? []);
          // Every table in the database matches the pattern for all, and most are not outboxes.
          const unmigrated = shown.flatMap(({ data }) => (data && data.table !== EVERY_TABLE ? data.unmigrated : []));
          return (
            <>
              {missing.map((group) => (
                <LeftOut key={group.group} {...group} />
              ))}
              {unmigrated.length > 0 && (
                <Notice tone="warning" title="Some matching tables are not migrated">
                  No relay serves <Text>{someOf(unmigrated)}</Text>. Run <code>outbox-relay migrate</code> on those that
                  are outboxes.
                </Notice>
              )}
              {outboxes.length === 0 ? (
                <Card>
                  <Empty title="No outboxes yet">
                    Run <code>outbox-relay migrate</code> to create one or adopt your table. It will appear here.
                  </Empty>
                </Card>
              ) : (
                <>
                  <Totals outboxes={outboxes} shown={shown} missing={missing} />
                  <OutboxTable outboxes={outboxes} />
                </>
              )}
            </>
          );
        }}
      </Loaded>
    </>
  );
}
