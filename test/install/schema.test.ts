import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { migrateInbox } from '../../lib/consumer/index.ts';
import { outboxSchema } from '../../lib/install/new-outbox.ts';
import { printMigration } from '../../lib/install/print.ts';
import { drain, reusingDatabase } from '../adoption/service.ts';
import { runInProcess } from '../cli/in-process.ts';
import { COMMAND } from '../support/command.ts';
import { put } from '../support/outbox.ts';

const TOOLS = join(import.meta.dirname, 'orms');
const DIFFS = {
  prisma: (url, folder) => ['prisma-diff.mjs', url, join(folder, 'outbox.ts'), join(folder, 'inbox.ts')],
  drizzle: (url, folder) => [
    'node_modules/drizzle-kit/bin.cjs',
    'push',
    '--verbose',
    '--dialect=postgresql',
    `--url=${url}`,
    `--schema=${folder}`,
  ],
};
const freshService = reusingDatabase();
const apply = ({ sql }, text) => sql.begin((tx) => tx.unsafe(text).simple());

async function schema(...flags) {
  const { code, stdout, stderr } = await runInProcess(['schema', ...flags], { DATABASE_URL: '' });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return stdout;
}

test('the checked-in schema is what migrate prints for the default table', async () => {
  const text = await printMigration((await freshService()).pool, { table: 'outbox' });
  // To regenerate it: npx vitest run test/install/schema.test.ts -t checked-in -u
  await expect(text).toMatchFileSnapshot('../../docs/schema.sql');
  expect(text.split('\n').filter((line) => line.length > 120)).toEqual([]);
});

test('what a DBA has to approve is short', async () => {
  const text = await schema();
  const lines = text.trimEnd().split('\n');
  expect(lines.length).toBeLessThanOrEqual(300);
  expect(lines.filter((line) => line.length > 120)).toEqual([]);
  const [trigger] = text.match(/^create or replace function \S+log_commit_.*?^end \$body\$;$/ms);
  expect(trigger.split('\n').length).toBeLessThanOrEqual(20);
});

test("the SQL runs in a tool's transaction, beside other outboxes, and leaves migrate nothing to do", async () => {
  const service = await freshService();
  await service.migrate({ table: 'first' });
  const text = await schema();
  expect(text).not.toMatch(/^(begin|commit);|concurrently/m);
  await apply(service, text + outboxSchema({ table: 'third', commitOrder: false }));
  await service.migrate({ table: 'fourth' });

  for (const table of ['first', 'outbox', 'third', 'fourth']) {
    expect(await service.migrate({ table })).toEqual({ outcome: 'unchanged' });
  }
  for (const n of [1, 2]) await put(service.sql, 'A', n);
  expect(await service.sent()).toEqual([{ name: 'A1' }, { name: 'A2' }]);
  expect(await drain(service.pool, 'third')).toEqual([]);
});

test('it runs again after a tool has reset the database by dropping the public schema', async () => {
  const service = await freshService();
  await apply(service, outboxSchema({ table: 'outbox' }));
  await service.run('drop schema public cascade; create schema public');
  await apply(service, outboxSchema({ table: 'outbox' }));
  expect(await service.migrate()).toEqual({ outcome: 'unchanged' });
});

test('a pattern and a name that is too long are refused', () => {
  expect(() => outboxSchema({ table: 'tenant_*.outbox' })).toThrow('is a pattern');
  expect(() => outboxSchema({ table: 'x'.repeat(64) })).toThrow('No table can be called');
});

test.each(Object.keys(DIFFS))(
  '%s finds no difference between the models and the SQL',
  { timeout: 180_000 },
  async (tool) => {
    const service = await freshService();
    await apply(service, (await schema()) + (await schema('--inbox')));
    expect(await migrateInbox(service.sql)).toEqual({ outcome: 'unchanged' });
    // Beside the packages that the models import.
    const folder = mkdtempSync(join(TOOLS, 'model-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, 'outbox.ts'), await schema('--model', tool));
    writeFileSync(join(folder, 'inbox.ts'), await schema('--inbox', '--model', tool));

    // One difference of our own shows that the tool looks.
    await service.run('create table stray (id int primary key)');
    const { stdout } = await promisify(execFile)(process.execPath, DIFFS[tool](service.url, folder), { cwd: TOOLS });
    const statements = stdout.match(/(ALTER|CREATE|DROP) .*/g);
    expect(statements, stdout).toContainEqual(expect.stringMatching(/^DROP TABLE .*"stray"/));
    // On PostgreSQL 18 drizzle-kit makes composite primary keys again, as docs/database.md says.
    const [{ version }] = await service.sql`select current_setting('server_version_num')::int as version`;
    const expected = tool === 'drizzle' && version >= 180_000 ? /"stray"|CONSTRAINT "inbox\w*_pkey"/ : /"stray"/;
    expect(statements.filter((statement) => !expected.test(statement))).toEqual([]);
  },
);

test("Drizzle's migrations work as the manual says, also those that it generates later", {
  timeout: 180_000,
}, async () => {
  const service = await freshService();
  const folder = mkdtempSync(join(TOOLS, 'model-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const config = { dialect: 'postgresql', schema: './src/db', out: './drizzle', dbCredentials: { url: service.url } };
  writeFileSync(join(folder, 'drizzle.config.json'), JSON.stringify(config));
  mkdirSync(join(folder, 'src/db'), { recursive: true });
  const [steps] = readFileSync('docs/database.md', 'utf8').match(
    /^npx outbox-relay schema --model drizzle.*?(?=^```)/ms,
  );
  const script = `${steps}
    echo "import * as pg from 'drizzle-orm/pg-core'; export const later = pg.pgTable('later', {});" > src/db/later.ts
    npx drizzle-kit generate && npx drizzle-kit migrate`
    .replaceAll('npx outbox-relay', `node '${COMMAND}'`)
    .replaceAll('npx drizzle-kit', 'node ../node_modules/drizzle-kit/bin.cjs');
  await promisify(execFile)('bash', ['-ec', script], { cwd: folder });

  expect(await service.value('select count(*)::int from later')).toBe(0);
  expect(await service.migrate()).toEqual({ outcome: 'unchanged' });
});

test('the statements that an insert holds up until its commit are those that the manual names', async () => {
  const service = await freshService();
  await service.migrate();
  const statements = [
    'alter table outbox add x int',
    'create index on outbox (id)',
    'drop table outbox',
    'truncate outbox',
    'cluster outbox using outbox_pkey',
  ];
  const manual = readFileSync('docs/producer.md', 'utf8');
  for (const statement of statements) {
    const after = (between) =>
      apply(
        service,
        `insert into outbox (event_type, payload) values ('a', '{}'); ${between}; ${statement}; select 1 / 0`,
      );
    await expect(after(''), statement).rejects.toThrow('pending trigger events');
    await expect(after('set constraints all immediate'), statement).rejects.toThrow('division by zero');
    expect(manual).toContain(`\`${statement.split(' ')[0].toUpperCase()}`);
  }
});
