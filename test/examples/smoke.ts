import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { JSON_ERRORS, jsonProtocol, Refusal } from '../support/aws/service.ts';
import { queryProtocol } from '../support/aws/sns.ts';
import { commandEnvironment } from '../support/offline-aws.ts';

/** Serves the calls that only the smoke test makes. Returns each timeout that the function is given. */
export function serveAccount(aws, { regions = ['us-east-1', 'eu-west-1'], maxTimeout = 900, metrics = {} } = {}) {
  const timeouts = [];
  const serve = (name, protocol, actions) =>
    aws.serve({ name, iamPrefix: name, protocol, errors: JSON_ERRORS, actions });
  const ec2 = queryProtocol('ec2');
  const items = regions.map((region) => `<item><regionName>${region}</regionName></item>`).join('');
  const body = `<DescribeRegionsResponse><regionInfo>${items}</regionInfo></DescribeRegionsResponse>`;
  serve('ec2', { ...ec2, reply: () => ({ ...ec2.reply(''), body }) }, { DescribeRegions: () => ({ run() {} }) });

  const action = ({ method, url }) => (method === 'PUT' && url.endsWith('/configuration') ? 'Update' : undefined);
  const Update = ({ Timeout }) => ({
    run() {
      if (Timeout > maxTimeout) throw new Refusal('ValidationException', `The most is ${maxTimeout}`);
      return { Timeout: timeouts[timeouts.push(Timeout) - 1] };
    },
  });
  serve('lambda', { ...jsonProtocol('', '1.1'), action }, { Update });

  const GetMetricStatistics = ({ Namespace, MetricName, Dimensions }) => {
    const asked = [Namespace, MetricName, ...Dimensions.map(({ Name, Value }) => `${Name}=${Value}`)].join(' ');
    return { run: () => ({ Datapoints: asked in metrics ? [{ Maximum: 1, Unit: metrics[asked] }] : [] }) };
  };
  serve('monitoring', jsonProtocol('GraniteServiceVersion20100801', '1.0'), { GetMetricStatistics });
  return timeouts;
}

export async function smoke(aws, [program, ...args] = ['npm', 'run', '--silent', 'smoke']) {
  const child = spawn(program, args, { env: commandEnvironment(aws.env) });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { stdout, stderr, code };
}
