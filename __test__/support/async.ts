export const waitForever = () => new Promise(() => {});

export function createDeferred() {
  const deferred = {};
  deferred.promise = new Promise((resolve, reject) => Object.assign(deferred, { resolve, reject }));
  return deferred;
}

export async function collectItems(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}
