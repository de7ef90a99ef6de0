import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { PutObjectCommand } from '@aws-sdk/client-s3';
import { expect, onTestFinished, test, vi } from 'vitest';
import { s3Client } from '../../lib/aws/s3.ts';
import { ALL_KINDS, deadline, event, open, standIn } from './fixtures.ts';

/** Forwards plain requests to `upstream` alone, and refuses every tunnel. */
async function startProxy(upstream) {
  const seen = [];
  const note = ({ method, url, headers }) => seen.push({ method, url, login: headers['proxy-authorization'] });
  const server = createServer((incoming, response) => {
    note(incoming);
    const { method, headers, url } = incoming;
    const forwarded = request(
      upstream + url.replace(new URL(url).origin, ''),
      { method, headers, agent: false },
      (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(forwarded);
  }).listen(0, '127.0.0.1');
  server.on('connect', (incoming, socket) => {
    note(incoming);
    socket.end('HTTP/1.1 400 Bad Request\r\n\r\n');
  });
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy', 'NO_PROXY']) vi.stubEnv(name, undefined);
  return { host: `127.0.0.1:${server.address().port}`, seen };
}

test.each(['classic bus', 'V2 bus', 'FIFO queue', 'standard topic', 'webhook'])(
  'a %s is reached through the proxy for its scheme, unless NO_PROXY names it',
  async (kind) => {
    const aws = await standIn();
    const to = ALL_KINDS[kind].create(aws);
    const { host, seen } = await startProxy(aws.url);
    vi.stubEnv('HTTP_PROXY', `ann:p%40ss@${host}`);
    const { destination, send } = await open(to);
    await destination.check(deadline());
    expect(await send(event())).toEqual(['accepted']);
    expect(seen.map(({ login }) => login)).toEqual(aws.calls.map(() => `Basic ${btoa('ann:p@ss')}`));

    seen.length = 0;
    vi.stubEnv('NO_PROXY', 'example.invalid, 127.0.0.1');
    expect(await (await open(to)).send(event({ id: '2' }))).toEqual(['accepted']);
    expect(seen).toEqual([]);

    const secure = aws.url.replace('http:', 'https:');
    for (const [name, value] of Object.entries({ NO_PROXY: '', HTTP_PROXY: '', HTTPS_PROXY: `http://${host}` }))
      vi.stubEnv(name, value);
    vi.stubEnv('AWS_ENDPOINT_URL', secure);
    expect(await (await open(to.replace(aws.url, secure))).send(event())).toMatchObject({ kind: 'unavailable' });
    expect(seen).toMatchObject([{ method: 'CONNECT', url: new URL(secure).host }]);
  },
);

test('a consumer fetches a large payload through the proxy', async () => {
  const aws = await standIn();
  const s3 = s3Client({});
  const put = new PutObjectCommand({ Bucket: aws.createBucket('payloads'), Key: 'key', Body: '[1]' });
  await s3.call(put, deadline()).finally(s3.close);
  const { host, seen } = await startProxy(aws.url);
  vi.stubEnv('HTTP_PROXY', host);
  // The download's client lasts as long as its module, which other test files share.
  vi.resetModules();
  onTestFinished(() => void vi.resetModules());
  const { withPayload } = await import('../../lib/consumer/large-payloads.ts');
  expect(await withPayload({ dataref: 's3://payloads/key' }, 'payloads')).toEqual({ data: [1] });
  expect(seen).toMatchObject([{ method: 'GET', url: expect.stringContaining('/payloads/key') }]);
});

test('no proxy sees a token in the clear, and no message shows its password', async () => {
  const aws = await standIn();
  const { host, seen } = await startProxy(aws.url);
  vi.stubEnv('HTTP_PROXY', `http://${host}`);
  vi.stubEnv('OUTBOX_HTTP_TOKEN', 'token');
  expect(await (await open(aws.webhookUrl)).send(event())).toEqual(['accepted']);
  expect(seen).toEqual([]);

  for (const password of ['s3c/ret', 's3c%ret']) {
    vi.stubEnv('HTTPS_PROXY', `http://ann:${password}@${host}`);
    await expect(open('eventbridge:default')).rejects.toThrow(/^HTTPS_PROXY is not the URL(?!.*s3c)/);
  }
});
