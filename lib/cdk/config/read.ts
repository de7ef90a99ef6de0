import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type * as z from 'zod';
import { messageOf, OutboxError, printable } from '../../errors.ts';
import { readJsonFile } from '../../json-file.ts';
import { valueAt } from '../../settings.ts';
import { isPlaceholder, type Mapping, readMappingFile } from '../../table/mapping.ts';
import { isObject, Mistakes, type Path } from '../mistakes.ts';
import { entryRules, entrySchema, secretArn } from './entry-schema.ts';
import { Layers } from './layers.ts';
import { configSchema, stackOptions } from './schema.ts';

export type OutboxConfig = Omit<z.output<typeof entrySchema>, 'mapping'> & {
  readonly mapping?: Mapping;
  readonly certificateAuthority?: string;
};
/** One environment of the file, with every default and override applied. */
export type Config = z.output<typeof stackOptions> & { readonly outboxes: readonly OutboxConfig[] };

/** `stacks` lists those of wrong entries too. */
type Environment = Config & { readonly stacks: readonly unknown[] };

interface Source {
  readonly path: string;
  readonly file: unknown;
  readonly mistakes: Mistakes;
  readonly environment?: string;
}

/** Of any key that the file may have. */
const MAX_DEPTH = 8;

const keysOf = (value: unknown): string[] => (isObject(value) ? Object.keys(value) : []);

/** Reads outbox.config.json and the files that it names. Throws one error that lists every mistake in any environment. */
export function readConfig(path: string, environment?: string): Config {
  const file = readJsonFile(path, 'config file');
  const mistakes = new Mistakes(file);
  for (const place of placeholdersIn(file)) mistakes.add(place, 'replace the placeholder');
  mistakes.addIssues(configSchema.safeParse(file).error);
  const names = keysOf(valueAt(file, ['environments']));
  const configs = new Map(
    (names.length > 0 ? names : [undefined]).map((name) => [
      name,
      readEnvironment({ path, file, mistakes, environment: name }),
    ]),
  );
  checkEnvironmentsApart(configs, mistakes);
  mistakes.throwIfAny(path);

  const config = configs.get(environment);
  if (config) return config;
  const problem = environment === undefined ? 'has environments' : `has no environment ${JSON.stringify(environment)}`;
  const choose = `Choose one of ${printable(names.join(', '))}: "-c environment=NAME" for cdk, "--environment NAME" for template.`;
  throw new OutboxError('BAD_SETTING', `${path} ${problem}.`, names.length > 0 ? choose : 'Leave the environment out.');
}

/** Some keys take any text, so their schemas would let a placeholder through. */
function placeholdersIn(value: unknown, place: Path = []): Path[] {
  if (isPlaceholder(value)) return [place];
  if (place.length > MAX_DEPTH || typeof value !== 'object' || value === null) return [];
  const members = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  return members.flatMap(([key, member]) => placeholdersIn(member, [...place, key]));
}

/** The result is whole only if no mistake was found. */
function readEnvironment(source: Source): Environment {
  const { file, mistakes, environment } = source;
  const own: Path[] = environment === undefined ? [] : [['environments', environment]];
  const options = stackOptions.safeParse(new Layers(file, [[], ...own], []).value).data;
  const written = valueAt(file, ['outboxes']);
  const entries = (Array.isArray(written) ? written : []).flatMap((entry, index) => {
    if (!isObject(entry)) return [];
    const name = typeof entry.name === 'string' ? entry.name : '';
    const overrides = own.flatMap((path) => [
      [...path, 'defaults'],
      [...path, 'outboxes', name],
    ]);
    return new Layers(file, [['defaults'], ['outboxes', index], ...overrides], ['outboxes', index]);
  });
  for (const path of own) {
    for (const name of keysOf(valueAt(file, [...path, 'outboxes']))) {
      const known = entries.some(({ value }) => value.name === name);
      if (!known) mistakes.add([...path, 'outboxes', name], 'no entry of outboxes has this name');
    }
  }
  checkEntriesApart(entries, source);
  const region = checkRegion(entries, options?.region, mistakes);
  const stacks = entries.map(({ value }) => value.stack ?? options?.stackName);
  return {
    ...options,
    region,
    stacks,
    outboxes: entries.flatMap((entry) => readEntry(entry, source) ?? []),
  } as Environment;
}

