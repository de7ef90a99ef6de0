import { cloudFormation } from '../../test/support/aws/cloudformation.ts';
import { lambda } from '../../test/support/aws/lambda.ts';
import { startStandIn } from '../../test/support/aws/stand-in.ts';
import { environmentFor } from '../../test/support/lambda/environment.ts';
import { bundleOf, startFunction } from '../../test/support/lambda/function.ts';
import { SOURCE } from '../contenders/contender.ts';
import { command, outboxRelay, runCommand } from '../contenders/product.ts';
import type { Bench, Database } from '../harness/bench.ts';
import { figure, printTable } from '../harness/report.ts';
import { payloadOf } from '../harness/rows.ts';
import { elapsedMs } from '../harness/timing.ts';

export const title = 'every operation on a whole table, small and ten times as large, directly and through a stack';

const ID = '00000000-0000-0000-0000-000000000001';
const ARCHIVE = 'archive';

/** In turn: the words, the state that all rows are put in before, and the one that they must all be in after. */
const STEPS = [
  { words: ['replay', '--type', 'paid', '--yes'], after: 'published_at is null' },
  { words: ['status'] },
  { words: ['list'] },
  { words: ['show', ID] },
  { words: ['pause'] },
  { words: ['resume', '--yes'] },
  { words: ['retry', '--all'], before: 'relay_parked_at = now()', after: 'relay_parked_at is null' },
  { words: ['discard', '--type', 'paid', '--yes'], after: 'relay_discarded_at is not null' },
  {
    words: ['cleanup', '--retention', '1d'],
    before: 'relay_discarded_at = null, published_at = created_at',
    after: 'false',
  },
];

interface Route extends AsyncDisposable {
  run(words: string[]): Promise<unknown>;
}

/** With `--stack` the work is done by the built admin function. Either way cleanup archives to the stand-in's S3. */
async function routeTo({ url }: Database, stack: boolean): Promise<Route> {
  const aws = await startStandIn();
  aws.createBucket(ARCHIVE);
  const settings = { source: SOURCE, to: 'eventbridge:default', access: 'change', archiveBucket: ARCHIVE };
  const admin = await startFunction({
    folder: bundleOf('admin'),
    env: environmentFor(aws, url, settings),
    exact: true,
  });
  const arn = aws.serve(lambda()).setFunction('admin', admin.invoke);
  const output = JSON.stringify({ outbox: 'shop', look: arn, change: arn });
  aws.serve(cloudFormation()).setStack('Shop', { OutboxAdmin: output });
  const flags = ([name]: string[]): string[] =>
    stack ? ['--stack', 'Shop'] : name === 'cleanup' ? ['--archive-bucket', ARCHIVE] : [];
  return {
    run: (words) => runCommand([...words, ...flags(words)], { ...aws.env, DATABASE_URL: url }),
    [Symbol.asyncDispose]: () => admin.stop().then(aws.close),
  };
}

async function timeSteps(bench: Bench, rows: number, stack: boolean): Promise<number[]> {
  await using database = await bench.database();
  const { sql } = database;
  await command.install(database);
  await outboxRelay(database, 'migrate', '--no-commit-order');
  await sql`
    insert into outbox (id, aggregate_id, event_type, payload, created_at, published_at)
    select lpad(to_hex(n), 32, '0')::uuid, hashint4(n) % ${rows}::int / 20, 'paid', ${payloadOf()}::text::jsonb, at, at
    from generate_series(1, ${rows}::int) as n, lateral (select now() - interval '3 days' + n * interval '1 ms') as t (at)`;
  await using route = await routeTo(database, stack);

  const times = [];
  for (const { words, before, after = 'true' } of STEPS) {
    if (before) await sql.unsafe(`update outbox set ${before}`);
    await sql`vacuum analyze outbox`;
    times.push(await elapsedMs(() => route.run(words)));
    const missed = await sql.unsafe(`select from outbox where not (${after}) limit 1`);
    if (missed.length > 0) throw new Error(`${words.join(' ')} left rows as they were.`);
  }
  return times;
}

export async function run(bench: Bench): Promise<void> {
  console.log('Milliseconds from start to exit. Those that change rows change every one.\n');
  const table = STEPS.map(({ words }) => ({ Command: words[0] }));
  for (const stack of [false, true]) {
    for (const rows of [bench.scaled(30_000), bench.scaled(300_000)]) {
      const heading = `${figure(rows)} rows${stack ? ', --stack' : ''}`;
      for (const [index, ms] of (await timeSteps(bench, rows, stack)).entries()) table[index][heading] = ms;
    }
  }
  printTable(table);
}
