import { PassThrough } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { confirm } from '../../lib/cli/confirm.ts';
import { sparkline, timeToDrain } from '../../lib/cli/status-view.ts';
import { aimed, asArgument, commandLine } from '../../lib/operations/wording.ts';
import manifest from '../../package.json' with { type: 'json' };
import { createOperatorScene, fillHistory } from '../operations/scene.ts';
import { runCommand, startCommand } from '../support/command.ts';
import { fill, put } from '../support/outbox.ts';

test('from a poison row to its fix, with no escape from a row reaching the terminal', async () => {
  const { sql, url, command, poison, idOf, drain, names } = await createOperatorScene();
  const hostile = 'o-1\u001b[2J\u009b31m\r\n\u202e';
  await put(sql, hostile, 1);
  await put(sql, hostile, 2);
  await poison(`${hostile}1`);
  const id = await idOf(`${hostile}1`);

  const status = await runCommand(['status', '--check'], { DATABASE_URL: url });
  const list = await command('list', '--limit', '1');
  const show = await command('show', id);
  const json = await command('list', '--parked', '--json');
  expect(status).toMatchObject({ code: 2, stdout: expect.stringContaining(`Next: outbox-relay show ${id}`) });
  expect(list.stderr).toMatch(/^For the next page, use --after=\S+\n$/);
  expect(show.stdout).toContain(`outbox-relay retry ${id}`);
  expect(JSON.parse(json.stdout).events).toMatchObject([{ id, aggregateId: hostile }]);
  for (const { stdout } of [status, list, show, json]) {
    expect(stdout).toContain('o-1\\u001b[2J');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
  }

  expect(await command('discard', id)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Discarded 1 event.\nEvents will not go out yet. No relay seen for'),
  });
  expect(await command('retry', id)).toMatchObject({ code: 2, stdout: expect.stringContaining('it is discarded') });
  await drain();
  expect(names()).toEqual([`${hostile}2`]);
  expect(await command('replay', '--id', id, '--yes', '--json')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('{"replayed":1,'),
  });
});

test('what cannot be undone gives its count, and without a terminal needs --yes', async () => {
  const { sql, command, count } = await createOperatorScene();
  await fillHistory(sql, 7, '1 hour');
  await put(sql, 'A', 1);
  const replay = await command('replay', '--since', '2h');
  const discard = await command('discard', '--aggregate', 'A');
  expect(await command('replay')).toMatchObject({ code: 3, stderr: expect.stringContaining('the whole history') });
  expect(replay).toMatchObject({ code: 3, stderr: expect.stringMatching(/sends 7 events again.*--yes/s) });
  expect(discard).toMatchObject({ code: 3, stderr: expect.stringMatching(/discards 1 event .*--yes/s) });
  expect(await count('published_at is null and relay_discarded_at is null')).toBe(1);

  expect(await command('replay', '--aggregate', 'h1', '--yes', '--json')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('{"replayed":1,'),
  });
  expect(await command('cleanup', '--retention', '30m')).toMatchObject({
    code: 0,
    stdout: 'Deleted 6 published rows.\n',
  });
});

test('a replay that loses some of its rows to a cleanup says so', async () => {
  const { sql, command } = await createOperatorScene();
  await fillHistory(sql, 510, '8 days');
  await sql`create function clean() returns trigger language plpgsql as $$ begin
    delete from outbox where published_at is not null; return null; end $$`;
  await sql`create trigger clean after update on outbox execute function clean()`;
  expect(await command('replay', '--yes')).toMatchObject({
    code: 2,
    stdout: expect.stringContaining(
      'Queued 500 events to be sent again.\nLeft 10 events alone that had changed or gone',
    ),
  });
});

test('a mistake gets one line that names it, and changes nothing', async () => {
  const { sql, command, count } = await createOperatorScene();
  await fillHistory(sql, 1, '30 days');
  await put(sql, 'A', 1);
  const mistakes = [
    [['discard', '--yes'], 'No events were chosen'],
    [['replay', '--aggregate', '', '--yes'], '--aggregate is ""'],
    [['replay', '--id', '', '--yes'], 'is ""'],
    [['replay', '--since', '2027-01-02 09:30', '--yes'], 'use a time with its zone'],
    [['cleanup', '--retention', '7'], '--retention is "7"'],
    [['list', '--limit', '5000'], '--limit is'],
    [['run', '--to', 'a', '--to', 'b'], '--to takes one value, but is given as "a" and "b"'],
    [['discard', '--type', 'a', '--type', 't', '--yes'], '--type takes one value'],
    [['status', '--table', 'typo'], 'TABLE_MISSING'],
  ];
  for (const [words, message] of mistakes) {
    const { code, stderr } = await command(...words);
    expect({ code, lines: stderr.trimEnd().split('\n') }).toEqual({
      code: 1,
      lines: [expect.stringContaining(message)],
    });
  }
  // What is left of `replay --id $ID --yes` when the variable is empty.
  expect(await command('replay', '--id', '--yes')).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('Queued 0 events'),
  });
  expect(await count('relay_due_at is null and relay_discarded_at is null')).toBe(2);
});

