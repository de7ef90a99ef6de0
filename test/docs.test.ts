import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const read = (path) => readFileSync(path, 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
const all = (text, pattern) => [...text.matchAll(pattern)];
const PAGES = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...filesIn('docs', '.md')];

const anchorsOf = (page) =>
  all(read(page), /^#+ (.+)$/gm).map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link leads to a page and a heading, and every page is in the README', () => {
  const broken = PAGES.flatMap((page) =>
    all(read(page), /\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
  expect(PAGES.slice(1).filter((page) => !read('README.md').includes(`(${page}`))).toEqual([]);
});

test('every test that a page cites is there', () => {
  const cited = PAGES.flatMap((page) => all(read(page), /`(test\/\S+\.ts)`/g).map(([, path]) => path));
  expect(cited.length).toBeGreaterThan(10);
  expect(cited.filter((path) => !existsSync(path))).toEqual([]);
});

test('every TypeScript snippet is an excerpt of an example that is type-checked', () => {
  const unindented = (code) => code.replace(/^ +/gm, '');
  const snippets = PAGES.flatMap((page) =>
    all(read(page), /(?:<!-- from (examples\/\S+) -->\s*)?```(?:ts|typescript)\n(.*?)```/gs).map(([, file, code]) => ({
      page,
      file,
      code,
    })),
  );
  expect(snippets.length).toBeGreaterThan(5);
  expect(snippets.filter(({ file, code }) => !file || !unindented(read(file)).includes(unindented(code)))).toEqual([]);
});

test('the error codes in the source are those in the docs', () => {
  const source = [...filesIn('lib', '.ts'), ...filesIn('lambdas', '.ts')].map(read).join('\n');
  const thrown = all(source, /(?:OutboxError\(|lasting\(|: \[|, \[)\s*'([A-Z_]{6,})',/g).map(([, code]) => code);
  const [, list] = read('docs/runbook.md').split('## Error codes');
  const documented = all(list, /^- (`.+?`):/gm).flatMap(([, codes]) => codes.match(/\w+/g));
  expect(thrown.filter((code) => !documented.includes(code))).toEqual([]);
  expect(documented.filter((code) => !source.includes(`'${code}'`))).toEqual([]);
});

test("the upgrade steps give a subscriber every column that 0.2.0's registry lacks", () => {
  const before = execFileSync('git', ['show', 'eb54c3a:docs/schema.sql'], { encoding: 'utf8' });
  const added = all(read('lib/install/versions/registry-upgrade.sql'), /add column if not exists (\w+ [\w[\]]+)/g)
    .map(([, column]) => column)
    .filter((column) => !before.includes(` ${column}`));
  expect(added).toContain('uid uuid');
  expect(added.filter((column) => !read('CHANGELOG.md').includes(`add ${column}`))).toEqual([]);
});
