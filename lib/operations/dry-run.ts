import { openDestination } from '../destinations/open.ts';
import { oneLine } from '../destinations/stdout.ts';
import { printable } from '../errors.ts';
import { jsonValue } from '../event/payload.ts';
import type { Sql } from '../postgres/connect.ts';
import type { Outbox } from '../store/outbox.ts';
import { captureNumberOf } from '../table/captured.ts';
import { comeDue } from '../table/row-state.ts';
import { asSent } from './rows/as-sent.ts';
import { readLocated } from './rows/find.ts';
import { BITMAP_PLANS, LOCATOR } from './rows/query.ts';
import { type Context, type Deployment, Target, tableOf } from './target.ts';
import { count } from './wording.ts';

const MAX_SHOWN_BYTES = 16 * 2 ** 20;

/** A message as it would be sent, but on one printable line, or a remark for the user. */
export type DryRunLine = { readonly body: string } | { readonly note: string };

/** The pending events of a table or a pattern. It only reads: nothing is sent, marked, leased or bound. */
export async function* dryRun(sql: Sql, settings: Deployment & { table: string }): AsyncGenerator<DryRunLine> {
  const target = new Target({ sql: async () => sql, table: settings.table, deployment: settings });
  const { members, unmigrated } = await target.openAll();
  for (const table of unmigrated) yield { note: `${table} matches, but is not migrated.` };
  for (const member of members) yield* linesOf(member as Required<Context>);
}

async function* linesOf({ outbox, deployment }: Required<Context>): AsyncGenerator<DryRunLine> {
  if (captureNumberOf(outbox.layout.table) !== undefined) {
    yield { note: 'Events that are still in the WAL are not shown. Only a running relay captures them.' };
  }
  const locators = await listPending(outbox);
  const destination = await openDestination(deployment);
  const blocked = new Set<string | null>();
  let heldBack = 0;
  let changed = locators.length;
  try {
    for await (const row of readLocated(outbox, locators, MAX_SHOWN_BYTES)) {
      changed--;
      const { key, summary, contents } = row;
      if (key !== null && blocked.has(key)) {
        heldBack++;
        continue;
      }
      const parked = summary.state === 'parked';
      const sent = parked
        ? { unavailable: `It is parked: ${summary.error}` }
        : asSent(destination, outbox, deployment, row);
      if ('body' in sent) yield { body: (jsonValue(sent.body) === undefined ? printable : oneLine)(sent.body) };
      else {
        yield { note: `Event ${summary.id} of ${tableOf(outbox)} is not shown. ${sent.unavailable}` };
        if (parked || contents) blocked.add(key);
      }
    }
  } finally {
    destination.close();
  }
  if (heldBack > 0) yield { note: `${count(heldBack, 'later event')} of the same aggregates would wait.` };
  if (changed > 0) yield { note: `Not shown: ${count(changed, 'event')} that a relay took or that changed meanwhile.` };
}

/** No index has the order of sending, so the backlog is sorted once and not for each page. */
async function listPending(outbox: Outbox): Promise<string[]> {
  const { layout } = outbox;
  const lists = [
    `${layout.row('t').queued} order by ${layout.sendOrder}`,
    `${comeDue(layout)} order by t.relay_deliver_at, t.relay_order`,
  ].map((rows) => `array(select ${LOCATOR} from ${layout.relation} t where ${rows})`);
  const rows = await outbox.query<{ locator: string }>(
    `select unnest(${lists.join(' || ')}) as locator`,
    [],
    BITMAP_PLANS,
  );
  return rows.map(({ locator }) => locator);
}
