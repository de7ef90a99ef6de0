import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Plugin } from 'esbuild';

const SQL_FILE = /\bsqlFile(?:<[^(]*>)?\(\s*import\.meta\.url,\s*'([^']+)',?\s*\)/g;
const PEM_FILE = /\breadFileSync\(new URL\('([^']+\.pem)', import\.meta\.url\), 'utf8'\)/g;

/** Puts the text of each SQL or PEM file into the module that names it, so that bundles, ours and users', read no file. */
export const inlineFiles: Plugin = {
  name: 'inline-files',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const source = readFileSync(path, 'utf8');
      const text = (name: string): string => JSON.stringify(readFileSync(join(dirname(path), name), 'utf8'));
      const inlined = source
        .replace(SQL_FILE, (_call, name) => `sqlTemplate(${text(name)})`)
        .replace(PEM_FILE, (_call, name) => text(name));
      return inlined === source ? undefined : { contents: inlined.replace(/\bsqlFile\b/, 'sqlTemplate'), loader: 'ts' };
    }),
};
