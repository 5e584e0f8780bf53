// Every relative link in the documentation resolves, and README.md links to every page in docs/.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";

const root = join(__dirname, "../../..");
const docs = readdirSync(join(root, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []));
const readProse = (page) => readFileSync(join(root, page), "utf8").replace(/^```.*?^```/gms, "");
const extractLinks = (page) => [...readProse(page).matchAll(/\]\((?!https:)([^)\s]+)\)/g)].map(([, link]) => link);

/** Returns the anchors that GitHub generates for the headings of `page`. */
const extractAnchors = (page) =>
  [...readProse(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

it.each(["README.md", "CONTRIBUTING.md", "CHANGELOG.md", ...docs])("%s has no broken link", (page) => {
  const brokenLinks = extractLinks(page).filter((link) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(root, target)) || (anchor !== undefined && !extractAnchors(target).includes(anchor));
  });
  expect(brokenLinks).toEqual([]);
});

it("the README links to every page", () => {
  expect(extractLinks("README.md")).toEqual(expect.arrayContaining(docs));
});

it("each test that docs/security.md cites has that title in the linked file", () => {
  const citations = [...readProse("docs/security.md").matchAll(/\[([^\]]+)\]\(\.\.\/(__test__\/[^)]+)\)/g)];
  expect(citations.length).toBeGreaterThan(10);
  const missingTests = citations.filter(
    ([, title, file]) => !readFileSync(join(root, file), "utf8").includes(`"${title}",`),
  );
  expect(missingTests.map(([citation]) => citation)).toEqual([]);
});
