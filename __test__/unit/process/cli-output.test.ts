// Parsing of arbitrary CLI output, and backpressure when the stream's consumer is slow.

import { describe, expect, it, vi } from "vitest";
import { collectItems, waitForever } from "../../support/async.js";
import { createAllowHandler, createDenyHandler } from "../../support/callbacks.js";
import { createTempFile } from "../../support/files.js";
import { createFaultyCliOptions, getFixturePath, runNode } from "../../support/processes.js";
import { createSeededRandom } from "../../support/random.js";
import { captureWarnings, openSession, readUntilResult } from "../../support/session.js";

const RESULT_LINE = '{"type":"result"}';

/** Resolves to the events parsed from the stdout content `bytes`, which must include a `result` event. */
async function parseCliOutput(bytes, env = {}) {
  const session = await openSession(createFaultyCliOptions("writeFile", { FILE: createTempFile(bytes), ...env }));
  await session.send("go");
  return collectItems(session.stream());
}

async function runSingleTurn(options) {
  const session = await openSession(options);
  await session.send("go");
  return readUntilResult(session);
}

/** Generates `count` deterministic JSON lines. The key set is small so that object shapes repeat. */
function generateJsonLines(count) {
  const getRandomInteger = createSeededRandom(7);
  const pickRandom = (choices) => choices[getRandomInteger(choices.length)];
  const keys = ['"a"', '"type"', '"__proto__"', '"10"', '"2"', '"é"', '"\\u0061"', '"\\ud800"', '""', '"x\\"type"'];
  const longStrings = ["x", "é", "😀\\n", "\\ud800", "\\u00e9\\\\"].map((piece) => `"${piece.repeat(1100)}"`);
  const scalars = [
    "0",
    "-0",
    "1e999",
    "-1.5E-3",
    "12345678901234567890",
    "null",
    "true",
    '"s"',
    '"\\":"',
    '"\u2028"',
    ...longStrings,
  ];
  const generateList = (generateItem) =>
    Array.from({ length: pickRandom([0, 1, 1, 2, 3]) }, generateItem).join(pickRandom([",", ",", " , "]));
  const generateObject = (depth) =>
    `{${generateList(() => `${pickRandom(keys)}${pickRandom([":", ":", " :\t"])}${generateValue(depth + 1)}`)}}`;
  const generateArray = (depth) => `[${generateList(() => generateValue(depth + 1))}]`;
  const generateScalar = () => pickRandom(scalars);
  const generateValue = (depth) =>
    pickRandom(depth > 3 ? [generateScalar] : [generateScalar, generateScalar, generateObject, generateArray])(depth);
  return Array.from({ length: count }, () => generateObject(0));
}

describe("lines", () => {
  it.each(["1", "7", "100000"])(
    "are reassembled, with any line ending, when written %s bytes at a time",
    async (CHUNK_SIZE) => {
      const text = `{"type":"a","t":"é😀\u2028"}\r\n\n  \r\n${RESULT_LINE}\n{"type":"last"}`;
      expect(await parseCliOutput(text, { CHUNK_SIZE })).toEqual([
        { type: "a", t: "é😀\u2028" },
        { type: "result" },
        { type: "last" },
      ]);
    },
  );

  it("that are not JSON objects become parse_error events, and do not affect adjacent lines", async () => {
    const malformedLines = [
      "Welcome to Cortex Code!",
      "null",
      "[1]",
      '"text"',
      '{"type":"a"',
      '{"n":01}',
      '{"a":"x""y"}',
      '{"a":"\\q"}',
      "{} {}",
    ];
    const events = await parseCliOutput(
      [...malformedLines.flatMap((line) => [line, '{"n":1}']), RESULT_LINE].join("\n"),
    );
    const expected = malformedLines.flatMap((raw) => [
      { type: "parse_error", raw, error: expect.any(String) },
      { n: 1 },
    ]);
    expect(events).toEqual([...expected, { type: "result" }]);
  });

  it("are parsed exactly as JSON.parse parses them", async () => {
    const deeplyNestedLine = `{"type":"deep","v":${"[".repeat(300)}1${"]".repeat(300)}}`;
    const lines = [deeplyNestedLine, ...generateJsonLines(4000), RESULT_LINE];
    const events = await parseCliOutput(lines.join("\n"));
    // `describeValue` captures key order, own `__proto__` keys, prototypes, -0 and getters.
    const describeValue = (value) =>
      typeof value === "object" && value
        ? [
            Object.getPrototypeOf(value).constructor.name,
            Object.entries(Object.getOwnPropertyDescriptors(value)).map(([key, { value }]) => [
              key,
              describeValue(value),
            ]),
          ]
        : value;
    expect(events.map(describeValue)).toEqual(lines.map((line) => describeValue(JSON.parse(line))));
  });

  it("never share objects between events of one shape", async () => {
    const [first, second] = await parseCliOutput(`{"a":{"b":[]}}\n{"a":{"b":[]}}\n${RESULT_LINE}`);
    first.a.b.push(1);
    expect(second).toEqual({ a: { b: [] } });
  });

  it("with invalid UTF-8 are decoded as Node decodes them", async () => {
    const bytes = Buffer.concat([Buffer.from('{"t":"a'), Buffer.from([0xff, 0xc3]), Buffer.from(`"}\n${RESULT_LINE}`)]);
    expect((await parseCliOutput(bytes))[0]).toEqual({ t: "a\ufffd\ufffd" });
  });

  it("of 32 MB are not truncated", async () => {
    const [largeEvent] = await runSingleTurn(createFaultyCliOptions("writeLargeLine"));
    expect(largeEvent.text === "é\n".repeat(8 * 1024 * 1024)).toBe(true);
  });

  it("that exceed the size limit are reported and skipped", async () => {
    const session = await openSession(createFaultyCliOptions("writeOversizedLine"));
    await session.send("go");
    const { value } = await session.stream().next();
    expect(value).toMatchObject({ type: "parse_error", error: expect.stringContaining("128 MiB") });
    process.kill(session.pid, "SIGUSR2");
    expect(await readUntilResult(session)).toEqual([{ type: "result" }]);
  });
});

