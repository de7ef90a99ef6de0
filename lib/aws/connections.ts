import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { OutboxError } from '../errors.ts';

const CONNECT = { timeout: 5000 };

/** The proxy that a variable names, or ''. As for curl and the AWS CLI, lower case wins and the scheme may be left out. */
function proxyIn(variable: string): string {
  const value = (process.env[variable.toLowerCase()] || process.env[variable] || '').trim();
  if (!value) return '';
  const url = value.includes('://') ? value : `http://${value}`;
  if (/^https?:(?!.*%(?![\da-f]{2}))/i.test(url) && URL.canParse(url)) return url;
  // The value may hold a password.
  const problem = `${variable} is not the URL of an HTTP proxy.`;
  throw new OutboxError('BAD_SETTING', problem, 'Write it as http://HOST:PORT, and percent-encode any password.');
}

/** A pool of connections that follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, unless it must be `direct`. */
export function connectionPool({ direct = false } = {}): Dispatcher {
  const [httpProxy, httpsProxy] = direct ? [] : [proxyIn('HTTP_PROXY'), proxyIn('HTTPS_PROXY')];
  // The proxy agent parses the address of every request.
  if (!httpProxy && !httpsProxy) return new Agent({ connect: CONNECT });
  return new EnvHttpProxyAgent({
    httpProxy,
    httpsProxy,
    // Most proxies allow a tunnel only to port 443.
    proxyTunnel: false,
    connect: CONNECT,
    proxyTls: CONNECT,
  });
}
