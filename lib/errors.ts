/** Something that is wrong, and what to do about it. */
export interface Finding {
  readonly problem: string;
  readonly remedy: string;
}

/** A failure that the user can fix. Each `code` is stable and is listed in docs/runbook.md. */
export class OutboxError extends Error {
  override readonly name = 'OutboxError';

  constructor(
    readonly code: string,
    readonly problem: string,
    readonly remedy: string,
    options?: ErrorOptions,
  ) {
    super(`${problem} ${remedy}`, options);
  }
}

/** The `code` that PostgreSQL, Node and our own errors carry. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

export function messageOf(error: unknown): string {
  // A refused connection to a host with several addresses has a code but no message.
  return error instanceof Error ? error.message || codeOf(error) || error.name : String(error);
}

/** One line that is safe for a terminal, a log or a text column: control characters become visible escapes. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Cs}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
