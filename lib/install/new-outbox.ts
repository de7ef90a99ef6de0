import { OutboxError } from '../errors.ts';
import { splitTableName } from '../postgres/catalogue.ts';
import { defaultTable } from '../table/default-table.ts';
import { Layout } from '../table/layout.ts';
import { DEFAULT_MAPPING } from '../table/mapping.ts';
import { isPattern } from '../table/pattern.ts';
import { TAKE_MIGRATION_LOCK } from './apply/locks.ts';
import { assertValidName } from './checks/preflight.ts';
import { createIfMissing } from './plan/change.ts';
import { derivedNumber } from './plan/identity.ts';
import { blankState } from './plan/state.ts';
import { changesOf, plan } from './plan/steps.ts';
import { comment, printChanges } from './print.ts';
import { SHARED_SCHEMA } from './schema/shared.ts';

export interface NewOutboxOptions {
  /** With no schema, it is in `public`. */
  readonly table: string;
  /** @default true */
  readonly commitOrder?: boolean;
}

/** A default table whose number comes from its name, so that no database has to be asked which numbers are free. */
export function newOutboxLayout(table: string): Layout {
  if (isPattern(table)) {
    throw new OutboxError('BAD_SETTING', `${table} is a pattern, and this makes one table.`, 'Name it with --table.');
  }
  const { schema, name } = splitTableName(table);
  const place = { schema: schema ?? 'public', name };
  assertValidName(place, table);
  return new Layout(derivedNumber(place), defaultTable(place), DEFAULT_MAPPING);
}

/** The SQL that creates an outbox inside the caller's transaction, beside any that the database has. */
export function outboxSchema({ table, commitOrder = true }: NewOutboxOptions): string {
  const layout = newOutboxLayout(table);
  const { number, relation } = layout;
  const header = `Creates the outbox ${relation} for outbox-relay. Run it in one transaction, as the table's owner.`;
  const preparations = [
    {
      purpose: `wait for any other migration, and ${SHARED_SCHEMA.purpose}`,
      statements: [TAKE_MIGRATION_LOCK, createIfMissing(SHARED_SCHEMA)],
    },
    {
      purpose: 'forget an earlier table of this name, as when a test database is reset by dropping its tables',
      statements: [
        `delete from outbox_relay.outboxes where number = ${number} and not exists (select from pg_class where oid = relation)`,
      ],
    },
  ];
  return `${comment(header)}\n${printChanges([...preparations, ...changesOf(plan(blankState(layout, commitOrder)))])}`;
}
