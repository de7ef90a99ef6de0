import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const FOLDERS = ['bin', 'lambdas', 'lib', 'scripts'];
const FILES = ['package.json', 'package-lock.json', 'tsconfig.json', 'tsconfig.build.json'];
/** A build starts by making the folder afresh, and ends with this file. */
const LAST_OUTPUT = 'dist/sbom.cdx.json';

/** Builds the package, unless it was built whole after the last change to its sources. */
export function buildIfChanged() {
  const within = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  const changedAt = Math.max(
    ...[...FILES, ...FOLDERS, ...FOLDERS.flatMap(within)].map((path) => statSync(path).ctimeMs),
  );
  if (existsSync(LAST_OUTPUT) && statSync('dist').birthtimeMs > changedAt) return;
  execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
}
