import { useMemo, useRef, useState } from 'preact/hooks';
import { OutboxError } from '../../errors.ts';
import type { Shown } from '../../operations/show.ts';
import { readPayload } from '../../operations/steps.ts';
import { count, size } from '../../operations/wording.ts';
import { reasonIn, scopeOf } from './actions.tsx';
import { askOf, keyOf, type OutboxRef } from './api.ts';
import type { Action } from './components/action-dialog.tsx';
import { Text } from './components/basics.tsx';
import { formatJson } from './format.ts';
import {
  applyEdit,
  asShown,
  base64Of,
  bytesOf,
  type Content,
  download,
  editable,
  findJsonError,
  sameBytes,
} from './payload.ts';

/** A repair in the making. It outlives the dialog, so that closing that loses no edit. */
interface Draft {
  readonly original: Content;
  content: Content;
}

interface Props {
  readonly draft: Draft;
  readonly id: string;
  readonly maxBytes: number;
  /** Whether the column takes nothing but JSON. */
  readonly json: boolean;
}

function PayloadEditor({ draft, id, maxBytes, json }: Props) {
  const area = useRef<HTMLTextAreaElement>(null);
  const [content, setContent] = useState(draft.content);
  const [upload, setUpload] = useState('');
  const wasJson = useMemo(() => json || !findJsonError(draft.original), [draft]);
  const error = useMemo(() => (wasJson ? findJsonError(content) : undefined), [content]);

  function change(next: Content, note = ''): void {
    draft.content = next;
    setContent(next);
    setUpload(note);
  }
  async function read(input: HTMLInputElement): Promise<void> {
    const [file] = input.files ?? [];
    if (!file) return;
    if (file.size > maxBytes) setUpload(`${file.name} is over the limit of ${size(maxBytes)}, and was not read.`);
    else change(editable(new Uint8Array(await file.arrayBuffer())), `Read from ${file.name}.`);
    // The same file can then be chosen again, once it has been corrected.
    input.value = '';
  }
  function showError(): void {
    area.current?.setSelectionRange(error?.offset ?? 0, (error?.offset ?? 0) + 1);
    area.current?.focus();
  }

  return (
    <>
      {typeof content === 'string' ? (
        <label>
          New payload
          <textarea
            ref={area}
            rows={14}
            spellcheck={false}
            autocapitalize="none"
            value={asShown(content)}
            onInput={(event) => change(applyEdit(content, event.currentTarget.value))}
          />
        </label>
      ) : (
        <p>This payload is too large to edit here, or is not text. Download it, correct the file, and upload that.</p>
      )}
      <output class="muted">
        <Text>{upload}</Text> {count(bytesOf(content).length, 'byte')}
        {content === draft.original ? ', unchanged.' : '. This tab keeps your edits if you close the dialog.'}
        {error && (
          <p class="alarming">
            {error.message}{' '}
            {typeof content === 'string' && (
              <button type="button" class="link" onClick={showError}>
                Show me
              </button>
            )}
          </p>
        )}
      </output>
      {error && !json && (
        <label class="inline">
          <input type="checkbox" required /> Store it, although the old payload was JSON and this is not
        </label>
      )}
      <div class="actions">
        <button type="button" onClick={() => download(id, bytesOf(content))}>
          Download
        </button>
        <label class="button upload">
          Upload a file
          <input type="file" onChange={(event) => read(event.currentTarget)} />
        </label>
        {content !== draft.original && (
          <button type="button" onClick={() => change(draft.original)}>
            Undo all edits
          </button>
        )}
      </div>
    </>
  );
}

const drafts = new Map<string, Draft>();
const same = (a: Content, b: Content): boolean => sameBytes(bytesOf(a), bytesOf(b));
const refusal = (problem: string) => new OutboxError('BAD_EVENT', problem, 'Nothing was changed.');

addEventListener('beforeunload', (event) => {
  if ([...drafts.values()].some(({ original, content }) => content !== original)) event.preventDefault();
});

/** Only for a column that stores no white space. */
function indented(content: Content): Content {
  const tokens = typeof content === 'string' ? formatJson(content) : undefined;
  const result = tokens && editable(bytesOf(tokens.map(({ text }) => text).join('')));
  return typeof result === 'string' ? result : content;
}

export const repair = (outbox: OutboxRef, { id, payloadKind }: Shown): Action => ({
  verb: 'Repair and retry',
  scope: scopeOf([outbox], { ids: [id] }),
  async plan() {
    const ask = askOf(outbox);
    // The preview comes first, so that the repair is refused if the payload changes after it was read.
    const { consequence, request, maxBytes, keepsWhitespace } = await ask('previewRepair', { id });
    const stored = editable(await readPayload(ask, { id }));
    const original = keepsWhitespace ? stored : indented(stored);
    const key = keyOf(outbox) + id;
    const earlier = drafts.get(key);
    const draft = earlier && same(earlier.original, original) ? earlier : { original, content: original };
    drafts.set(key, draft);
    const json = payloadKind === 'json';
    /** The same payload is the same change, so that trying again after a lost reply reports the first outcome. */
    const changes = new Map<Content, string>();
    return {
      question: 'Replace the payload of 1 event?',
      consequences: [consequence],
      total: 1,
      fields: <PayloadEditor draft={draft} id={id} maxBytes={maxBytes} json={json} />,
      async run({ form }) {
        const { content } = draft;
        const error = json && findJsonError(content);
        if (error) throw refusal(error.message);
        if (same(content, original)) throw refusal('The payload is as it was. To send it as it is, use Retry.');
        const change = changes.get(content) ?? crypto.randomUUID();
        changes.set(content, change);
        const payload = base64Of(bytesOf(content));
        const outcome = await ask('repair', {
          ...request,
          change,
          reason: reasonIn(form),
          payload,
          encoding: 'base64',
        });
        drafts.delete(key);
        return { ...outcome, summary: 'Repaired 1 event, and retried it.' };
      },
    };
  },
});
