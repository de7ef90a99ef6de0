import { Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { destinationServices } from '../../destinations/address.ts';
import { isUriReference } from '../../event/source.ts';
import { fillSource, isPattern } from '../../table/pattern.ts';
import { alarmTopicRule } from '../alarms.ts';
import { databaseRules } from '../database-props.ts';
import { needsEndpoint } from '../endpoints.ts';
import { asText, checkProps, isOtherRegion, type Rule, warn } from '../mistakes.ts';
import { routeTo } from './destination.ts';
import type { OutboxRelayProps } from './props.ts';
import { type DeploymentSettings, deploymentRules, deploymentSettings } from './settings.ts';

const INVALID_SOURCE =
  'The source is not a URI reference, so the deployment fails unless the outbox is already bound to it. ' +
  'Use ASCII letters, digits and - . _ / : only.';
const SHARED_SOURCE =
  'Consumers drop duplicates by source and id, so events with the same serial id would be lost. ' +
  'Give each new outbox a source of its own.';

/** Reports every mistake in `props` at once. `taken` are the names of the stack's other outboxes. */
export function settingsOf(relay: Construct, props: OutboxRelayProps, taken: readonly string[]): DeploymentSettings {
  const { id } = relay.node;
  const { name = id.replace(/[^\w.-]+/g, '-'), source } = props;
  const route = props.destination && routeTo(props.destination, undefined);
  const isOutOfReach =
    isOtherRegion(relay, route?.region) &&
    destinationServices(route.to).some((service) => needsEndpoint(props, service));
  const outOfReach =
    `it is in ${route?.region}, which no VPC endpoint in ${Stack.of(relay).region} reaches, ` +
    "so use one in the stack's Region, or subnets with a NAT gateway and no endpoint for this service";
  const texts = Object.entries(props).map(([key, value]) => [key, asText(value)]);
  // A token's value is checked by the function that receives it.
  const input = { ...Object.fromEntries(texts), name, source: Token.isUnresolved(source) ? 'token' : source };
  const { data, error } = deploymentSettings.safeParse(input);
  const rules: Rule[] = [
    ...databaseRules(props),
    ...deploymentRules(props, route),
    alarmTopicRule(relay, props.alarmTopic),
    [!route, 'destination', 'give an event bus, a queue, a topic or { eventBusV2Arn }'],
    [isOutOfReach, 'destination', outOfReach],
    [taken.includes(name), 'name', 'another outbox in this stack has it too, so give each its own'],
    [props.migrate === false && props.migrationSecret, 'migrationSecret', 'migrate is false, so remove it'],
  ];
  checkProps(`OutboxRelay "${id}"`, { ...props, name }, rules, error);
  return { ...(data as DeploymentSettings), source };
}

/** `others` are the app's other relays. One whose props were refused has no settings. */
export function warnOfSource(
  relay: Construct,
  { source, table }: DeploymentSettings,
  others: ReadonlyMap<Construct, DeploymentSettings | undefined>,
): void {
  const filled = fillSource(source, { schema: 'a', name: 'b' });
  if (!Token.isUnresolved(source) && !isUriReference(filled)) warn(relay, 'invalidSource', INVALID_SOURCE);
  const isFixed = filled === source;
  if (isFixed && isPattern(table))
    warn(relay, 'sharedSource', `The source has no {schema} or {table}, so all matches share it. ${SHARED_SOURCE}`);
  // Stacks in other accounts or Regions are likely to be the same service's other environments.
  const [twin] =
    [...others].find(
      ([other, settings]) =>
        Stack.of(other).environment === Stack.of(relay).environment &&
        settings?.source === source &&
        (isFixed || settings.table === table),
    ) ?? [];
  if (twin) warn(relay, 'sharedSource', `${twin.node.path} also has the source "${source}". ${SHARED_SOURCE}`);
}
