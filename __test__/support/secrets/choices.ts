import { createSeededRandom } from "../random.js";

/** Seeded random choices for the generators of projects, policies and commands. */
export function createChoices(seed) {
  const nextInteger = createSeededRandom(seed);
  const pickItem = (items) => items[nextInteger(items.length)];
  const drawBoolean = (percent) => nextInteger(100) < percent;
  /** Up to `maxCount` distinct items, in random order. */
  const pickItems = (items, maxCount) => [
    ...new Set(Array.from({ length: nextInteger(maxCount + 1) }, () => pickItem(items))),
  ];
  return { pickItem, pickItems, drawBoolean };
}