describe("while the stream has no consumer", () => {
  it("a request that follows 20,000 events is answered", async () => {
    const canUseTool = createAllowHandler();
    const session = await openSession({ ...createFaultyCliOptions("sendRequestAfterEvents"), canUseTool });
    await session.send("go");
    await expect.poll(() => canUseTool).toHaveBeenCalled();
    const events = await readUntilResult(session);
    expect(events.pop().report.response.behavior).toBe("allow");
    expect(events.map(({ n }) => n)).toEqual([...Array(20_000).keys()]);
  });

  it("500 MB of output cause backpressure, with one warning, bounded memory and no lost event", async () => {
    const { orderedEventCount, rssGrowthMb, warnings } = JSON.parse(
      await runNode(getFixturePath("hosts/scenario-host.cjs"), "stallReader"),
    );
    expect(orderedEventCount).toBe(500 * 16);
    expect(rssGrowthMb).toBeLessThan(200);
    expect(warnings).toEqual([expect.stringContaining("64 MiB")]);
  });

  it("a control method reads past the buffer limit for its response, up to a hard limit", async () => {
    const warnings = captureWarnings();
    const session = await openSession(createFaultyCliOptions("floodStdout", { MEGABYTES: "200" }));
    await session.send("go");
    await expect.poll(() => warnings).toHaveLength(1);
    await session.setModel("answered past the first limit");
    await expect
      .poll(() => session.setModel("m").catch(({ code }) => code), { interval: 0, timeout: 50_000 })
      .toBe("STREAM_UNREAD");
    expect(await readUntilResult(session)).toHaveLength(200 * 16 + 1);
  });

  it("50 MB of stderr do not block the CLI, and the retained amount is bounded", async () => {
    const [stderr, canUseTool] = [vi.fn(), createDenyHandler()];
    const session = await openSession({ ...createFaultyCliOptions("floodStderr"), stderr, canUseTool });
    await session.send("go");
    // The CLI sends its permission request only after it has written all 50 MB.
    await expect.poll(() => canUseTool, { timeout: 50_000 }).toHaveBeenCalled();
    expect(stderr).toHaveBeenCalled();
    const retainedLength = (await readUntilResult(session)).reduce((sum, { data = "" }) => sum + data.length, 0);
    expect(retainedLength).toBeGreaterThan(2 ** 20);
    expect(retainedLength).toBeLessThan(25 * 2 ** 20);
  });
});

describe("invalid requests", () => {
  it("receive an error if they are unknown, and a denial if they concern a tool call", async () => {
    captureWarnings();
    const { report } = (
      await runSingleTurn({
        ...createFaultyCliOptions("sendInvalidRequests"),
        canUseTool: createAllowHandler(),
        allowedTools: ["Bash"],
      })
    ).at(-1);
    expect(report).toMatchObject({
      unknown: { subtype: "error", error: expect.stringContaining("brand_new") },
      missingToolName: { response: { behavior: "deny" } },
      missingInput: { response: { behavior: "deny" } },
      missingHookInput: { response: { decision: "block" } },
      unknownCallbackId: { subtype: "error" },
    });
  });

  it("are denied if they share an id, because one reply would apply to both", async () => {
    const { report } = (
      await runSingleTurn({ ...createFaultyCliOptions("reuseRequestId"), canUseTool: waitForever })
    ).at(-1);
    expect(report.response.behavior).toBe("deny");
  });
});
