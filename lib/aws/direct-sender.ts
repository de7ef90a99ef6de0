import aws4 from 'aws4';
import type { Dispatcher } from 'undici';
import { type AwsClient, type Credentials, type SdkCommand, withCredentials } from './client.ts';

/** An operation's bodies on the wire. */
export interface Codec<Input, Output> {
  encode(input: Input): Uint8Array;
  /** Reads a reply with status 200. If it throws or returns nothing, the SDK reads the reply instead. */
  decode(body: Buffer): Output | undefined;
}

export const JSON_CODEC: Codec<object, never> = {
  encode: (input) => Buffer.from(JSON.stringify(input)),
  decode: (body) => JSON.parse(body.toString()) as never,
};

type Headers = Record<string, string>;

interface SdkRequest {
  readonly protocol: string;
  readonly path: string;
  readonly headers: Headers;
}

interface Reply {
  readonly statusCode: number;
  readonly headers: Headers;
  readonly body: Buffer;
}

/** What all requests share: where they go, the scope of their signatures, and some headers. */
interface Template {
  readonly origin: string;
  readonly path: string;
  readonly region: string;
  readonly service: string;
  readonly headers: Headers;
}

/** Headers that describe one request, its credentials, or the SDK itself. */
const NOT_SHARED = /^(authorization|content-length|amz-sdk-.*|x-amz-(date|content-sha256|security-token|user-agent))$/;
const SCOPE = /^AWS4-HMAC-SHA256 Credential=[^/]+\/\d+\/([^/]+)\/([^/]+)\//;

function templateOf({ protocol, path, headers }: SdkRequest): Template {
  const [, region, service] = SCOPE.exec(headers.authorization ?? '') ?? [];
  if (!region || !service) throw new Error('The request must be signed with Signature Version 4.');
  const shared = Object.fromEntries(Object.entries(headers).filter(([name]) => !NOT_SHARED.test(name)));
  return {
    origin: `${protocol}//${shared.host}`,
    path,
    region,
    service,
    headers: { ...shared, 'user-agent': 'outbox-relay' },
  };
}

/** `dispatch` spares the stream and the async context that `request` makes for every call. */
function post(connections: Dispatcher, options: Dispatcher.DispatchOptions, signal: AbortSignal): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let statusCode = 0;
    let headers: Headers;
    let abort = (): void => {};
    connections.dispatch(options, {
      onRequestStart(controller) {
        abort = () => controller.abort(signal.reason);
        if (signal.aborted) abort();
        else signal.addEventListener('abort', abort);
      },
      onResponseStart(_, status, received) {
        statusCode = status;
        headers = received as Headers;
      },
      onResponseData: (_, chunk) => chunks.push(chunk),
      onResponseEnd() {
        signal.removeEventListener('abort', abort);
        resolve({ statusCode, headers, body: chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks) });
      },
      onResponseError(_, error) {
        signal.removeEventListener('abort', abort);
        reject(error);
      },
    });
  });
}

/**
 * Sends one operation without the SDK's middleware, which costs more than all the rest of the relay's work on a call.
 * The SDK still decides the endpoint, headers and signing scope, by building an `example` that is never sent, and it
 * reads every reply but a plain success. The example also carries Lambda's trace headers, so make a sender for each
 * invocation.
 */
export function directSender<Input, Output>(
  { sdk, connections }: AwsClient,
  example: () => SdkCommand<Output>,
  { encode, decode }: Codec<Input, Partial<NoInfer<Output>>>,
): (input: Input, signal: AbortSignal) => Promise<Partial<Output>> {
  /** Runs the example through the SDK, with `answer` in place of the network. */
  function rehearse(answer: (request: SdkRequest) => Reply): Promise<Output> {
    const command = example();
    const middleware = () => async (args: { request: SdkRequest }) => ({ response: answer(args.request) });
    command.middlewareStack.add(middleware as never, { step: 'deserialize', priority: 'low' });
    return sdk.send(command as never) as Promise<Output>;
  }

  const exampleRequest = (): Promise<SdkRequest> =>
    new Promise((resolve, reject) => {
      rehearse((request) => {
        resolve(request);
        throw new Error('The example is not sent.');
      }).catch(reject);
    });

  let template: Promise<Template> | undefined;
  function templateOnce(): Promise<Template> {
    template ??= exampleRequest().then(templateOf, (error: unknown) => {
      template = undefined;
      throw error;
    });
    return template;
  }

  let serverDate: string | undefined;
  /** As the SDK does, so that a local clock which drifts never has a signature refused. */
  function followServerClock({ date, age }: Headers): void {
    if (date === undefined || date === serverDate || age !== undefined) return;
    serverDate = date;
    const offset = Date.parse(date) - Date.now();
    if (!Number.isNaN(offset)) sdk.config.systemClockOffset = offset;
  }

  function read(reply: Reply): Partial<Output> | undefined {
    if (reply.statusCode !== 200) return undefined;
    followServerClock(reply.headers);
    try {
      return decode(reply.body);
    } catch {
      return undefined;
    }
  }

  let latest: { second: number; credentials: Credentials; signer: aws4.RequestSigner } | undefined;
  /** Within a second, requests differ only in their bodies, and sorting and checking the rest is half of the signing. */
  function signerFor({ path, region, service, headers }: Template, credentials: Credentials): aws4.RequestSigner {
    const second = Math.floor((Date.now() + sdk.config.systemClockOffset) / 1000);
    if (latest?.second === second && latest.credentials === credentials) return latest.signer;
    const date = new Date(second * 1000).toISOString().replace(/[-:]|\.\d+/g, '');
    const request = { method: 'POST', path, region, service, headers: { ...headers, 'x-amz-date': date } };
    latest = { second, credentials, signer: new aws4.RequestSigner(request, credentials) };
    latest.signer.prepareRequest();
    return latest.signer;
  }

  return (input, signal) =>
    withCredentials(sdk, signal, async (credentials) => {
      const shared = await templateOnce();
      const { origin, path } = shared;
      const signer = signerFor(shared, credentials);
      const body = encode(input);
      signer.request.body = body as Buffer;
      const headers = { authorization: signer.authHeader(), ...(signer.request.headers as Headers) };
      // The caller's signal is the only timeout.
      const options = { origin, path, method: 'POST', headers, body, headersTimeout: 0, bodyTimeout: 0 };
      const reply = await post(connections, options, signal);
      return read(reply) ?? rehearse(() => reply);
    });
}
