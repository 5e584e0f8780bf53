/** Returns a deterministic Lehmer generator for `seed`. Each call yields an integer in `[0, upperBound)`. */
export function createSeededRandom(seed) {
  let state = (seed * 2654435761) % 2147483647 || 1;
  return (upperBound) => {
    state = (state * 48271) % 2147483647;
    return Math.floor((state / 2147483647) * upperBound);
  };
}