test('the built command knows its version, and which subcommands cannot go through a stack', async () => {
  const [version, migrate] = await Promise.all([runCommand(['--version']), runCommand(['migrate', '--stack', 'x'])]);
  expect(version).toMatchObject({ code: 0, stdout: `${manifest.version}\n` });
  expect(migrate).toMatchObject({ code: 1, stderr: expect.stringContaining('works only on DATABASE_URL') });
});

test('status --watch follows the outbox, says when its figures are old, and ends cleanly', async () => {
  const { sql, url } = await createOperatorScene();
  const { child, output, done } = startCommand(['status', '--watch', '--json'], { DATABASE_URL: url });
  await expect.poll(() => output.stdout).toContain('"pending":0');
  await put(sql, 'A', 1);
  await sql.begin(async (tx) => {
    await tx`lock table outbox_relay.outboxes`;
    await expect.poll(() => output.stderr).toMatch(/figures are \d+ s old: the database has not answered/);
    await tx`alter table outbox rename to away`;
  });
  await expect.poll(() => output.stderr).toContain('no table');
  await sql`alter table away rename to outbox`;
  await expect.poll(() => output.stdout).toContain('"pending":1');
  child.kill('SIGINT');
  expect((await done).code).toBe(0);
});

test.each([
  ['y\n', true],
  ['YES\r\n', true],
  ['\n', false],
  ['yesterday\n', false],
  ['', false],
])('at a terminal, the answer %j confirms: %s', async (typed, confirms) => {
  const keyboard = Object.assign(new PassThrough(), { isTTY: true });
  vi.spyOn(process, 'stdin', 'get').mockReturnValue(keyboard);
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const outcome = confirm('This is final.', false).then(
    () => true,
    ({ code }) => code,
  );
  keyboard.end(typed);
  expect(await outcome).toBe(confirms || 'NOT_CONFIRMED');
});

test('a suggested command is safe to paste, whatever the id', () => {
  expect(commandLine(['show', "a'; echo $(x)"], { stack: 'Shop' })).toBe(
    `outbox-relay show 'a'\\''; echo $(x)' --stack Shop`,
  );
  expect(commandLine(['discard', ...asArgument('--parked')], { stack: 'Shop' })).toBe(
    'outbox-relay discard --stack Shop -- --parked',
  );
  const advice =
    'Run "outbox-relay migrate --table a $b", then "outbox-relay list --parked" and "outbox-relay show -- -1".';
  expect(aimed(advice, { table: 'a $b', stack: 'Shop' })).toBe(
    `Run "outbox-relay migrate --table 'a $b'", then "outbox-relay list --parked --table 'a $b' --stack Shop" and "outbox-relay show --table 'a $b' --stack Shop -- -1".`,
  );
});

test('the time to drain follows the backlog, not the send rate', () => {
  const over = (...counts) =>
    timeToDrain(
      counts.map((pending, second) => ({
        atMs: second * 1000,
        status: { pending, stale: pending, eventsPerSecond: 5000 },
      })),
    );
  expect([over(900), over(1100, 1050, 1000), over(900, 1000), over(5, 5), over(5, 0)]).toEqual([
    '…',
    '20 s',
    'growing',
    'not moving',
    'empty',
  ]);
  expect([sparkline([0, 1, 50, 100]), sparkline([0, 0])]).toEqual(['▁▂▄▇', '▁▁']);
});

test('a dry run prints what would be sent, in order, and changes nothing', async () => {
  const { sql, aws, command, drain } = await createOperatorScene();
  await fill(sql, 260, `'A'`);
  await sql`insert into outbox (aggregate_id, event_type, payload) values ('A', 'big', to_jsonb(repeat('x', 50000)))`;
  for (const n of [1, 2]) await put(sql, 'B', n);
  await sql`update outbox set relay_parked_at = now(), relay_error = 'Bad' where payload->>'name' = 'B1'`;
  const everything =
    () => sql`select array(select xmin::text from outbox union all select xmin::text from outbox_relay.outboxes
    union all select relay from outbox_relay.heartbeats order by 1)`;
  const before = await everything();

  const { code, stdout, stderr } = await command('run', '--dry-run', '--to', 'eventbridge:shop', '--source', 'shop');
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/is parked: Bad\n1 later event/) });
  expect([await everything(), aws.accepted]).toEqual([before, []]);
  await drain({ format: 'cloudevents', order: 'relaxed' });
  const sent = aws.accepted
    .map(({ body }) => body)
    .sort((a, b) => (JSON.parse(a).sequence < JSON.parse(b).sequence ? -1 : 1));
  const unnumbered = (body) => body.replace(/"sequence":"\d+"/, '');
  expect(stdout.trimEnd().split('\n').map(unnumbered)).toEqual(sent.map(unnumbered));
});

test('every operation takes --yes', async () => {
  const { command } = await createOperatorScene();
  for (const name of ['status', 'list', 'parked', 'doctor']) expect((await command(name, '--yes')).code).toBe(0);
  expect((await command('recover', '--yes')).stderr).toContain('[NOT_CAPTURED]');
});
