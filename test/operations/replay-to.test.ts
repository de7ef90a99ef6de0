import { expect, test, vi } from 'vitest';
import { runInProcess } from '../cli/in-process.ts';
import { standIn } from '../destinations/fixtures.ts';
import { nameOf } from '../relay/scene.ts';
import { startCommand } from '../support/command.ts';
import { createDatabase } from '../support/database.ts';
import { fill, put } from '../support/outbox.ts';
import { runRelease } from '../support/releases.ts';
import { createOperatorScene, fillHistory } from './scene.ts';

const bodiesOf = (entries) => entries.map(({ body }) => body);
/** Stable, so each aggregate's events stay in the order of their arrival. */
const byAggregate = (bodies) => bodies.toSorted((a, b) => JSON.parse(a).subject.localeCompare(JSON.parse(b).subject));

test('replay --to sends the archive and the table to one destination, as first sent, and changes no row', async () => {
  const { sql, aws, drain, command } = await createOperatorScene();
  const to = `sqs:${aws.createQueue('search.fifo')}`;
  const fromArchive = ['--from-archive', '--archive-bucket', aws.createBucket('archive')];
  await fill(sql, 60, "'k' || g % 4");
  await sql`update outbox set headers = '{"n": 1}', payload = payload || '{"big": 12345678901234567890.10}'`;
  await drain();
  const first = bodiesOf(aws.accepted.splice(0));
  // Publish times in the reverse of the order, as replays leave them, over many days. Some rows are archived twice.
  await sql`update outbox set published_at = now() - split_part(payload ->> 'name', '/', 2)::int * interval '6 h'`;
  await sql`create table copy as select * from outbox where aggregate_id = 'k1' and published_at < now() - interval '7 days'`;
  await command('cleanup', '--archive-bucket', 'archive');
  await sql`insert into outbox select * from copy`;
  await put(sql, 'pending', 1);
  const snapshot = () => sql`select xmin::text, ctid::text from outbox order by id`;
  const before = await snapshot();

  expect(await command('replay', '--to', to, ...fromArchive)).toMatchObject({ code: 3 });
  let calls = 0;
  const faults = { 0: { error: 'throttle' }, 3: { error: 'outage' }, 4: { error: 'outage' } };
  aws.intercept(({ action }) => (action === 'SendMessageBatch' ? faults[calls++ % 9] : undefined));
  const whole = await command('replay', '--to', to, ...fromArchive, '--yes', '--reason', 'new index');
  expect(whole).toMatchObject({ code: 0, stdout: expect.stringContaining('Sent 60 events') });
  expect(new Set(aws.accepted.map(({ target }) => target)).size).toBe(1);
  expect(byAggregate(bodiesOf(aws.accepted.splice(0)))).toEqual(byAggregate(first));
  expect(await snapshot()).toEqual(before);
  expect(JSON.parse((await command('history', '--json')).stdout).entries).toMatchObject([
    { operation: 'replay', reason: 'new index', count: 60, selection: { to, fromArchive: true } },
  ]);

  // The queue does not take a second replay for a duplicate.
  const period = ['--since', '205h', '--until', '145h', '--aggregate', 'k2', '--yes'];
  await command('replay', '--to', to, ...fromArchive, ...period);
  expect(aws.accepted.splice(0).map(nameOf)).toEqual(['k2/26', 'k2/30', 'k2/34']);
  expect((await command('replay', '--to', to, ...period)).stderr).toContain('add --from-archive');
  expect(aws.accepted.splice(0).map(nameOf)).toEqual(['k2/26']);

  aws.objects.set('s3://archive/public.outbox/day=2000-01-01/cut.jsonl.gz', {
    body: Buffer.from('x'),
    contentType: 'x',
  });
  const mistakes = [
    [fromArchive, /--to is missing/],
    [['--to', to, '--from-archive'], /Add --archive-bucket/],
    [['--to', to, ...fromArchive], /cut.jsonl.gz is damaged/],
    [['--to', to, '--archive-bucket', aws.createBucket('other')], /there is no archive/],
    [['--to', to, '--archive-bucket', 'none'], /NoSuchBucket/],
    [['--to', 'eventbridge:none'], /DESTINATION_MISSING/],
  ];
  for (const [words, error] of mistakes) {
    expect(await command('replay', '--yes', ...words)).toMatchObject({ code: 1, stderr: expect.stringMatching(error) });
  }
  expect([aws.accepted, await snapshot()]).toEqual([[], before]);
});

