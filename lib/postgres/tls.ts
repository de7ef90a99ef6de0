import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { type ConnectionOptions, rootCertificates } from 'node:tls';
import { messageOf, OutboxError } from '../errors.ts';

/** Amazon's own file, unchanged: https://truststore.pki.rds.amazonaws.com/global/global-bundle.pem */
const RDS_ROOTS = readFileSync(new URL('rds-global-bundle.pem', import.meta.url), 'utf8');
const OPTIONAL_MODES = ['allow', 'prefer'];
const MODES = ['disable', ...OPTIONAL_MODES, 'require', 'verify-ca', 'verify-full'];
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1)$/i;

export interface TlsSettings {
  readonly sslmode?: string;
  /** A PEM file of the only authorities to trust. */
  readonly sslrootcert?: string;
  /** The same as PEM text, for a function, which has no file. */
  readonly ca?: string;
}

/** Either no TLS, or TLS that verifies the chain and the host name. Encryption to an unknown peer is not on offer. */
export function tlsFor(
  hosts: readonly string[],
  { sslmode, sslrootcert, ca: pem }: TlsSettings,
): ConnectionOptions | false {
  if (sslmode !== undefined && !MODES.includes(sslmode)) {
    throw new OutboxError(
      'BAD_DATABASE_URL',
      `The sslmode "${sslmode}" is not known.`,
      'Use verify-full, with sslrootcert=FILE for a private authority, or disable.',
    );
  }
  if (sslmode === 'disable' || hosts.every((host) => host.startsWith('/'))) return false;
  if (pem) return { ca: [pem], rejectUnauthorized: true };
  const asked = sslrootcert !== undefined || (sslmode !== undefined && !OPTIONAL_MODES.includes(sslmode));
  if (!asked && hosts.every((host) => LOOPBACK.test(host))) return false;
  const ca = sslrootcert && sslrootcert !== 'system' ? [readRootCertificate(sslrootcert)] : usualAuthorities();
  // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
  return { ca, rejectUnauthorized: true };
}

/** Giving `ca` replaces Node's own authorities, which RDS Proxy's certificates need. */
function usualAuthorities(): string[] {
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  return [...rootCertificates, RDS_ROOTS, ...(extra && existsSync(extra) ? [readAuthorities(extra)] : [])];
}

/** Node ignores a `ca` that it cannot parse, and the handshake would then blame the server's certificate. */
function readRootCertificate(path: string): string {
  const pem = readAuthorities(path);
  try {
    new X509Certificate(pem);
  } catch {
    throw new OutboxError(
      'DATABASE_TLS',
      `The sslrootcert file ${path} holds no readable PEM certificate.`,
      'Save it as UTF-8, with its line breaks and no indentation, from -----BEGIN CERTIFICATE----- to the END line. Convert a binary one with "openssl x509 -inform der -in FILE".',
    );
  }
  return pem;
}

function readAuthorities(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    const problem = `The certificate authorities cannot be read: ${messageOf(error)}.`;
    throw new OutboxError('DATABASE_TLS', problem, 'Point sslrootcert at a PEM file.');
  }
}
