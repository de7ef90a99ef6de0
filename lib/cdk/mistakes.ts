import { Annotations, type Duration, Stack, Token, TokenComparison } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type * as z from 'zod';
import { OutboxError, printable } from '../errors.ts';
import { valueAt } from '../settings.ts';
import { isPlaceholder } from '../table/mapping.ts';

export type Path = readonly PropertyKey[];

/** Settings that cannot work together: whether they are given, the prop to change, and how. */
export type Rule = readonly [broken: unknown, prop: string, remedy: string];

/** By its method, since an app may have another copy of the CDK. */
const isDuration = (value: unknown): value is Duration => typeof Object(value).toMilliseconds === 'function';

/** Spells a `Duration` as the settings do, and leaves any other value alone. */
export const asText = <Value>(value: Value | Duration): Value | string =>
  isDuration(value) ? `${value.toMilliseconds() / 1000}s` : value;

const labelOf = (place: Path): string =>
  place
    .map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index > 0 ? '.' : ''}${String(key)}`))
    .join('') || 'The file';

/** A PEM text may hold a private key, and a pasted database URL a password. */
function show(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  if (isDuration(value)) return value.toHumanString();
  if ((typeof value === 'object' && value !== null) || /-----/.test(String(value))) return 'wrong';
  return (typeof value === 'string' ? JSON.stringify(value) : String(value)).replace(/\/\/.*@/, '//…@');
}

/** Collects the mistakes in a config file or a construct's props, so that all are reported at once, and each once. */
export class Mistakes {
  private readonly lines = new Set<string>();

  constructor(private readonly input: unknown) {}

  /** `environment` is named for a missing key, which another environment may well have. */
  add(place: Path, remedy: string, environment?: string): void {
    const value = valueAt(this.input, place);
    const missing = environment === undefined ? 'missing' : `missing in the environment ${environment}`;
    const advice = isPlaceholder(value) ? 'replace the placeholder' : remedy;
    this.lines.add(`${labelOf(place)} is ${show(value) ?? missing}: ${advice}`);
  }

  addUnreadable(place: Path, reason: string): void {
    this.lines.add(`${labelOf(place)}: ${reason}`);
  }

  addIssues(error: z.ZodError | undefined): void {
    for (const issue of error?.issues ?? []) this.addIssue(issue, []);
  }

  throwIfAny(subject: string): void {
    if (this.lines.size === 0) return;
    const lines = [...this.lines].map((line) => `\n  ${printable(line)}`).join('');
    throw new OutboxError('BAD_SETTING', `${subject} has mistakes:${lines}\n`, 'Nothing was deployed.');
  }

  private addIssue(issue: z.core.$ZodIssue, within: Path): void {
    const place = [...within, ...issue.path];
    if (issue.code === 'unrecognized_keys') {
      // The value of an unknown key is not shown, since it may be a password.
      for (const [index, key] of issue.keys.entries()) {
        this.lines.add(`${labelOf([...place, key])} is unknown${index === 0 ? `: ${issue.message}` : ' too'}`);
      }
    } else if (issue.code === 'invalid_union' && place.at(-1) === 'mapping' && isObject(valueAt(this.input, place))) {
      // It is no file's name, so what is wrong is inside it.
      for (const inner of issue.errors.at(-1) ?? []) this.addIssue(inner, place);
    } else {
      this.add(place, issue.message);
    }
  }
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Throws one error for every rule that `props` break, and for what a schema found in them. */
export function checkProps(subject: string, props: object, rules: readonly Rule[], error?: z.ZodError): void {
  const mistakes = new Mistakes(props);
  for (const [broken, prop, remedy] of rules) if (broken) mistakes.add([prop], remedy);
  mistakes.addIssues(error);
  mistakes.throwIfAny(subject);
}

/** Warns at synthesis. An app can acknowledge the warning as `outbox-relay:ID`. */
export function warn(scope: Construct, id: string, message: string): void {
  Annotations.of(scope).addWarningV2(`outbox-relay:${id}`, message);
}

/** False where either Region is known only at deployment. */
export const isOtherRegion = (scope: Construct, region: string | undefined): boolean =>
  region !== undefined && Token.compareStrings(region, Stack.of(scope).region) === TokenComparison.DIFFERENT;