test('a refused event stops its aggregate, and --after goes on with no gap', async () => {
  const { sql, aws, drain, command, onSend, names } = await createOperatorScene({ buses: ['shop', 'new'] });
  await sql`insert into outbox (aggregate_id, event_type, payload, created_at, published_at, relay_order)
    select 'A', 'old', jsonb_build_object('name', 'A' || -n), now() - n * interval '1 h', now(), null from generate_series(1, 2) n`;
  for (const n of [1, 2, 3]) for (const aggregate of 'AB') await put(sql, aggregate, n);
  await drain();
  aws.accepted.length = 0;
  onSend(() => ({
    failEntry: (entry) => (nameOf(entry) === 'A2' ? { code: 'MalformedDetail', message: 'No.' } : undefined),
  }));
  const words = ['replay', '--to', 'eventbridge:new', '--yes'];
  const { code, stderr } = await command(...words);
  const ofA = () => names().filter((name) => name[0] === 'A');
  expect([code, ofA()]).toEqual([1, ['A-2', 'A-1', 'A1']]);

  aws.intercept();
  await command(...words, '--after', /again with --after (\d+)/.exec(stderr)[1]);
  expect(ofA()).toEqual(['A-2', 'A-1', 'A1', 'A2', 'A3']);
  const sequences = aws.accepted
    .map(({ body }) => JSON.parse(body))
    .flatMap(({ subject, sequence }) => (subject === 'A' ? sequence : []));
  expect([...new Set(sequences)].sort()).toEqual(sequences);
});

test('an outage ends the replay, with its cause', async () => {
  const { sql, command, onSend } = await createOperatorScene();
  await fillHistory(sql, 30, '1 day');
  onSend(() => ({ error: 'outage' }));
  const every = globalThis.setInterval;
  const clock = vi.spyOn(globalThis, 'setInterval').mockImplementation((work) => every(work, 100));
  const ended = await command('replay', '--to', 'eventbridge:shop', '--source', 'shop', '-y').finally(() =>
    clock.mockRestore(),
  );
  expect(ended).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/at least 0 events.*unavailable.*NOT_ACCEPTED/s),
  });
});

test('each kind of replay says, before it acts, how many events an inbox may have forgotten', async () => {
  const { sql, command } = await createOperatorScene();
  await fillHistory(sql, 5, '1 day');
  await sql`update outbox set created_at = now() - interval '61 days' where aggregate_id in ('h1', 'h2')`;
  for (const words of [['replay'], ['replay', '--to', 'eventbridge:shop', '--source', 'shop']]) {
    expect(await command(...words)).toMatchObject({ code: 3, stderr: expect.stringContaining('apply 2 events twice') });
    expect((await command(...words, '--aggregate', 'h3')).stderr).not.toContain('twice');
  }
});

