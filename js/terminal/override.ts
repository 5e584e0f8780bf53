// The host program shares its streams with the prompt, so an open prompt temporarily overrides some stream methods.

/** Assigns `methods` to `target`. Returns a function that restores the original own properties. */
export function overrideMethods(target: object, methods: Record<string, (...args: never[]) => unknown>): () => void {
  const originalDescriptors = Object.keys(methods).map(
    (name) => [name, Object.getOwnPropertyDescriptor(target, name)] as const,
  );
  Object.assign(target, methods);
  return () => {
    for (const [name, descriptor] of originalDescriptors) {
      if (descriptor) Object.defineProperty(target, name, descriptor);
      else Reflect.deleteProperty(target, name);
    }
  };
}
