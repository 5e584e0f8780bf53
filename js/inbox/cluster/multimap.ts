/** A map from a key to a set of values. A key is removed with its last value. */
export class Multimap<Key, Value> {
  readonly #valuesByKey = new Map<Key, Set<Value>>();

  /** The number of keys. */
  get size(): number {
    return this.#valuesByKey.size;
  }

  /** Returns a function that removes `value`. */
  add(key: Key, value: Value): () => void {
    const values = this.#valuesByKey.get(key) ?? new Set();
    this.#valuesByKey.set(key, values.add(value));
    return () => {
      if (values.delete(value) && values.size === 0) this.#valuesByKey.delete(key);
    };
  }

  has(key: Key): boolean {
    return this.#valuesByKey.has(key);
  }

  get(key: Key): Iterable<Value> {
    return this.#valuesByKey.get(key) ?? [];
  }

  keys(): Iterable<Key> {
    return this.#valuesByKey.keys();
  }

  values(): Value[] {
    return [...this.#valuesByKey.values()].flatMap((values) => [...values]);
  }
}
