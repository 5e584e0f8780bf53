import { defineConfig } from "vitest/config";

const shared = { testTimeout: 60_000, hookTimeout: 60_000, expect: { poll: { timeout: 20_000, interval: 10 } } };

export default defineConfig({
  test: {
    // The built package is loaded by Node, as it is for users.
    server: { deps: { external: [/\/dist\//] } },
    projects: [
      { extends: true, test: { ...shared, name: "unit", include: ["__test__/unit/**/*.test.ts"] } },
      { extends: true, test: { ...shared, name: "integration", include: ["__test__/integration/*.test.ts"] } },
      {
        extends: true,
        test: {
          ...shared,
          name: "package",
          include: ["__test__/package/*.test.ts"],
          globalSetup: "__test__/package/support/setup.ts",
          // These install and build whole projects.
          testTimeout: 300_000,
          hookTimeout: 300_000,
        },
      },
    ],
  },
});
