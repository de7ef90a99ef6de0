import { expect, test } from 'vitest';
import { createScene } from '../relay/scene.ts';
import { runCommand, startCommand } from '../support/command.ts';
import { createDatabase } from '../support/database.ts';
import { createOutbox, fill, put } from '../support/outbox.ts';
import { runInProcess } from './in-process.ts';

const TO_BUS = ['run', '--to', 'eventbridge:shop', '--source', 'shop'];

test('migrate, a plain insert and run are enough; events go to stdout and logs to stderr', async () => {
  const { sql, url } = await createDatabase();
  const env = { DATABASE_URL: url };
  expect(await runCommand(['migrate'], env)).toMatchObject({ code: 0 });
  await sql`insert into outbox (event_type, payload) values ('paid', '{"card": "secret"}')`;
  const { code, stdout, stderr } = await runCommand(['run', '--to', 'stdout', '--source', 'shop', '--drain'], env);
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ type: 'paid', data: { card: 'secret' } });
  expect(stderr).not.toContain('secret');
  expect(JSON.parse(stderr.trim().split('\n').at(-1))).toMatchObject({ level: 'INFO', published: 1 });
});

test('a wrong flag, URL, table or bus gets one line with the fix, and changes no row', async () => {
  const { sql, url, count } = await createScene();
  await put(sql, 'A', 1);
  const mistakes = [
    [['run', '--to', 'stdout'], url, /--source is missing: name the service/],
    [[...TO_BUS, '--lease', '30'], url, /--lease is "30": use a duration/],
    [[...TO_BUS, '--max-rate', 'fast'], url, /--max-rate is .*above zero/],
    ...['0/2', '3/2', '1/33', '2'].map((share) => [[...TO_BUS, '--share', share], url, /--share is .*I from 1 to N/]),
    [[...TO_BUS, '--drian'], url, /unknown option '--drian'.*--drain/],
    [[...TO_BUS, '--table', 'Outbox'], url, /no table "Outbox".*case kept/],
    [['run', '--to', 'eventbridge:shpo', '--source', 'shop'], url, /shpo does not exist\. Check its name/],
    [TO_BUS, '', /DATABASE_URL is not set/],
    [TO_BUS, 'mysql://user:hunter2@127.0.0.1/shop', /postgres:\/\/USER/],
    [TO_BUS, `${url}_missing`, /does not exist.*DATABASE_URL/],
  ];
  for (const [args, DATABASE_URL, line] of mistakes) {
    // A mistake in the syntax ends the process.
    const run = args.includes('--drian') ? runCommand : runInProcess;
    const { code, stderr } = await run([...args, '--drain'], { DATABASE_URL });
    expect(stderr.trim().split('\n')).toEqual([expect.stringMatching(line)]);
    expect(stderr).not.toContain('hunter2');
    expect(code).not.toBe(0);
  }
  expect(await count('relay_sequence is null')).toBe(1);
  expect([...(await sql`select source from outbox_relay.outboxes`)]).toEqual([{ source: null }]);
});

test('SIGTERM leaves nothing leased, and nothing sent but unmarked', async () => {
  const { sql, url, names, count } = await createScene({ latencyMs: 20 });
  await fill(sql, 2000, `'k' || g % 5`);
  const { child, done } = startCommand(TO_BUS, { DATABASE_URL: url });
  await expect.poll(() => names().length).toBeGreaterThan(10);
  child.kill('SIGTERM');
  expect(await done).toMatchObject({ code: 0 });
  expect(await count('relay_claimed_by is not null')).toBe(0);
  expect(await count('published_at is not null')).toBe(names().length);
});

test("a killed relay's rows go out again, as the same events, when its lease ends", async () => {
  const { sql, url, aws, onSend, expectInOrder } = await createScene();
  await fill(sql, 30, `'k' || g % 10`);
  onSend(() => ({ holdReply: new Promise(() => {}) }));
  const { child, done } = startCommand([...TO_BUS, '--lease', '2s'], { DATABASE_URL: url });
  await expect.poll(() => aws.accepted.length).toBeGreaterThan(0);
  child.kill('SIGKILL');
  await done;
  aws.intercept();
  expect(await runCommand([...TO_BUS, '--drain'], { DATABASE_URL: url })).toMatchObject({ code: 0 });
  expect(aws.accepted.length).toBeGreaterThan(30);
  expect(new Set(aws.accepted.map(({ body }) => body)).size).toBe(30);
  expectInOrder();
});

test('a relay to stdout ends when its reader has gone, and leaves the unwritten events pending', async () => {
  const { sql, url, count } = await createOutbox();
  await put(sql, 'A', 1);
  const { child, done } = startCommand(['run', '--to', 'stdout', '--source', 'shop'], { DATABASE_URL: url });
  child.stdout.destroy();
  expect(await done).toMatchObject({ code: 1, stderr: expect.stringMatching(/output is closed.*DESTINATION_MISSING/) });
  expect(await count('published_at is null and relay_claimed_by is null')).toBe(1);
});

test('--drain gives up with the cause when the bus keeps refusing', async () => {
  const { sql, url, onSend, count } = await createScene();
  await put(sql, 'A', 1);
  onSend(() => ({ error: 'deny' }));
  const NODE_OPTIONS = `--import ${new URL('../support/fast-clock.mjs', import.meta.url)}`;
  const { code, stderr } = await runCommand([...TO_BUS, '--drain', '--lease', '1h'], {
    DATABASE_URL: url,
    NODE_OPTIONS,
  });
  expect(code).toBe(1);
  expect(stderr.trim().split('\n').at(-1)).toMatch(/AccessDenied.*DRAIN_STUCK/);
  expect(await count('published_at is null and relay_parked_at is null and relay_claimed_by is null')).toBe(1);
});

test('--share and the option of runRelay each relay their own aggregates, and together all', async () => {
  const { sql, url, aws, drain, count, expectInOrder } = await createScene();
  await fill(sql, 200, `'k' || g % 40`);
  await expect(drain({ share: '3/2' })).rejects.toThrow(/share is .*I from 1 to N/);
  expect(await runCommand([...TO_BUS, '--drain', '--share', '1/2'], { DATABASE_URL: url })).toMatchObject({ code: 0 });
  const aggregates = new Set(aws.accepted.map(({ body }) => JSON.parse(body).subject)).size;
  expect(aggregates).toSatisfy((size) => size > 5 && size < 35);
  expect(aws.accepted).toHaveLength(5 * aggregates);
  expect(await drain({ share: '2/2' })).toMatchObject({ published: 200 - 5 * aggregates });
  expect(await count('published_at is null')).toBe(0);
  expectInOrder();
});
