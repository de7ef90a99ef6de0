import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startStandIn } from './support/aws/stand-in.ts';
import { createDatabase } from './support/database.ts';
import { deployment } from './support/lambda/deployment.ts';
import { put } from './support/outbox.ts';

const NOT_SOURCE = ['.git', 'node_modules', 'dist', 'cdk.out'];
const ENTRIES = ['producer', 'consumer', 'saga', 'testing'];
const PEERS = ['aws-cdk-lib', 'constructs'];
const folder = mkdtempSync(join(tmpdir(), 'outbox-package-'));
const [repository, packed, project, gitProject] = ['repository', 'packed', 'project', 'git-project'].map((name) =>
  join(folder, name),
);
afterAll(() => rmSync(folder, { recursive: true }));

// What npm tells a script about this checkout must not reach another project.
const ownEnvironment = Object.fromEntries(
  Object.entries(process.env).filter(([key]) => !/^npm_(?!config_(registry|cache))/.test(key)),
);

async function run(cwd, [program, ...args], env = {}) {
  return (await promisify(execFile)(program, args, { cwd, env: { ...ownEnvironment, ...env } })).stdout;
}

/** Like Jest, this cannot `require` an ES module. */
const COMMONJS = ['node', '--no-experimental-require-module', '-e'];

/** A CommonJS app, as `cdk init` makes them. */
const APP = `
const { App, Stack, aws_ec2: ec2, aws_events: events, aws_rds: rds, aws_secretsmanager: secrets } = require('aws-cdk-lib');
const { OutboxRelay } = require('outbox-relay/cdk');
const { hostname, port, pathname } = new URL(process.env.DATABASE_URL);
const app = new App({ outdir: 'cdk.out' });
const stack = new Stack(app, 'Shop');
new OutboxRelay(stack, 'Outbox', {
  vpc: new ec2.Vpc(stack, 'Vpc'),
  database: rds.DatabaseInstance.fromDatabaseInstanceAttributes(stack, 'Database', {
    instanceIdentifier: 'shop', instanceEndpointAddress: hostname, port: Number(port), securityGroups: [] }),
  databaseName: pathname.slice(1),
  secret: secrets.Secret.fromSecretCompleteArn(stack, 'Secret', process.env.SECRET),
  source: 'shop',
  destination: events.EventBus.fromEventBusArn(stack, 'Bus', process.env.BUS),
});
app.synth();`;

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

async function install(directory, from) {
  mkdirSync(directory);
  writeFileSync(join(directory, 'package.json'), '{}');
  await run(directory, ['npm', 'install', '--prefer-offline', '--no-audit', from]);
}

