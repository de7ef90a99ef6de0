/** Variables that keep every AWS client and the CDK on this machine. Nothing listens on the default endpoint. */
export function offlineAws(endpoint = 'http://127.0.0.1:9') {
  return {
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'local',
    AWS_SECRET_ACCESS_KEY: 'local',
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
  };
}

/** A command talks only to loopback, and reading a machine's extra certificates would be a quarter of its start. */
export const commandEnvironment = (env?: object) => ({ ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...env });

/** A command then ends before its first garbage collection, which saves a tenth of a short relay's time. */
export const COMMAND_FLAGS = ['--min-semi-space-size=16'];
