/** Splits `items` into runs within both bounds. An item that is too large gets a run to itself. */
export function* chunks<T>(
  items: readonly T[],
  bytesOf: (item: T) => number,
  bounds: { readonly count: number; readonly bytes: number },
): Generator<T[], undefined> {
  let run: T[] = [];
  let bytes = 0;
  for (const item of items) {
    if (run.length === bounds.count || (run.length > 0 && bytes + bytesOf(item) > bounds.bytes)) {
      yield run;
      run = [];
      bytes = 0;
    }
    run.push(item);
    bytes += bytesOf(item);
  }
  if (run.length > 0) yield run;
}
