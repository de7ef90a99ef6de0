import { codeOf, messageOf, OutboxError } from '../errors.ts';

const REACH = 'Check the host and port in DATABASE_URL, and that this machine has a route to them.';
const LOGIN = 'Check the user and password in DATABASE_URL or in the secret.';
const PARAMETER = 'Take that parameter out of DATABASE_URL. A schema can be named in --table instead, as SCHEMA.NAME.';
const DRIFT = 'If the table or a column was renamed, run "outbox-relay migrate" with the new names.';

const TRUST =
  "Set sslrootcert=FILE in DATABASE_URL to the certificate of the authority that signed the server's. For RDS in GovCloud, China or a region newer than this release, use the bundle from https://docs.aws.amazon.com/AmazonRDS/latest/UserGuide/UsingWithRDS.SSL.html.";
const UNTRUSTED = [
  'SELF_SIGNED_CERT_IN_CHAIN',
  'DEPTH_ZERO_SELF_SIGNED_CERT',
  'UNABLE_TO_VERIFY_LEAF_SIGNATURE',
  'UNABLE_TO_GET_ISSUER_CERT_LOCALLY',
];

const KNOWN: Readonly<Record<string, readonly [code: string, remedy: string]>> = {
  ECONNREFUSED: ['DATABASE_UNREACHABLE', REACH],
  ENOTFOUND: ['DATABASE_UNREACHABLE', REACH],
  EAI_AGAIN: ['DATABASE_UNREACHABLE', REACH],
  CONNECT_TIMEOUT: ['DATABASE_UNREACHABLE', REACH],
  ...Object.fromEntries(UNTRUSTED.map((code) => [code, ['DATABASE_TLS', TRUST] as const])),
  CERT_HAS_EXPIRED: ['DATABASE_TLS', "Renew the server's certificate."],
  ERR_TLS_CERT_ALTNAME_INVALID: ['DATABASE_TLS', "Connect by the name on the server's certificate, not by an alias."],
  SSL_NOT_SUPPORTED: ['DATABASE_TLS', 'Turn TLS on in the server, or on a network that you trust add sslmode=disable.'],
  '27000': ['UNSAFE_TABLE', 'Limit the trigger to your own columns with UPDATE OF.'],
  '28000': ['DATABASE_LOGIN', LOGIN],
  '28P01': ['DATABASE_LOGIN', LOGIN],
  '3D000': ['DATABASE_MISSING', 'Check the name at the end of DATABASE_URL.'],
  '3F000': ['SCHEMA_MISSING', 'Create the schema, or correct --table.'],
  '42501': ['DATABASE_PRIVILEGE', 'Grant it, or connect as the role that owns the table.'],
  '42P01': ['SCHEMA_DRIFT', DRIFT],
  '42703': ['SCHEMA_DRIFT', DRIFT],
  '42883': [
    'SCHEMA_DRIFT',
    'If one of the relay\'s functions was dropped, run "outbox-relay migrate" on the same table.',
  ],
};

/** Gives a database error its remedy, where the user has one. Any other error is returned as it is. */
export function explainDatabaseError(error: unknown): unknown {
  // An unknown object ends the session only if it is a setting that was given at login.
  const atLogin = codeOf(error) === '42704' && (error as { severity?: string }).severity === 'FATAL';
  const byPooler = messageOf(error).startsWith('unsupported startup parameter');
  const known = atLogin || byPooler ? (['BAD_DATABASE_URL', PARAMETER] as const) : KNOWN[codeOf(error) ?? ''];
  if (!known) return error;
  return new OutboxError(known[0], `The database cannot be used: ${messageOf(error)}.`, known[1], { cause: error });
}