function readEntry(entry: Layers, { path, mistakes, environment }: Source): OutboxConfig | undefined {
  const report = (keys: Path, message: string): void => mistakes.add(entry.placeOf(keys), message, environment);
  const { data, error } = entrySchema.safeParse(entry.value);
  for (const { path: keys, message } of error?.issues ?? []) {
    // The values that are present have been checked where they are written.
    if (keys[0] !== 'mapping' && valueAt(entry.value, keys) === undefined) report(keys, message);
  }

  function readNamedFile<Content>(keys: Path, read: (path: string) => Content): Content | undefined {
    const name = valueAt(entry.value, keys);
    try {
      return typeof name === 'string' ? read(resolve(dirname(path), name)) : undefined;
    } catch (error) {
      return void mistakes.addUnreadable(entry.placeOf(keys), messageOf(error));
    }
  }
  const mapping = readNamedFile(['mapping'], readMappingFile) ?? (data?.mapping as Mapping | undefined);
  const pem = readNamedFile(['database', 'caFile'], (file) => readFileSync(file, 'utf8').trim());
  for (const [broken, key, remedy] of entryRules(entry.value, pem)) if (broken) report(key.split('.'), remedy);
  return data && { ...data, mapping, certificateAuthority: pem };
}

function checkEntriesApart(entries: readonly Layers[], { mistakes, environment }: Source): void {
  const seen = new Set<string>();
  const repeats = (...parts: unknown[]): boolean => seen.size === seen.add(JSON.stringify(parts)).size;
  for (const entry of entries) {
    const { name, table = 'outbox', database } = entry.value;
    const { host, port = 5432, name: databaseName } = isObject(database) ? database : ({} as Record<string, unknown>);
    if (name && repeats(name)) mistakes.add(entry.placeOf(['name']), 'give each outbox a name of its own');
    if (host && repeats(host, port, databaseName, table)) {
      mistakes.add(
        entry.placeOf(['table']),
        'an earlier outbox has this table, and a table has one relay',
        environment,
      );
    }
  }
}

/** A function reads secrets in its own Region, so theirs is also the stack's. Returns it. */
function checkRegion(entries: readonly Layers[], stated: string | undefined, mistakes: Mistakes): string | undefined {
  let region = stated;
  for (const entry of entries) {
    for (const key of ['secretArn', 'migrationSecretArn']) {
      const own = secretArn.safeParse(valueAt(entry.value, ['database', key])).data?.split(':')[3];
      region ??= own;
      if (own && own !== region) {
        mistakes.add(entry.placeOf(['database', key]), `use one in the stack's region, ${region}`);
      }
    }
  }
  return region;
}

/** Otherwise deploying staging could replace production's stack. */
function checkEnvironmentsApart(configs: ReadonlyMap<string | undefined, Environment>, mistakes: Mistakes): void {
  const differ = (one?: string, other?: string): boolean => one !== undefined && other !== undefined && one !== other;
  const all = [...configs];
  for (const [index, [name, config]] of all.entries()) {
    for (const [earlierName, earlier] of all.slice(0, index)) {
      if (differ(config.account, earlier.account) || differ(config.region, earlier.region)) continue;
      const shared = config.stacks.find((stack) => typeof stack === 'string' && earlier.stacks.includes(stack));
      const message = `${earlierName} also deploys the stack ${shared}, so give each its own account, region or stack names`;
      if (shared) mistakes.add(['environments', String(name)], message);
    }
  }
}
