import { expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../lib/index.ts';
import { cloudFormation } from '../support/aws/cloudformation.ts';
import { lambda } from '../support/aws/lambda.ts';
import { startStandIn } from '../support/aws/stand-in.ts';
import { environmentFor } from '../support/lambda/environment.ts';
import { bundleOf, startFunction } from '../support/lambda/function.ts';
import { createOutbox, fill } from '../support/outbox.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { button, confirm, holdRequests, link, sees, startUi, useChromium, viewAt } from './browser.ts';

const HOSTILE = '<img src=x onerror=alert(1)>"\'&?#/../\u202e';
const SHOWN = HOSTILE.replace('\u202e', '\\u202e');

const openPage = useChromium();

/** An outbox whose one parked event is hostile in every field, with two events behind it. */
async function withParkedEvent() {
  const database = await createOutbox();
  const payload = `{"amount": 12345678901234567890.10, "note": ${JSON.stringify(HOSTILE)}}`;
  const [{ id }] = await database.sql`
    insert into outbox (aggregate_type, aggregate_id, event_type, payload, relay_parked_at, relay_error)
    select ${HOSTILE}, ${HOSTILE}, ${HOSTILE}, ${payload}::text::jsonb, case when n = 1 then now() end,
           case when n = 1 then ${HOSTILE} end
    from generate_series(1, 3) n returning id`;
  return { ...database, id };
}

test('leads from the worst outbox to its parked event, shows hostile text as text, and repairs it', async () => {
  const { url, sql, pool, id } = await withParkedEvent();
  await migrate(pool, { table: 'a_quiet_outbox' });
  const page = await openPage(await startUi({ DATABASE_URL: url }));

  await expect
    .poll(() => page.locator('tbody .name').allTextContents())
    .toEqual(['public.outbox', 'public.a_quiet_outbox']);
  expect(page.url()).not.toContain('token');
  await link(page, 'public.outbox').click();
  await sees(page, 'Needs attention');
  await expect.poll(() => page.locator('canvas').count()).toBe(3);
  await link(page, 'Doctor').click();
  await sees(page, 'Needs attention', '.notice');
  await sees(page, `Needs attentioneventsAggregate ${SHOWN}`);
  await link(page, 'Parked').click();
  await sees(page, `Parked1Waiting behind2${SHOWN}`);
  await link(page, id).click();
  await sees(page, '"amount": 12345678901234567890.10');
  await link(page, `${SHOWN} ${SHOWN}`).click();
  await sees(page, 'in order');
  await page.reload();
  await expect.poll(() => page.locator('td.state').allTextContents()).toEqual(['parked', 'pending', 'pending']);
  expect(await page.locator('main img').count()).toBe(0);

  await page.setViewportSize({ width: 360, height: 700 });
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
  await link(page, id).click();
  await button(page, 'Repair').click();
  await expect
    .poll(() => page.getByLabel('New payload').inputValue())
    .toContain('\n  "amount": 12345678901234567890.10');
  await page.getByLabel('New payload').fill('{"amount": "\\u0000"}');
  await confirm(page, 'Replace the payload of 1 event?', 'refuses the new payload', { close: false });
  await page.getByLabel('New payload').fill('{"amount": 98765432109876543210.10}');
  await sql`update outbox set relay_parked_at = now() where id = ${id}`;
  await confirm(page, 'Replace the payload of 1 event?', 'has changed since it was shown', { close: false });
  expect(await page.locator('dialog').textContent()).not.toContain('may have been made');
  await page.keyboard.press('Escape');
  await button(page, 'Repair').click();
  await confirm(page, 'This tab keeps your edits', 'Repaired 1 event');
  expect(await sql`select payload::text, relay_parked_at from outbox where id = ${id}`).toEqual([
    { payload: '{"amount": 98765432109876543210.10}', relay_parked_at: null },
  ]);
  await sees(page, 'Why it waitsNo relay has run');
});

test('finds events by keyboard, keeps exact times, and returns to where it was', async () => {
  const { url, sql } = await createOutbox();
  await fill(sql, 130, `'a' || g`);
  // Both are 02:30:15 in Berlin.
  await sql`update outbox set published_at = '2026-10-25T00:30:15Z' where aggregate_id = 'a1'`;
  await sql`update outbox set published_at = '2026-10-25T01:30:15Z' where aggregate_id = 'a2'`;
  const address = await startUi({ DATABASE_URL: url });
  const page = await openPage(viewAt(address, '/outbox?table=pub*.outbox'));
  const aggregates = () => expect.poll(() => page.locator('[data-label=Aggregate]').allTextContents());
  const focused = () => expect.poll(() => page.evaluate('document.activeElement.ariaLabel'));
  await link(page, 'public.outbox').click();

  await sees(page, 'Delivery');
  await page.keyboard.press('/');
  await page.keyboard.press('Tab');
  await page.keyboard.type(' a1 \n');
  await aggregates().toEqual(['a1']);
  await sees(page, '2026-10-25 02:30:15');
  await fill(sql, 1, `'a1'`);
  await page.keyboard.press('Enter');
  await aggregates().toEqual(['a1', 'a1']);
  await page.getByLabel('Aggregate id').fill('a2');
  await link(page, 'published').click();
  await aggregates().toEqual(['a2']);
  await page.getByLabel('Period').selectOption('Last hour');
  await sees(page, 'Search first');
  await button(page, 'Search').click();
  await sees(page, 'No events match');

  const since = '2026-10-25T01:30:14.5Z';
  await page.goto(new URL(`/events?table=public.outbox&state=published&since=${since}`, address).href);
  await page.getByLabel('Until').fill('12026-01-01T00:00');
  await link(page, 'any').click();
  expect(page.url()).toContain('state=published');
  await page.getByLabel('Until').fill('2026-10-26T00:00:01');
  await page.getByLabel('From (UTC+1)').press('Enter');
  await expect
    .poll(() => Object.fromEntries(new URL(page.url()).searchParams))
    .toMatchObject({ since, until: '2026-10-25T23:00:01.000Z' });
  await aggregates().toEqual(['a2']);

  await page.getByLabel('Until').press('Backspace');
  await link(page, 'Clear').click();
  await link(page, 'pending').click();
  await aggregates().toContain('a3');
  await link(page, 'Next page').press('Enter');
  await focused().toBe('Results');
  await aggregates().toContain('a53');
  await page.locator('tbody [type=checkbox]').last().check();
  expect((await button(page, 'Discard 1').boundingBox()).y).toBeGreaterThanOrEqual(0);
  const scrolled = await page.evaluate('scrollY');
  await link(page, 'a102').click();
  await sees(page, 'in order');
  await page.goBack();
  await aggregates().toContain('a53');
  expect([scrolled > 1000, await page.evaluate('scrollY')]).toEqual([true, scrolled]);
  await link(page, 'Previous page').click();
  await aggregates().toContain('a3');

  await page.getByLabel('Select all').check();
  await button(page, 'Discard 50').click();
  await sees(page, 'Outboxpublic.outbox', 'dialog');
  await page.goBack();
  await expect.poll(() => page.locator('dialog').count()).toBe(0);
});

test('a role that may only read gets no button that changes anything', async () => {
  const { url, sql, name, id } = await withParkedEvent();
  await sql.unsafe(`create role ${name} login in role pg_read_all_data`);
  const page = await openPage(await startUi({ DATABASE_URL: url.replace('postgres@', `${name}@`) }));
  for (const [view, text] of [
    ['public.outbox', 'Delivery'],
    ['Events', '3 events'],
    ['Parked', 'by cause'],
    [id, 'Why it is parked'],
    [`${SHOWN} ${SHOWN}`, 'in order'],
  ]) {
    await link(page, view).click();
    await sees(page, text);
    await sees(page, 'Read-only');
    const controls = await page.locator('main button, main [type=checkbox]').allTextContents();
    expect(controls.filter((label) => !['Copy', 'Download', 'Search', 'Refresh'].includes(label))).toEqual([]);
  }
});

test('through a stack it shows every outbox that answers, with the rights of the AWS identity', async () => {
  const { url, sql } = await withParkedEvent();
  const aws = await startStandIn();
  onTestFinished(aws.close);
  const [{ setStack }, { setFunction }] = [aws.serve(cloudFormation()), aws.serve(lambda())];
  const env = environmentFor(aws, url, { source: 'shop', to: 'eventbridge:default', access: 'look' });
  const admin = await startFunction({ folder: bundleOf('admin'), env });
  onTestFinished(admin.stop);
  const billing = setFunction('billing', () => Promise.reject(new Error('Task timed out')));
  const [look, denied] = [setFunction('look', admin.invoke), setFunction('change', admin.invoke)];
  aws.intercept(({ resource }) => (resource === denied ? { error: 'deny' } : undefined));
  setStack('Shop', {
    OutboxAdmin1: JSON.stringify({ outbox: 'orders', look, change: denied, repair: billing }),
    OutboxAdmin2: JSON.stringify({ outbox: 'billing', look: billing, change: denied }),
    OutboxAdmin3: JSON.stringify({ outbox: 'audit', look: denied, change: denied }),
    OutboxAdmin4: JSON.stringify({
      outbox: 'mail',
      look: setFunction('mail', () => new Promise(() => {})),
      change: denied,
    }),
  });

  const page = await openPage(await startUi({ ...aws.env, DATABASE_URL: '' }, '--stack', 'Shop'));
  for (const group of ['billing', 'audit', 'mail']) await sees(page, `leave out ${group}`);
  await sees(page, 'Task timed out');
  await page.clock.runFor(5000);
  await sees(page, 'Outboxes≥ 1Need attention≥ 4Parked events≥ 1');
  await link(page, 'orders / public.outbox').click();
  await link(page, 'Parked').click();
  await sees(page, 'Waiting behind2');
  await sees(page, 'Read-only');
  expect(await page.locator('main button').count()).toBe(0);
  await sql`update outbox_relay.outboxes set paused_at = now(), pause_cause = 'operator'`;
  await link(page, 'Status').click();
  await sees(page, 'outbox-relay resume --table public.outbox --stack Shop --outbox orders');
});

test('sorts outboxes by any column, and moves no row under the pointer', async () => {
  const { url, sql, pool } = await createOutbox();
  for (const table of ['t10', 't9']) await migrate(pool, { table });
  const add = (table: string) => sql`insert into ${sql(table)} (event_type, payload) values ('test', '{}')`;
  await add('t10');
  const page = await openPage(await startUi({ DATABASE_URL: url }));
  const column = (selector: string) =>
    expect.poll(() => page.clock.fastForward(2000).then(() => page.locator(selector).allTextContents()), {
      interval: 200,
    });

  await button(page, 'Outbox').click();
  await column('.name').toEqual(['public.outbox', 'public.t9', 'public.t10']);
  await button(page, 'Backlog').click();
  await column('[data-label=Backlog]').toEqual(['1', '0', '0']);
  await link(page, 'public.t10').hover();
  await Promise.all([add('t9'), add('t9'), add('outbox'), add('outbox')]);
  await column('[data-label=Backlog]').toEqual(['1', '2', '2']);
  await page.mouse.move(0, 0);
  await column('[data-label=Backlog]').toEqual(['2', '2', '1']);
  await page.keyboard.press('/');
  await page.keyboard.type('p*t1');
  await column('.name').toEqual(['public.t10']);
  await link(page, 'outbox-relay').click();
  await column('.name').toHaveLength(3);
});

test('marks old figures in an outage, recovers by itself, and asks nothing while hidden', async () => {
  const { url, sql } = await createOutbox();
  const proxy = await startProxy(url);
  onTestFinished(() => proxy.close());
  const page = await openPage(await startUi({ DATABASE_URL: proxy.url }));
  const afterPolls = (selector: string) =>
    expect.poll(() => page.clock.fastForward(60_000).then(() => page.locator(selector).allTextContents()), {
      interval: 200,
    });
  await sees(page, 'Live');

  // An answer that a freeze has delayed is not live, and the next poll follows at the usual pace.
  const thaw = await holdRequests(page);
  await thaw.held;
  await page.clock.pauseAt((await page.evaluate('Date.now()')) + 60_000);
  await page.clock.runFor(10_000);
  await sees(page, 'Out of date');
  thaw();
  await sees(page, 'Read at');
  const next = page.waitForRequest('**/api/ask');
  await page.clock.runFor(2000);
  await page.clock.resume();
  await next;

  proxy.onData = (_, { link }) => void link.cut();
  await afterPolls('[role=alert]').toEqual([expect.stringContaining('keeps trying')]);
  await sees(page, 'Out of date');
  await fill(sql, 7, 'g');
  proxy.onData = undefined;
  await afterPolls('[data-label=Backlog]').toEqual(['7']);
  await sees(page, 'Live');

  await sql.begin(async (locking) => {
    await locking`lock table outbox`;
    await afterPolls('.tiles dd').toEqual(['1', '1', '≥ 0', '≥ 0']);
    await sees(page, 'pg_terminate_backend');
  });

  proxy.onData = (_, { link }) => void link.cut();
  await link(page, 'public.outbox').click();
  await link(page, 'Doctor').click();
  await sees(page, '1 check failed');
  proxy.onData = undefined;
  await afterPolls('.check').toContainEqual(expect.stringContaining('PostgreSQL'));
  await link(page, 'Status').click();
  await sees(page, 'Live');

  const setHidden = (value: boolean) =>
    page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${value}, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'))`);
  await setHidden(true);
  await page.evaluate('requests = 0; original = fetch; fetch = (...args) => (requests++, original(...args)); 0');
  await page.clock.runFor(120_000);
  expect(await page.evaluate('requests')).toBe(0);
  await sees(page, 'Out of date');
  await setHidden(false);
  await sees(page, 'Live');
  expect(await page.evaluate('requests')).toBeGreaterThan(0);
});

test('cut text has a tooltip, axes fit large figures, and a list that is not whole says so', async () => {
  const { url, sql } = await createOutbox();
  const type = 'long.'.repeat(60);
  await sql`create table outbox_draft (id int)`;
  await sql`insert into outbox (event_type, payload, published_at) values (${type}, '{}', now())`;
  const page = await openPage(await startUi({ DATABASE_URL: url }, '--table', 'outbox*'));
  await sees(page, 'No relay serves public.outbox_draft');

  // The replies of a database that would take too long to fill.
  await page.route('**/api/ask', async (route) => {
    const { result } = await (await route.fetch()).json();
    if (result.totals)
      Object.assign(result.totals, { outboxes: 9000, pending: 123_456_789, oldestPendingSeconds: 2e8 });
    if (result.searched) result.searched = { rows: 4_000_000, timedOut: true, reached: '2027-01-02T09:30:00Z' };
    await route.fulfill({ json: { result } });
  });
  await page.addInitScript(`labels = new Map(); fillText = CanvasRenderingContext2D.prototype.fillText;
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
      if (this.textAlign === 'right') labels.set(text, x - this.measureText(text).width);
      fillText.call(this, text, x, y);
    }`);
  await page.setViewportSize({ width: 900, height: 700 });
  await page.reload();
  await sees(page, 'The list has only the worst 1 outbox');
  await expect.poll(() => page.evaluate('[...labels.keys()]')).toEqual(expect.arrayContaining(['100M', '2,000 days']));
  expect(await page.evaluate('Math.min(...labels.values())')).toBeGreaterThanOrEqual(0);

  await link(page, 'public.outbox').click();
  await link(page, 'Events').click();
  await link(page, 'published').click();
  await sees(page, 'It looked at 4,000,000 rows, as far as 2027-01-02 10:30:00.');
  expect(await page.getByTitle(type).evaluate((text) => text.scrollHeight > text.clientHeight)).toBe(true);
});
