import type { Diagnosis } from '../../../operations/status/diagnosis.ts';
import { LEVELS, number } from '../../../operations/wording.ts';
import { resume } from '../actions.tsx';
import type { ViewProps } from '../api.ts';
import { nameOf, type OutboxRef } from '../api.ts';
import { urlOf } from '../router.ts';
import { ActionButton } from './action-dialog.tsx';
import { Badge, Notice, Text, type Tone } from './basics.tsx';

export const Level = ({ level, paused }: Pick<Diagnosis, 'level'> & { paused: boolean }) => (
  <Badge tone={paused ? 'info' : level}>{paused ? 'Paused' : LEVELS[level]}</Badge>
);

interface Tile {
  readonly label: string;
  readonly value: string;
  readonly tone?: Tone;
}

/** A count that stands out unless it is zero. Null is unknown. */
export const countTile = (label: string, value: number | null, tone: Tone, prefix = ''): Tile => ({
  label,
  value: value === null ? '?' : prefix + number(value),
  tone: value ? tone : undefined,
});

export const Tiles = ({ tiles }: { tiles: readonly Tile[] }) => (
  <dl class="card tiles">
    {tiles.map(({ label, value, tone }) => (
      <div key={label} class={tone}>
        <dt>{label}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
);

interface Props extends Partial<Pick<Diagnosis, 'next' | 'command'>> {
  readonly outbox: OutboxRef;
  readonly mayChange: boolean;
  readonly primary?: boolean;
}

/** A diagnosis names a command. Where the console can do the same, that becomes a link or a button. */
export function NextStep({ outbox, next, command, mayChange, primary }: Props) {
  const link = (label: string, href: string) =>
    href === location.pathname + location.search ? null : (
      <a class={primary ? 'button primary' : 'button'} href={href} aria-label={`${label}: ${nameOf(outbox)}`}>
        {label}
      </a>
    );
  if (!next || next[0] === 'status') return null;
  const [name] = next;
  if (name === 'doctor') return link('Run the checks', urlOf('doctor', outbox));
  if (name === 'show') return link('Open the event', urlOf('event', outbox, { id: next.at(-1) }));
  if (name === 'parked' || next.includes('--parked')) return link('See parked events', urlOf('parked', outbox));
  if (name === 'resume' && mayChange)
    return <ActionButton action={resume([outbox])} about={nameOf(outbox)} primary={primary} />;
  return command ? (
    <code>
      <Text>{command}</Text>
    </code>
  ) : null;
}

export const Remedy = ({ remedy }: { remedy?: string | null }) =>
  remedy ? (
    <span class="remedy">
      <Text>{remedy}</Text>
    </span>
  ) : null;

/** The first has the `title`, if there is one. */
export const Diagnoses = ({ outbox, rights, all, title }: ViewProps & { all: readonly Diagnosis[]; title?: string }) =>
  all.map((diagnosis, index) => (
    <Notice
      key={index}
      tone={diagnosis.level}
      title={index > 0 ? 'Also' : (title ?? LEVELS[diagnosis.level])}
      action={<NextStep {...diagnosis} outbox={outbox} mayChange={rights.change} primary={index === 0} />}
    >
      <Text>{diagnosis.text}</Text>
      <Remedy {...diagnosis} />
    </Notice>
  ));
