const MAX_CHUNK_SIZE = 512;

/** A sorted set of ids. It is split into chunks, so an insertion or deletion shifts at most `MAX_CHUNK_SIZE` ids. */
export class SortedIds {
  /** Invariant: no chunk is empty. */
  readonly #chunks: string[][] = [];

  get isEmpty(): boolean {
    return this.#chunks.length === 0;
  }

  add(id: string): void {
    const chunkIndex = this.#findChunkIndex(id);
    const chunk = this.#chunks[chunkIndex];
    if (!chunk) {
      this.#chunks.push([id]);
      return;
    }
    chunk.splice(findUpperBound(chunk, id, getOwnKey), 0, id);
    if (chunk.length > MAX_CHUNK_SIZE) this.#chunks.splice(chunkIndex + 1, 0, chunk.splice(MAX_CHUNK_SIZE / 2));
  }

  delete(id: string): void {
    const chunkIndex = this.#findChunkIndex(id);
    const chunk = this.#chunks[chunkIndex] ?? [];
    const index = findUpperBound(chunk, id, getOwnKey) - 1;
    if (chunk[index] !== id) return;
    if (chunk.length === 1) this.#chunks.splice(chunkIndex, 1);
    else chunk.splice(index, 1);
  }

  listAfter(id: string, limit: number): string[] {
    const ids: string[] = [];
    for (
      let chunkIndex = this.#findChunkIndex(id);
      chunkIndex < this.#chunks.length && ids.length < limit;
      chunkIndex++
    ) {
      const chunk = this.#chunks[chunkIndex] as string[];
      const start = findUpperBound(chunk, id, getOwnKey);
      ids.push(...chunk.slice(start, start + limit - ids.length));
    }
    return ids;
  }

  /** Returns the index of the last chunk whose first id is at most `id`, or 0 if there is none. */
  #findChunkIndex(id: string): number {
    return Math.max(0, findUpperBound(this.#chunks, id, (chunk) => chunk[0] as string) - 1);
  }
}

const getOwnKey = (id: string): string => id;

/** Returns the index of the first of the sorted `items` whose key is greater than `id`. */
function findUpperBound<Item>(items: Item[], id: string, getKey: (item: Item) => string): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (getKey(items[middle] as Item) <= id) low = middle + 1;
    else high = middle;
  }
  return low;
}
