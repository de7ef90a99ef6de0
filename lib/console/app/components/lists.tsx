import { useRef, useState } from 'preact/hooks';
import { queryOf } from '../router.ts';

export interface Selection<Item> {
  readonly selected: readonly Item[];
  /** A checkbox for one item, or for all of them. */
  checkbox(label: string, item?: Item): preact.JSX.Element;
}

/** Tracks which of `items` are ticked. One that is no longer listed is no longer selected. */
export function useSelection<Item>(items: readonly Item[], keyOf: (item: Item) => string): Selection<Item> {
  const [keys, setKeys] = useState<ReadonlySet<string>>(new Set());
  return {
    selected: items.filter((item) => keys.has(keyOf(item))),
    checkbox(label, item) {
      const covered = (item === undefined ? items : [item]).map(keyOf);
      const checked = covered.length > 0 && covered.every((key) => keys.has(key));
      const toggle = () =>
        setKeys(new Set(checked ? [...keys].filter((key) => !covered.includes(key)) : [...keys, ...covered]));
      return <input type="checkbox" aria-label={label} checked={checked} onChange={toggle} />;
    },
  };
}

/**
 * Keeps polled items in their places while the pointer or the keyboard's focus is in a list of the class `steady`, so
 * that a click lands on what was aimed at. New items go last. A change of `sorting` applies at once.
 */
export function useSteadyOrder<Item>(items: readonly Item[], keyOf: (item: Item) => string, sorting = ''): Item[] {
  const shown = useRef({ sorting, places: new Map<string, number>() });
  const { places } = shown.current;
  const held = sorting === shown.current.sorting && document.querySelector('.steady:hover, .steady :focus-visible');
  const place = (item: Item): number => (held ? (places.get(keyOf(item)) ?? places.size) : 0);
  const ordered = items.toSorted((a, b) => place(a) - place(b));
  shown.current = { sorting, places: new Map(ordered.map((item, index) => [keyOf(item), index])) };
  return ordered;
}

/** Where in a list the view's URL points. */
export const cursorOf = (params: URLSearchParams) => ({
  after: params.get('after') ?? undefined,
  before: params.get('before') ?? undefined,
});

export function Pages(props: { params: URLSearchParams; next: string | null; previous?: string | null }) {
  const { params, next, previous } = props;
  const { after, before, ...filters } = Object.fromEntries(params);
  if (!(after || before || next || previous)) return null;
  const link = (label: string, cursor: Record<string, string>) => (
    <a class="button" href={`${location.pathname}?${queryOf({ ...filters, ...cursor })}`}>
      {label}
    </a>
  );
  return (
    <footer>
      <div class="actions">
        {previous && link('Previous page', { before: previous })}
        {(after || before) && link('Back to the start', {})}
      </div>
      {next && link('Next page', { after: next })}
    </footer>
  );
}
