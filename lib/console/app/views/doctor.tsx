import type { Check } from '../../../operations/doctor/outcome.ts';
import { count, LEVELS } from '../../../operations/wording.ts';
import type { ViewProps } from '../api.ts';
import { Card, Loaded, Notice, Text } from '../components/basics.tsx';
import { Level, NextStep, Remedy } from '../components/diagnosis.tsx';
import { useQuery } from '../query.ts';

/** A cause that Status gives too has the same level here, even if it is no fault of the setup. */
const levelOf = ({ status, level }: Check) => level ?? (status === 'failed' ? 'problem' : status);

/** The checks call the destination, so they are repeated only while one fails, and slowly. */
const RECHECK_MS = 10_000;

export function Doctor({ outbox, ask, rights }: ViewProps) {
  const query = useQuery(
    'doctor',
    () => ask('doctor', {}),
    ({ healthy }) => (healthy ? undefined : RECHECK_MS),
  );
  return (
    <Loaded query={query}>
      {({ checks }) => {
        const [problems = [], warnings = [], passed = []] = Object.keys(LEVELS).map((level) =>
          checks.filter((check) => levelOf(check) === level),
        );
        const worstFirst = [...problems, ...warnings, ...passed];
        const level = levelOf(worstFirst[0] as Check);
        const failed = checks.filter(({ status }) => status === 'failed').length;
        return (
          <>
            <Notice tone={level} title={LEVELS[level]}>
              {failed > 0 && `${count(failed, 'check')} failed. `}
              {passed.length} of {count(checks.length, 'check')} passed. They change nothing.
            </Notice>
            <Card title="Checks">
              {worstFirst.map((check) => (
                <article key={check.name + check.detail} class="check">
                  <Level level={levelOf(check)} paused={check.cause === 'paused'} />
                  <h3>{check.name}</h3>
                  <div>
                    <Text>{check.detail}</Text>
                    <Remedy {...check} />
                    <NextStep outbox={outbox} next={check.next} mayChange={rights.change} />
                  </div>
                </article>
              ))}
            </Card>
          </>
        );
      }}
    </Loaded>
  );
}
