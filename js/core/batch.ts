// Decodes batches of events and notifications. `src/wire/batch.rs` describes the format.

import type { Batch } from "./native.js";

type Container = Record<string, unknown>;

/** A `shape` to copy. `sources[i]` is the value index or the nested template that supplies `keys[i]`. */
interface Template {
  shape: Container;
  isArray: boolean;
  keys: string[];
  sources: (number | Template)[];
}

function compileTemplate(shape: Container): Template {
  const template: Template = { shape, isArray: Array.isArray(shape), keys: [], sources: [] };
  for (const [key, value] of Object.entries(shape)) {
    if (typeof value !== "number" && (typeof value !== "object" || value === null)) continue;
    template.keys.push(key);
    template.sources.push(typeof value === "number" ? value : compileTemplate(value as Container));
  }
  return template;
}

function instantiateTemplate({ shape, isArray, keys, sources }: Template, values: unknown[], start: number): Container {
  // Every key is already an own property of `copy`, so assigning `__proto__` does not change its prototype.
  const copy = isArray ? ((shape as unknown as unknown[]).slice() as unknown as Container) : { ...shape };
  for (let index = 0; index < keys.length; index++) {
    const source = sources[index] as number | Template;
    copy[keys[index] as string] =
      typeof source === "number" ? values[start + source] : instantiateTemplate(source, values, start);
  }
  return copy;
}

/** Returns the elements of `batch`, with its long strings inserted. */
export function decodeBatch(batch: Batch): unknown[] {
  if (typeof batch === "string") return JSON.parse(batch);
  const items: unknown[] = JSON.parse(batch[0]);
  for (let stringIndex = 1, itemIndex = 0; stringIndex < batch.length; stringIndex++) {
    itemIndex = items.indexOf(null, itemIndex);
    items[itemIndex] = batch[stringIndex];
  }
  return items;
}

export class BatchReader<Item> {
  readonly #templateSlots: { valueCount: number; template: Template }[] = [];
  #items: unknown[] = [];
  #position = 0;

  loadBatch(batch: Batch): void {
    this.#items = decodeBatch(batch);
    this.#position = 0;
  }

  /** Returns the item that starts at `items[position]`, and keeps no reference to `items`. */
  readSingleItem(items: unknown[], position: number): Item {
    this.#items = items;
    this.#position = position;
    const item = this.readItem();
    this.#items = [];
    return item as Item;
  }

  /** Returns the next item, or `undefined` at the end of the batch. */
  readItem(): Item | undefined {
    const items = this.#items;
    while (this.#position < items.length) {
      const item = items[this.#position++];
      if (typeof item === "number") {
        const { valueCount, template } = this.#templateSlots[item] as { valueCount: number; template: Template };
        const event = instantiateTemplate(template, items, this.#position);
        this.#position += valueCount;
        return event as Item;
      }
      if (!Array.isArray(item)) return item as Item;
      this.#templateSlots[item[0]] = { valueCount: item[1], template: compileTemplate(item[2]) };
    }
    if (items.length > 0) this.#items = [];
    return undefined;
  }
}
