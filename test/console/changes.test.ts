import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../lib/index.ts';
import { runInProcess } from '../cli/in-process.ts';
import { operatorOf } from '../operations/scene.ts';
import { startCommand } from '../support/command.ts';
import { createOutbox, fill } from '../support/outbox.ts';
import { button, confirm, holdRequests, link, sees, startUi, useChromium, viewAt } from './browser.ts';

const openPage = useChromium();

/** A relay that sends to an endpoint. Returns the bodies that it has accepted. */
async function startRelay(url: string, table = 'outbox'): Promise<string[]> {
  const accepted = [];
  const server = createServer(async (request, response) => {
    accepted.push(await text(request));
    response.end();
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const to = `http://127.0.0.1:${server.address().port}`;
  startCommand(['run', '--table', table, '--source', 'shop', '--to', to], { DATABASE_URL: url });
  return accepted;
}

test('a repair changes only the bytes that were edited, at any size, and the event then shows it', async () => {
  const { url, sql, pool } = await createOutbox();
  await sql`create table notes (id serial primary key, aggregate_id text, event_type text, payload json)`;
  await migrate(pool, { table: 'notes' });
  const small = '{"a":\t1.10,\r\n"b":"bad!",\n"c":"é"}\r\n';
  const large = `{"b":"bad!","blob":"${'x'.repeat(1_200_000)}"}`;
  for (const [aggregate, payload] of ['{}', small, large].entries())
    await sql`insert into notes (aggregate_id, event_type, payload) values (${aggregate}, 'note', ${payload}::text::json)`;
  await sql`update notes set relay_parked_at = now(), relay_error = 'Refused' where id > 1`;
  const accepted = await startRelay(url, 'notes');
  const stored = async (id: number) => (await sql`select payload::text from notes where id = ${id}`)[0].payload;
  const address = await startUi({ DATABASE_URL: url });
  // Setting a row aside changes it, which would rightly refuse a repair that was previewed before.
  await expect.poll(() => sql`select from notes where relay_queue_position is not null`).toHaveLength(2);
  const page = await openPage(viewAt(address, '/event?table=public.notes&id=2'));
  const editor = page.getByLabel('New payload');
  async function downloaded(name: string | RegExp): Promise<string> {
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, name).click()]);
    return readFile(await download.path(), 'utf8');
  }

  await button(page, 'Repair').click();
  await editor.evaluate((area) => area.setSelectionRange(area.value.indexOf('bad'), area.value.indexOf('!') + 2));
  await editor.pressSequentially('good');
  await sees(page, 'Not valid JSON at line 2, column 5', 'dialog');
  await page.keyboard.press('Escape');
  await button(page, 'Repair').click();
  await editor.evaluate((area) => area.setSelectionRange(area.value.indexOf('d,') + 1, area.value.indexOf('d,') + 1));
  await editor.pressSequentially('"');
  await page.getByLabel('Reason').fill('Ticket 7');
  await confirm(page, 'Event id2', 'Repaired 1 event');
  expect(await stored(2)).toBe(small.replace('bad!', 'good'));
  await sees(page, 'by postgres');
  await sees(page, 'Reason: Ticket 7');
  expect(await downloaded(/^Download: Payload before/)).toBe(small);

  await page.goto(viewAt(address, '/event?table=public.notes&id=3'));
  await button(page, 'Repair').click();
  await sees(page, 'too large to edit here', 'dialog');
  await button(page, 'Repair and retry').click();
  await sees(page, 'The payload is as it was', 'dialog');
  const corrected = (await downloaded('Download')).replace('bad!', 'good');
  const upload = (buffer: Buffer) =>
    page.getByLabel('Upload a file').setInputFiles({ name: 'fixed.json', mimeType: 'application/json', buffer });
  await upload(Buffer.alloc(4 * 2 ** 20 + 1));
  await sees(page, 'over the limit of 4 MiB', 'dialog');
  await upload(Buffer.from(corrected));
  await confirm(page, 'Read from fixed.json', 'Repaired 1 event');
  expect((await stored(3)) === large.replace('bad!', 'good')).toBe(true);
  await expect.poll(() => accepted.length).toBe(3);
});

