import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { messageOf, OutboxError } from './errors.ts';

/** Reads a JSON file that a person wrote. `what` names it in errors: "mapping file", "config file". */
export function readJsonFile(path: string, what: string): unknown {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new OutboxError('BAD_FILE', `The ${what} ${path} cannot be read: ${messageOf(error)}.`, 'Check the path.');
  }
  return parseJsonFile(bytes, path, what).value;
}

/** The same for a file that has been read. `text` keeps every digit of a number that `value` rounds. */
export function parseJsonFile(bytes: Buffer, path: string, what: string): { text: string; value: unknown } {
  if (!isUtf8(bytes)) {
    throw new OutboxError(
      'BAD_FILE',
      `The ${what} ${path} is not UTF-8 text.`,
      'Save it as UTF-8, not UTF-16 or ANSI.',
    );
  }
  // Unlike Buffer's toString, TextDecoder drops a byte order mark.
  const text = new TextDecoder().decode(bytes);
  try {
    return { text, value: JSON.parse(text) };
  } catch (error) {
    if (text.includes('\0')) {
      const problem = `The ${what} ${path} holds NUL bytes, as a file in UTF-16 or UTF-32 does.`;
      throw new OutboxError('BAD_FILE', problem, 'Save it as UTF-8.');
    }
    const cause = messageOf(error)
      .replace(/position (\d+).*/, (_, position) => `line ${text.slice(0, Number(position)).split('\n').length}`)
      .replace(/\s+/g, ' ');
    const remedy = 'JSON needs double quotes, and allows no comments and no comma before } or ].';
    throw new OutboxError('BAD_FILE', `The ${what} ${path} is not valid JSON: ${cause}.`, remedy);
  }
}
