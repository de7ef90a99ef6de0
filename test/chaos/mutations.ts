import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { inlineFiles } from '../../scripts/inline-files.ts';

const ROOT = join(import.meta.dirname, '../..');

/** Each takes one safeguard out of a source file, to show that the checker notices. */
export const MUTATIONS = {
  /** Settling ignores whose lease a row is under. */
  fence: ['lib/store/sql/locate.sql', 't.relay_claimed_by::text = lease.token', 'true'],
  /** A new row is leased although its aggregate has rows in its queue. */
  'order-rule': ['lib/store/sql/claim.sql', 'key not in (select key from waiting)', 'true'],
  /** A transaction's position is that of its last insert. */
  'commit-order': ['lib/install/triggers/log-commit.sql', 'txid_current(), drawn', 'txid_current(), {{lastOrder}}'],
  /** The watch forgets the transactions that were open at its last snapshot. */
  'late-commits': ['lib/store/sql/watch.sql', 'c.xid between open.xid and open.xid', 'false'],
  /** A takeover leaves the rows that the last owner had leased where they are. */
  'set-aside': ['lib/store/sql/survey.sql', 'stray_key is not null', 'false'],
  /** A call that succeeds counts for all its entries. */
  'entry-check': ['lib/destinations/bus-entry.ts', 'entryFailure(ErrorCode, ErrorMessage)', "'accepted'"],
  /** The classic bus's acknowledgement is believed. */
  'bus-check': ['lib/relay/verifier.ts', 'this.destination.acknowledgesBlindly', 'false'],
};

/** Builds the command in `folder`, from a copy of the source with one mutation, and returns its path. */
export async function buildMutant([file, safeguard, replacement], folder) {
  for (const name of ['bin', 'lib', 'package.json']) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  const parts = readFileSync(join(folder, file), 'utf8').split(safeguard);
  if (parts.length !== 2) throw new Error(`${file} must hold "${safeguard}" once. Update test/chaos/mutations.ts.`);
  writeFileSync(join(folder, file), parts.join(replacement));
  await build({
    absWorkingDir: folder,
    entryPoints: ['bin/outbox-relay.ts'],
    outdir: 'dist/bin',
    bundle: true,
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    plugins: [inlineFiles],
  });
  return join(folder, 'dist/bin/outbox-relay.js');
}
