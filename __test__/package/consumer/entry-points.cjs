// For each entry point, prints the names that `require` exports and the subset that `import` exports with an identical
// value.

const { name, exports: entries } = require("cortex-code-agent-sdk/package.json");

async function main() {
  const report = {};
  for (const entry of Object.keys(entries).filter((entry) => !entry.endsWith(".json"))) {
    const required = require(name + entry.slice(1));
    const imported = await import(name + entry.slice(1));
    const names = Object.keys(required);
    report[entry] = { required: names, imported: names.filter((key) => imported[key] === required[key]) };
  }
  console.log(JSON.stringify(report));
}

main();
