import type { Contender } from '../contenders/contender.ts';
import { command } from '../contenders/product.ts';
import type { Bench } from '../harness/bench.ts';
import { latencyColumns, latencyOfEach } from '../harness/live.ts';
import { figure, printTable } from '../harness/report.ts';

export const title = 'from commit to bus at ten times the rate, and among rows that cannot go';

/** The command, on a table that already holds rows of which `column` is set. */
function among(rows: number, aggregates: number, column: string, label: string): Contender {
  return {
    ...command,
    name: `${figure(rows)} ${label}`,
    async install(database) {
      await command.install(database);
      await database.sql`
        insert into outbox (aggregate_id, event_type, payload, ${database.sql(column)})
        select n % ${aggregates}::int, 'waiting', '{}', now() + interval '1 day' from generate_series(1, ${rows}::int) n`;
      await database.sql`vacuum analyze outbox`;
    },
  };
}

export async function run(bench: Bench): Promise<void> {
  const [few, many, most] = [1000, 10_000, 200_000].map((rows) => bench.scaled(rows));
  const results = [
    ...(await latencyOfEach(bench, [{ ...command, name: 'nothing' }], 2000)),
    ...(await latencyOfEach(bench, [
      among(few, few, 'relay_parked_at', 'parked aggregates'),
      among(many, many, 'relay_parked_at', 'parked aggregates'),
      among(most, 1, 'relay_parked_at', 'rows of one parked aggregate'),
      among(most, most, 'relay_deliver_at', 'delayed rows'),
    ])),
  ];
  printTable(results.map(([{ name }, latency]) => ({ 'Also in the table': name, ...latencyColumns(latency) })));
}