test('a replay goes on after a stop and after a lost reply, with no repeats and a true count', async () => {
  const { url, sql, pool, count } = await createOutbox();
  await fill(sql, 600, 'g % 100');
  const accepted = await startRelay(url);
  const address = await startUi({ DATABASE_URL: url });
  await expect.poll(() => count('published_at is null')).toBe(0);
  const page = await openPage(viewAt(address, '/events?table=public.outbox&state=published'));
  const holder = await pool.reserve();
  await holder.unsafe(`begin; select from outbox where payload ->> 'name' = '50/450' for update`);

  await button(page, 'Replay all matching').click();
  await page.getByLabel('Reason').fill('The ledger lost them');
  const release = await holdRequests(page);
  await button(page, 'Replay').focus();
  await page.keyboard.type('\n\n');
  await button(page, 'Stop').click();
  await release();
  await sees(page, 'It is not finished: 449 of 600', 'dialog');
  await holder`commit`;
  holder.release();
  await page.keyboard.press('Escape');

  await link(page, 'History').click();
  await sees(page, 'Reason: The ledger lost thempostgres449 of 600');
  await button(page, /^Continue: the replay/).click();
  await page.getByLabel('Reason').fill('The rest');
  await page.route('**/api/ask', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await confirm(page, 'Continue the replay?', 'The change may have been made', { close: false });
  await confirm(page, 'Trying again repeats nothing', 'Queued 600 events');
  await expect.poll(() => count('published_at is null')).toBe(0);
  expect(accepted).toHaveLength(1200);
  await sees(page, 'Reason: The ledger lost them; The restpostgres600');

  await link(page, 'Events').click();
  await link(page, 'published').click();
  await page.locator('tbody .mono').first().click();
  await sees(page, 'First published');
});

test('a change leaves alone what is no longer as it was shown, and says when nothing will go out', async () => {
  const { url, sql, pool, count } = await createOutbox();
  await fill(sql, 3, `'a' || g`);
  await sql`update outbox set relay_parked_at = now(), relay_error = 'Refused'`;
  const command = (...args: string[]) => runInProcess([...args, '--yes'], { DATABASE_URL: url });
  const page = await openPage(viewAt(await startUi({ DATABASE_URL: url }), '/outbox?table=public.outbox'));

  await button(page, 'Pause').click();
  await page.getByLabel('Reason').fill('An incident');
  await confirm(page, 'Outboxpublic.outbox', 'Paused.');
  await link(page, 'Events').click();
  await page.getByLabel('Select all').check();
  await sql`update outbox set relay_parked_at = case when aggregate_id = 'a2' then now() end where aggregate_id <> 'a3'`;
  await button(page, 'Discard 3').click();
  await confirm(page, '2 events changed after this page was read', 'Discarded 1 event.');
  expect(await sql`select aggregate_id from outbox where relay_discarded_at is not null`).toEqual([
    { aggregate_id: 'a3' },
  ]);
  await expect.poll(() => page.evaluate('document.activeElement.closest("main") !== null')).toBe(true);

  // It is ticked while pending, and then parked and repaired.
  await sees(page, '2 events');
  await page
    .getByRole('row', { name: /retrying/ })
    .getByRole('checkbox')
    .check();
  const [{ id }] = await sql`update outbox set relay_parked_at = now() where aggregate_id = 'a1' returning id`;
  await operatorOf(pool).ask('repair', { id, payload: '{}' });
  await button(page, /^Discard \d/).click();
  await sees(page, '1 event changed after this page was read', 'dialog');
  await page.keyboard.press('Escape');

  await link(page, 'Parked').click();
  await button(page, /^Retry: /).click();
  await confirm(page, 'CauseRefused', 'will not go out yet');
  expect(await count('relay_parked_at is not null')).toBe(0);

  await link(page, 'Outboxes').click();
  await page.getByLabel('Select all').check();
  await button(page, 'Resume 1').click();
  await sees(page, 'An incident', 'dialog');
  await command('resume');
  await command('pause', '--reason', 'A newer one');
  await confirm(page, 'Resume 1 outbox?', 'A newer one');
  await button(page, 'Resume 1').click();
  await confirm(page, 'A newer one', 'Resumed.');
  expect(await sql`select paused_at from outbox_relay.outboxes`).toEqual([{ paused_at: null }]);
});

test('pages and searches events, and counts and asks before each change', async () => {
  const { url, sql, count } = await createOutbox();
  await fill(sql, 70, `'a' || g`);
  await sql`update outbox set relay_parked_at = now(), relay_error = 'Refused' where length(aggregate_id) = 3`;
  await sql`update outbox set published_at = now() where aggregate_id in ('a1', 'a2')`;
  const page = await openPage(await startUi({ DATABASE_URL: url }, '--table', 'outbox'));
  await link(page, 'public.outbox').click();

  await link(page, 'Events').click();
  await link(page, 'parked').click();
  await sees(page, '50 events on this page');
  await link(page, 'Next page').click();
  await sees(page, '11 events on this page');
  await page.getByLabel('Select all').check();
  await button(page, 'Discard 11').click();
  await sees(page, 'Discard 11 events?', 'dialog');
  await button(page, 'Cancel').click();
  expect(await count('relay_discarded_at is not null')).toBe(0);
  await button(page, 'Discard 11').click();
  await sees(page, 'Discard 11 events?', 'dialog');
  await sql`update outbox set relay_parked_at = null where aggregate_id = 'a70'`;
  await confirm(page, 'Discard 11 events?', 'Discarded 10 events.');
  expect(await count('relay_discarded_at is not null')).toBe(10);
  await link(page, 'History').click();
  await sees(page, '10 of 11');
  expect(await button(page, /^Continue/).count()).toBe(0);

  await link(page, 'Parked').click();
  await button(page, /^Retry: /).click();
  await confirm(page, 'Retry 50 events?', 'Retried 50 events.');
  await sees(page, 'Nothing is parked');

  await link(page, 'Events').click();
  await link(page, 'published').click();
  await sees(page, '2 events');
  await page.getByLabel('Aggregate id').fill('a2');
  await page.keyboard.press('Enter');
  await sees(page, '1 event');
  await button(page, 'Replay all matching').click();
  await confirm(page, 'Replay 1 event?', 'Queued 1 event to be sent again.');
  expect(await sql`select aggregate_id from outbox where published_at is not null`).toEqual([{ aggregate_id: 'a1' }]);

  await link(page, 'Clear').click();
  await link(page, 'a1').click();
  await button(page, 'Erase').click();
  await confirm(page, 'Aggregate ida1This deletes 1 row', 'Erased 1 stored event');
  expect([await count(`aggregate_id = 'a1'`), await count()]).toEqual([0, 69]);
});
