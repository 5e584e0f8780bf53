// Pins stored format 1. `inbox-rows-format-1.json` has the rows that version 0.2.0 wrote in each of `FORMAT_SCENARIOS`.
// Never regenerate it: a difference means that deployed replicas can no longer share a store with this version.

import { readFileSync } from "node:fs";
import { createApprovalInbox } from "cortex-code-agent-sdk";
import { expect, test } from "vitest";
import { decodeBody, decodeState, encodeBody, encodeState } from "../../../dist/inbox/store/codec.js";
import { createDenyHandler } from "../../support/callbacks.js";
import {
  createRecordingStore,
  FORMAT_SCENARIOS,
  recordScenario,
  START_TIME,
  setCurrentTime,
} from "../../support/inbox/format-scenarios.js";
import { createAllowAnswer } from "../../support/inbox/helpers.js";
import { resumeTurn } from "../../support/inbox/paused-requests.js";
import { getFixturePath } from "../../support/processes.js";
import { captureWarnings, createScriptedCli } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

const ROWS_BY_SCENARIO = JSON.parse(readFileSync(getFixturePath("stored-formats/inbox-rows-format-1.json"), "utf8"));
const ALL_ROWS = Object.values(ROWS_BY_SCENARIO).flat();
/** Matches a UUID or the random prefix of a `callId`. */
const RANDOM_ID_PATTERN = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{16}(?=-\d)/g;

/** Replaces each random id with the index of its first occurrence, so that equal ids stay equal. */
function normalizeIds(rows) {
  const text = JSON.stringify(rows);
  const ids = [...new Set(text.match(RANDOM_ID_PATTERN))];
  return JSON.parse(text.replace(RANDOM_ID_PATTERN, (id) => `id-${ids.indexOf(id)}`));
}

/** Creates an inbox whose store contains only `row`, with the body from the first write of that request. */
function createInboxWithRow(row) {
  setCurrentTime(START_TIME);
  const { body } = ALL_ROWS.find(({ id }) => id === row.id);
  const store = createRecordingStore({ rows: new Map([[row.id, { ...row, body: row.queue && body, version: 1 }]]) });
  return { inbox: createApprovalInbox({ store }), store, request: JSON.parse(body).request };
}

test("the fixture has every stage and every state field", () => {
  const states = ALL_ROWS.map(({ state }) => JSON.parse(state));
  const listKeys = (objects) => [...new Set(objects.flatMap((object) => Object.keys(object ?? {})))].sort().join(" ");
  expect(new Set(states.map(({ stage }) => stage))).toEqual(
    new Set(["pending", "paused", "offered", "resumable", "resuming", "ended"]),
  );
  expect(listKeys(states)).toBe(
    "announceAt answer approvals by failedStarts holder outcome presumed stage taking terms ticket undone v",
  );
  expect(listKeys(states.map(({ terms }) => terms))).toBe("approvals createdAt expiresAt kind pausable requestedBy");
  expect(listKeys(states.map(({ answer }) => answer))).toBe("givenAt lossyRun result ticket");
  expect(listKeys(states.flatMap(({ approvals }) => approvals))).toBe("by message");
});

test.each(Object.keys(FORMAT_SCENARIOS))("%s: the written rows equal the fixture", async (name) => {
  expect(normalizeIds(await recordScenario(name))).toEqual(normalizeIds(ROWS_BY_SCENARIO[name]));
});

test.each(Object.keys(FORMAT_SCENARIOS))("%s: decoding and encoding reproduce each row's text", (name) => {
  for (const { state, body } of ROWS_BY_SCENARIO[name]) {
    const decodedState = decodeState(JSON.parse(state));
    expect(JSON.stringify(decodedState)).not.toContain("unknownFields");
    expect(JSON.stringify(encodeState(decodedState))).toBe(state);
    if (body) expect(JSON.stringify(encodeBody(decodeBody(JSON.parse(body))))).toBe(body);
  }
});

test.each(Object.keys(FORMAT_SCENARIOS))("%s: inbox.get reads each row", async (name) => {
  const statusByStage = {
    pending: "pending",
    offered: "pending",
    paused: "paused",
    resumable: "resumable",
    resuming: "resumable",
  };
  for (const row of ROWS_BY_SCENARIO[name]) {
    const { inbox, request } = createInboxWithRow(row);
    const { stage, approvals, answer } = JSON.parse(row.state);
    const { approvers = approvals?.map(({ by }) => by) ?? [], ...result } = answer?.result ?? {};
    const status = statusByStage[stage];
    const expected = { ...request, status, approvers, ...(status === "resumable" && { answer: result }) };
    expect(await inbox.admin.get(row.id)).toEqual(stage === "ended" ? null : expected);
  }
});

test("the saved call in a stored body is resumed with its approval", async () => {
  const row = ROWS_BY_SCENARIO["a paused call that is resumed at the third attempt"].find(({ state }) =>
    state.includes('"resumable"'),
  );
  const { inbox } = createInboxWithRow(row);
  const cli = createScriptedCli([[createBashCall("make deploy")]]);
  const options = { cliPath: cli.path, cwd: "/", connection: "prod", profile: "ops", canUseTool: createDenyHandler() };
  expect(await resumeTurn(inbox, row.id, options)).toBe(true);
  expect(cli.calls()).toMatchObject([{ ran: true }]);
});

test("a write preserves the fields that a newer version added under format 1", async () => {
  const [row] = ROWS_BY_SCENARIO["a paused plan with approvers' messages"];
  const state = JSON.parse(row.state);
  const extendedState = {
    ...state,
    added: 1,
    terms: { ...state.terms, approvals: 3, added: 2 },
    approvals: [{ by: "admin-1", added: 3 }],
  };
  const { inbox, store } = createInboxWithRow({ ...row, state: JSON.stringify(extendedState) });
  expect(await inbox.admin.respond(row.id, createAllowAnswer("admin-2"))).toBe("counted");
  expect(JSON.parse(store.writes[0].state)).toEqual({
    ...extendedState,
    approvals: [...extendedState.approvals, { by: "admin-2" }],
  });

  const resumableState = JSON.parse(ROWS_BY_SCENARIO["a paused question that is denied"].at(-1).state);
  resumableState.answer.added = 4;
  expect(encodeState(decodeState(resumableState))).toEqual(resumableState);
});

test.each([
  [{ stage: "escalated" }],
  [{ terms: null }],
  [{ approvals: null }],
  [{ approvals: [null] }],
  [{ stage: "resumable" }],
  [{ stage: "ended" }],
  [{ v: undefined }],
])("a paused state with %o is reported as malformed and is not overwritten", async (fields) => {
  captureWarnings();
  const [row] = ROWS_BY_SCENARIO["a paused question that is denied"];
  const { inbox, store } = createInboxWithRow({
    ...row,
    state: JSON.stringify({ ...JSON.parse(row.state), ...fields }),
  });
  await expect(inbox.admin.respond(row.id, { behavior: "deny" })).rejects.toMatchObject({
    code: "INBOX_UNAVAILABLE",
    message: expect.stringContaining(`${row.id} is malformed in the store: its state`),
  });
  expect(store.writes).toEqual([]);
});
