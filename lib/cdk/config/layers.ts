import { valueAt } from '../../settings.ts';
import { isObject, type Path } from '../mistakes.ts';

/** Objects whose keys are overridden one by one. Anything else, a mapping too, is replaced whole. */
const MERGED = ['vpc', 'database', 'alarmThresholds', 'tags'];

/** Several places in the file that are read as one object, each overriding those before it. */
export class Layers {
  readonly value: Record<string, unknown> = Object.create(null);

  /** `home` is the layer in which a missing key is reported. */
  constructor(
    private readonly file: unknown,
    private readonly paths: readonly Path[],
    private readonly home: Path,
  ) {
    for (const layer of paths.map((path) => valueAt(file, path)).filter(isObject)) {
      for (const [key, value] of Object.entries(layer)) {
        const earlier = this.value[key];
        const merges = MERGED.includes(key) && isObject(earlier) && isObject(value);
        this.value[key] = merges ? { ...earlier, ...value } : value;
      }
    }
  }

  /** Where in the file the value at `keys` was written. */
  placeOf(keys: Path): Path {
    const layer = this.paths.findLast((path) => valueAt(this.file, [...path, ...keys]) !== undefined);
    return [...(layer ?? this.home), ...keys];
  }
}