test.each(['0.1.0', '0.2.0'])('what %s archived and offloaded can be replayed and erased', async (version) => {
  const { sql, url } = await createDatabase();
  const aws = await standIn({ buses: ['shop', 'new'] });
  const env = { ...aws.env, DATABASE_URL: url };
  const payloads = ['--payload-bucket', aws.createBucket('payloads')];
  const archive = ['--archive-bucket', aws.createBucket('archive')];
  await runRelease(version, ['migrate'], env);
  for (const n of [1, 2, 3]) for (const aggregate of 'AB') await put(sql, aggregate, n);
  await sql`update outbox set headers = '{"é": "x"}', payload = payload || jsonb_build_object('text', repeat('é', 600000))
    where payload ->> 'name' in ('A1', 'A3', 'B1')`;
  await runRelease(version, ['run', '--drain', '--to', 'eventbridge:shop', '--source', 'shop', ...payloads], env);
  await sql`update outbox set published_at = published_at - interval '9 days' where payload ->> 'name' ~ '[12]'`;
  await runRelease(version, ['cleanup', ...archive], env);
  const first = bodiesOf(aws.accepted.splice(0));

  const command = (...words) => runInProcess(words, env);
  await command('migrate');
  await command('migrate', '--inbox');
  // Those releases left no trace of a cleanup.
  expect((await command('verify', '--consumer', 'ledger', '--since', '30d')).stdout).toContain('cuts into the period');
  expect(
    await command('replay', '--to', 'eventbridge:new', '--from-archive', ...archive, ...payloads, '-y'),
  ).toMatchObject({ code: 0 });
  const sameKey = (body) => body.replace(/(payloads\/)\w{64}(\w{64})/, '$1$2');
  expect(byAggregate(bodiesOf(aws.accepted.splice(0)).map(sameKey))).toEqual(byAggregate(first));

  const erased = await command('erase', '--aggregate', 'A', ...archive, ...payloads, '-y');
  expect(erased.stderr).toContain(
    '1 row, 0 old payloads in the journal, 4 objects in the payload bucket, 2 events in the archive',
  );
  const left = [...aws.objects].filter(([key]) => key.startsWith('s3://payloads/'));
  expect(left.map(([, { body }]) => JSON.parse(body).name)).toEqual(['B1', 'B1']);
  await command('replay', '--to', 'eventbridge:new', '--from-archive', ...archive, ...payloads, '-y');
  expect(aws.accepted.map(({ body }) => JSON.parse(body).subject)).toEqual(['B', 'B', 'B']);
});

test("an adopted table's undated history keeps its order through the archive, and a stop leaves no gap", async () => {
  const { sql, aws, url, command } = await createOperatorScene();
  await sql.unsafe(`create extension citext;
    create table events (id serial primary key, aggregate_id citext, event_type text, payload bytea,
      created_at timestamp default '2020-01-01', processed boolean default false);
    insert into events (aggregate_id, event_type, payload) select 'Ann', g, '\\xff00' from generate_series(1, 12) g;
    create table notes as select 3 as event;
    alter table notes add foreign key (event) references events;
    update events set processed = true where id >= 6;
    update events set processed = true where id < 6`);
  const table = ['--table', 'events'];
  await command('migrate', ...table);
  await command('cleanup', ...table, '--retention', '1d', '--archive-bucket', aws.createBucket('archive'));
  const words = [
    'replay',
    ...table,
    '--source',
    'shop',
    '--to',
    'eventbridge:shop',
    '--archive-bucket',
    'archive',
    '-y',
  ];
  expect(await command(...words, '--aggregate', 'ANN')).toMatchObject({ code: 0 });
  const events = aws.accepted.splice(0).map(({ body }) => JSON.parse(body));
  expect(events).toMatchObject(
    Array.from({ length: 12 }, (_, n) => ({ id: `${n + 1}`, subject: 'ann', data_base64: '/wA=' })),
  );

  const slow = startCommand([...words, '--max-rate', '2'], { ...aws.env, DATABASE_URL: url });
  await expect.poll(() => aws.accepted.length).toBeGreaterThan(0);
  slow.child.kill('SIGINT');
  const { stderr } = await slow.done;
  aws.accepted.length = 0;
  await command(...words, '--after', /--after (\d+).*INTERRUPTED/.exec(stderr)[1]);
  // They were all created at once, so they begin again together.
  expect(aws.accepted.map(({ body }) => JSON.parse(body))).toEqual(events);
  const erased = await command('erase', ...table, '--aggregate', 'aNN', '--archive-bucket', 'archive', '-y', '--json');
  expect(JSON.parse(erased.stdout).erased).toBe(11);
});