/** Packs this checkout's build. The git install is what proves that a clean clone builds. */
async function installTarball() {
  for (const name of [...manifest.files.filter((name) => !name.startsWith('!')), 'README.md'])
    cpSync(name, join(packed, name), { recursive: true });
  // With scripts, npm 10 would build in spite of --ignore-scripts.
  writeFileSync(join(packed, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  await install(project, join(packed, (await run(packed, ['npm', 'pack', '--silent'])).trim()));
}

/** npm would install the development tools in its clone. `npm ci` has done that here, so the clone gets links to them. */
async function installFromGit() {
  const left = [...NOT_SOURCE, 'package-lock.json'];
  cpSync('.', repository, { recursive: true, filter: (path) => !left.includes(basename(path)) });
  const modules = resolve('node_modules');
  // Hard links cannot cross file systems.
  const tools = `{ cp -RPfl '${modules}' . || cp -RPf '${modules}' .; }`;
  // npm runs this twice in its clone, and one build shows as much.
  const scripts = { ...manifest.scripts, prepare: `test -d dist || { ${tools} && ${manifest.scripts.prepare}; }` };
  writeFileSync(join(repository, 'package.json'), JSON.stringify({ ...manifest, scripts, devDependencies: {} }));
  await run(repository, ['git', 'init', '--quiet']);
  await run(repository, ['git', 'add', '.']);
  await run(repository, ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Copy']);
  await install(gitProject, `git+file://${repository}`);
}

beforeAll(installTarball);

test('the install takes 30 MB or less on disk', async () => {
  expect(Number.parseInt(await run(project, ['du', '-sk', 'node_modules']), 10) * 1024).toBeLessThanOrEqual(30e6);
});

test('the notices and the SBOMs name what the bundles contain', () => {
  const read = (path) => readFileSync(join(project, 'node_modules/outbox-relay/dist', path), 'utf8');
  const purls = (path) => JSON.parse(read(path)).components.map(({ purl }) => decodeURIComponent(purl).split('?')[0]);
  const versionOf = (name) => JSON.parse(readFileSync(`node_modules/${name}/package.json`, 'utf8')).version;
  const notices = read('THIRD-PARTY-NOTICES.txt');
  for (const name of ['@aws-sdk/client-sqs', 'undici', 'commander', 'preact', 'zod']) {
    expect(purls('sbom.cdx.json')).toContain(`pkg:npm/${name}@${versionOf(name)}`);
    expect(notices).toContain(`\n${name} ${versionOf(name)} (`);
    expect(notices).toContain(readFileSync(`node_modules/${name}/LICENSE`, 'utf8').trim());
  }
  expect(notices).not.toMatch(/vitest|aws-cdk|\(\)$/m);
  const relay = purls('lambdas/relay/sbom.cdx.json').join();
  expect([relay.includes('/undici@'), relay.includes('/preact@')]).toEqual([true, false]);
});

test('every link in the installed pages leads to a file of the package', () => {
  const root = join(project, 'node_modules/outbox-relay');
  const pages = readdirSync(root, { recursive: true }).filter((name) => name.endsWith('.md'));
  const links = pages.flatMap((page) =>
    [...readFileSync(join(root, page), 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, path]) => [page, path]),
  );
  expect(links.length).toBeGreaterThan(100);
  expect(links.filter(([page, path]) => !existsSync(join(root, dirname(page), path)))).toEqual([]);
});

test('the installed examples import no file that the package lacks', () => {
  const root = join(project, 'node_modules/outbox-relay/examples');
  const sources = readdirSync(root, { recursive: true }).filter((name) => name.endsWith('.ts'));
  const imports = sources.flatMap((source) =>
    [...readFileSync(join(root, source), 'utf8').matchAll(/'(\.\.?\/[^']+\.ts)'/g)].map(([, path]) => [source, path]),
  );
  expect(imports.length).toBeGreaterThan(5);
  expect(imports.filter(([source, path]) => !existsSync(join(root, dirname(source), path)))).toEqual([]);
});

test('a git URL installs the same files as the tarball', { timeout: 600_000 }, async () => {
  await installFromGit();
  const [fromGit, fromTarball] = [gitProject, project].map((directory) => join(directory, 'node_modules'));
  expect(readdirSync(fromGit)).toEqual(readdirSync(fromTarball));
  await run(folder, ['diff', '-rq', '-x', 'package.json', '-x', '.package-lock.json', fromGit, fromTarball]);
});

test('the types need no package that is not installed, and are not lost', async () => {
  const program = `
    import { migrate, runRelay } from 'outbox-relay';
    ${ENTRIES.map((entry) => `export * as ${entry} from 'outbox-relay/${entry}';`).join('\n')}
    runRelay({ database: 'postgres://', source: 'shop', to: 'stdout', format: 'raw' });
    // @ts-expect-error
    runRelay({ database: 'postgres://', source: 'shop', to: 'stdout', format: 'xml' });
    // @ts-expect-error
    migrate({ database: 'postgres://', mapping: { id: 1 } });`;
  const files = ['program.mts', 'program.cts'];
  for (const file of files) writeFileSync(join(project, file), program);
  const options = ['--noEmit', '--strict', '--module', 'nodenext', '--types', 'node'];
  const tsc = [resolve('node_modules/.bin/tsc'), ...options, '--typeRoots', resolve('node_modules/@types'), ...files];
  expect(await run(project, tsc).catch(({ stdout }) => stdout)).toBe('');
});

test('the command relays, the construct synthesizes and its bundle runs', async () => {
  const aws = await startStandIn();
  onTestFinished(() => aws.close());
  const { url, sql } = await createDatabase();
  const BUS = aws.createBus('orders');
  const env = {
    ...aws.env,
    DATABASE_URL: url,
    BUS,
    SECRET: aws.setSecret('shop', { username: 'postgres', password: '' }),
  };
  const command = join(project, 'node_modules/.bin/outbox-relay');
  await run(project, [command, 'migrate'], env);
  await put(sql, 'A', 1);
  await run(project, [command, 'run', '--source', 'shop', '--to', `eventbridge:${BUS}`, '--drain'], env);
  expect(aws.accepted).toHaveLength(1);

  const modules = ['outbox-relay', ...ENTRIES.map((entry) => `outbox-relay/${entry}`)];
  // The CDK is an optional peer: nothing but its own entry point needs it.
  await run(project, [...COMMONJS, modules.map((name) => `require('${name}');`).join('')]);
  await run(project, ['node', '--input-type=module', '-e', modules.map((name) => `import '${name}';`).join('')]);
  for (const peer of PEERS) symlinkSync(resolve('node_modules', peer), join(project, 'node_modules', peer));
  await run(project, [...COMMONJS, APP], { ...env, CDK_VALIDATION: 'false' });

  const directory = join(project, 'cdk.out');
  const template = JSON.parse(readFileSync(join(directory, 'Shop.template.json'), 'utf8'));
  const stack = deployment({ directory, template, aws });
  onTestFinished(stack.stop);
  await put(sql, 'A', 2);
  (await stack.start('OutboxRelay')).invoke().catch(() => {});
  await expect.poll(() => aws.accepted.length).toBe(2);
});
