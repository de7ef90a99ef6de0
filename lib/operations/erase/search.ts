// The command and the console share this, so it imports nothing that a browser lacks.
import type { Ask, RequestInput } from '../perform.ts';
import type { ErasePreview, Tally } from './preview.ts';

/** Takes every step of an erasure's preview. */
export async function searchAll(
  ask: Ask,
  chosen: RequestInput<'previewErase'>,
  show?: (progress: string) => void,
): Promise<ErasePreview> {
  for (let tally: Tally | undefined; ; ) {
    show?.(tally ? `Searching the archive, at ${/day=([^/]*)/.exec(tally.after ?? '')?.[1]}…` : 'Searching…');
    const step = await ask('previewErase', { ...chosen, tally });
    if (!('tally' in step)) return step;
    ({ tally } = step);
  }
}
