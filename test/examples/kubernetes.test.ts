import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { createScene } from '../relay/scene.ts';
import { lambdaNode } from '../support/lambda/function.ts';
import { put } from '../support/outbox.ts';
import { freePort } from '../support/postgres-server.ts';

const [dockerfile, manifest] = ['Dockerfile', 'relay.yaml'].map((name) =>
  readFileSync(`examples/kubernetes/${name}`, 'utf8'),
);

// No container engine takes part: this runs on Node 24, in a folder that has only what the Dockerfile copies.
test("the image's files run the manifest's commands, and answer its probes", async () => {
  const { sql, url, aws, count } = await createScene({ buses: ['orders'] });
  const app = mkdtempSync(join(tmpdir(), 'outbox-image-'));
  onTestFinished(() => rmSync(app, { recursive: true }));
  for (const [, from, to] of dockerfile.matchAll(/^COPY (\S+) (\S+)$/gm))
    cpSync(from, join(app, to), { recursive: true });
  const script = JSON.parse(/^ENTRYPOINT (.*)$/m.exec(dockerfile)[1])[1].replace('/app', app);
  const listen = `127.0.0.1:${await freePort()}`;
  const [run, cleanup] = [...manifest.replace('0.0.0.0:9464', listen).matchAll(/args: (.*)/g)].map(([, args]) =>
    JSON.parse(args),
  );
  const env = { ...aws.env, DATABASE_URL: url, OUTBOX_DATABASE_IAM_USER: 'postgres' };
  const node = await lambdaNode();
  const start = (args) => promisify(execFile)(node, [script, ...args], { cwd: app, env });

  await put(sql, 'A', 1);
  const relay = start(run);
  onTestFinished(() => void relay.child.kill('SIGKILL'));
  await expect.poll(() => aws.accepted).toHaveLength(1);
  const probes = [...manifest.matchAll(/httpGet: { path: (\S+),/g)].map(([, path]) => fetch(`http://${listen}${path}`));
  expect((await Promise.all(probes)).map(({ status }) => status)).toEqual([200, 200]);
  relay.child.kill('SIGTERM');
  await relay;
  await sql`update outbox set published_at = published_at - interval '8 days'`;
  await start(cleanup);
  expect(await count()).toBe(0);
});
