import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createScriptedCli } from "../support/session.js";
import { createBashCall, createFetchCall, createSqlCall, createWriteCall } from "../support/tool-calls.js";
import { startWebExample } from "../support/web.js";

let browser: Browser;
beforeAll(async () => {
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((directory) => [join(directory, "chromium"), join(directory, "chromium-browser")])
    .find((path) => existsSync(path));
  if (!executablePath) throw new Error("Neither chromium nor chromium-browser is on PATH.");
  browser = await chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
  });
});
afterAll(() => browser?.close());

const MOBILE_CONTEXT_OPTIONS = { viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true };

/** Opens `url` in a new page of `context`, or of a new browser context. */
async function openTab(url, context = undefined) {
  const page = await (context ?? browser).newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(url);
  const getButton = (name) => page.getByRole("button", { name, exact: true }).first();
  return {
    page,
    getButton,
    clickButton: (name) => getButton(name).click(),
    waitForText: (selector, text) =>
      expect.poll(async () => (await page.locator(selector).allInnerTexts()).join("\n")).toContain(text),
    async sendMessage(text) {
      await page.getByLabel("Plan first").uncheck();
      await page.getByLabel("Message").fill(text);
      await getButton("Send").click();
    },
    /**
     * Clicks the button's position, and again as soon as `changedSelector` matches. Runs in the page, so the second
     * click has no protocol latency.
     */
    async doubleClickButton(name, changedSelector) {
      await getButton(name).click({ trial: true });
      await getButton(name).evaluate(async (element, selector) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        const clickCenter = () => document.elementFromPoint(x + width / 2, y + height / 2).click();
        clickCenter();
        await new Promise((resolve) => {
          const observer = new MutationObserver(() => document.querySelector(selector) && resolve());
          observer.observe(document.body, { subtree: true, childList: true });
        });
        clickCenter();
      }, changedSelector);
    },
  };
}

async function createBrowserContext(options = {}) {
  const context = await browser.newContext(options);
  onTestFinished(() => context.close());
  return context;
}

/** Starts the example with `--real` and a scripted CLI that runs `steps`, and sends the first message. */
async function startConversation(steps, { context = undefined, laterTurns = [] } = {}) {
  const cli = createScriptedCli([steps, ...laterTurns]);
  const startServer = (...args) => startWebExample(["--real", ...args], { CORTEX_CODE_CLI_PATH: cli.path });
  const { url, stopServer } = await startServer();
  const tab = await openTab(url, context);
  await tab.sendMessage("go");
  return { ...tab, cli, url, stopServer, restartServer: () => startServer("--port", new URL(url).port) };
}

const isInViewport = (locator) =>
  locator.evaluate((element) => {
    const { x, y } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + 8, y + 8));
  });

test("a user answers questions, approves a plan, reloads, allows calls and denies a call", async () => {
  const { page, clickButton, waitForText } = await openTab((await startWebExample()).url);
  await waitForText("#cli", "Scripted CLI");
  await clickButton("Send");

  await clickButton("Answer");
  await waitForText("#notice", "Answer each question");
  expect(await page.locator(".option").count()).toBe(4);
  await page.getByLabel("Subtract them").check();
  await page.getByLabel("Unit tests").check();
  await page.getByLabel("Something else").last().fill("Lint");
  await clickButton("Answer");
  await waitForText(".call-note", "Which checks should I run? Unit tests, Lint");

  await waitForText(".card", "2. Run the tests.");
  await clickButton("Approve");

  await waitForText(".card ins", "count_if(refunded > 0)");
  const before = await page.locator("#transcript").textContent();
  await page.reload();
  await waitForText(".card del", "sum(total) as revenue");
  expect(await page.locator("#transcript").textContent()).toBe(before);
  expect(await page.locator(".card").count()).toBe(1);
  await clickButton("Allow once");

  await waitForText(".card", "dbt test");
  await clickButton("Allow once");
  await page.locator(".done summary", { hasText: "dbt test" }).click();
  await waitForText(".output", "12 passing");

  await waitForText(".card", "drop table");
  await page.getByLabel("Reason").fill("Keep the backup.");
  await clickButton("Deny");
  await waitForText(".denied .call-note", "Keep the backup.");
  await waitForText("#status", "Ready");
  await waitForText("#decisions", "Denied by you");
});

test("a plan can be rejected with a message", async () => {
  const { page, clickButton, waitForText, cli } = await startConversation([{ plan: "Drop it all." }]);
  await page.getByLabel("What should change?").fill("Drop less.");
  await clickButton("Keep planning");
  await waitForText("#status", "Ready");
  expect(cli.calls()).toMatchObject([{ ran: false, told: "Drop less." }]);
});

test("allow always skips the prompt for an identical call, and the grant can be revoked", async () => {
  const { page, clickButton, waitForText, cli } = await startConversation([
    createBashCall("npm test"),
    createBashCall("npm test"),
  ]);
  await clickButton("Allow always");
  await waitForText("#status", "Ready");
  expect(cli.calls()).toMatchObject([{ ran: true }, { ran: true }]);
  await waitForText("#grants", "Bash(npm test");
  await clickButton("Revoke");
  await expect.poll(() => page.locator("#grants li").count()).toBe(0);
});

test("a card offers widerRule, and the server ignores a rule that the request did not suggest", async () => {
  const createInsertCall = (table) => createSqlCall(`insert into prod.sales.${table} values (1)`);
  const { page, clickButton, waitForText, cli } = await startConversation([
    createInsertCall("a"),
    createInsertCall("b"),
    createBashCall("make"),
    createBashCall("make"),
  ]);
  await waitForText(".card h3", "Inserts into PROD.SALES.A");
  await clickButton("Allow all like it");
  await waitForText(".card", "make");
  await page.route("**/answer?*", (route) =>
    route.continue({ postData: { ...route.request().postDataJSON(), remember: "Bash" } }),
  );
  await clickButton("Allow always");
  await expect.poll(() => page.locator(".call.done").count()).toBe(3);
  await clickButton("Deny");
  await waitForText("#status", "Ready");
  expect(cli.calls().map(({ ran }) => ran)).toEqual([true, true, true, false]);
});

test("markup and hidden characters from the agent are escaped", async () => {
  const text = "<img src=x><b>bold</b>\u202Etxt";
  const { page, waitForText } = await startConversation([text, createBashCall(`echo ${text}`)]);
  await waitForText(".message.agent", "<img src=x><b>bold</b><U+202E>txt");
  await waitForText(".card", "echo <img src=x><b>bold</b><U+202E>txt");
  expect(await page.locator("img").count()).toBe(0);
});

test("a card is removed from every tab when it is answered or the turn is interrupted", async () => {
  const firstTab = await startConversation([createBashCall("make one"), createBashCall("make two")]);
  const secondTab = await openTab(firstTab.url);
  await secondTab.clickButton("Allow once");
  await firstTab.waitForText(".card", "make two");
  await firstTab.clickButton("Stop");
  await secondTab.waitForText("#status", "Ready");
  for (const { page } of [firstTab, secondTab]) await expect.poll(() => page.locator(".card").count()).toBe(0);
  expect(firstTab.cli.calls()).toMatchObject([{ ran: true }, { ran: false }]);
});

test("after the CLI crashes, the next message resumes the conversation in a new CLI process", async () => {
  const { waitForText, sendMessage, cli, page } = await startConversation(["Hello."], { laterTurns: [[{ exit: 3 }]] });
  await waitForText(".message.agent", "Hello.");
  await sendMessage("crash");
  await waitForText(".message.error", "Send a message to start the agent again.");
  await waitForText("#status", "Ended");
  await sendMessage("again");
  await expect.poll(() => page.locator(".message.agent").allInnerTexts()).toEqual(["Hello.", "Hello."]);
  expect(cli.launches().map(({ args }) => args.includes("--resume"))).toEqual([false, true]);
});

test("a pending call is displayed as cancelled after the CLI is killed", async () => {
  const { page, waitForText, cli } = await startConversation([createBashCall("make")]);
  await waitForText(".card", "make");
  process.kill(cli.launches()[0].pid, "SIGKILL");
  await waitForText("#status", "Ended");
  await waitForText(".outcome", "Cancelled");
  expect(await page.locator(".card").count()).toBe(0);
});

test("on a mobile viewport, answers and the denial reason are displayed without JSON or overflow", async () => {
  const { page, clickButton, waitForText } = await openTab(
    (await startWebExample()).url,
    await createBrowserContext(MOBILE_CONTEXT_OPTIONS),
  );
  await clickButton("Send");
  await page.getByLabel("Subtract them").check();
  await page.getByLabel("Row counts").check();
  await clickButton("Answer");
  await clickButton("Approve");
  for (const text of ["count_if", "dbt test"]) {
    await waitForText(".card", text);
    await clickButton("Allow once");
  }
  await waitForText(".card", "drop table");
  await page.getByLabel("Reason").fill("Finance still reads that table every Monday morning.");
  await clickButton("Deny");
  await waitForText("#status", "Ready");

  expect(await page.locator(".call-note").allInnerTexts()).toEqual([
    "How should refunds count? Subtract them",
    "Which checks should I run? Row counts",
    "Finance still reads that table every Monday morning.",
  ]);
  const hasHorizontalOverflow = (elements) => elements.some((element) => element.scrollWidth > element.clientWidth);
  expect(await page.locator("html, #scroller, .top-bar, .call-note").evaluateAll(hasHorizontalOverflow)).toBe(false);
  expect(
    (await page.locator("#scroller").boundingBox()).height / MOBILE_CONTEXT_OPTIONS.viewport.height,
  ).toBeGreaterThan(0.8);
  expect(await page.locator("body").textContent()).not.toMatch(/[{}]|sql_execute|ask_user|AskUser|ExitPlan|local-user/);
  await clickButton("Rules and decisions");
  await waitForText("#decisions", "Allowed by the rule SQL(read-only)");
});

test("denied and failed calls have different outcome labels", async () => {
  const readEnvCall = { tool: "Read", input: { file_path: ".env" } };
  const { page, clickButton, waitForText } = await startConversation([
    createBashCall("make", { error: "No makefile." }),
    createBashCall("make"),
    readEnvCall,
  ]);
  await clickButton("Allow once");
  await waitForText(".failed", "No makefile.");
  await clickButton("Deny");
  await waitForText("#status", "Ready");
  expect(await page.locator(".outcome").allInnerTexts()).toEqual([
    "Ran and failed",
    ...Array(2).fill("Denied, not run"),
  ]);
});

test("a card's title lists its effects, and its diff has only the changed lines", async () => {
  const before = Array.from({ length: 14 }, (_, index) => `line ${index + 1}`);
  const [old_string, new_string] = [before, before.with(1, "second").with(12, "last")].map((text) => text.join("\r\n"));
  const input = { file_path: join(process.cwd(), "models/a.sql"), old_string, new_string };
  const { page, waitForText } = await startConversation([{ tool: "Edit", input }]);
  await waitForText(".card h3", "Writes models/a.sql");
  expect(await page.locator(".card del").allTextContents()).toEqual(["line 2", "line 13"]);
  expect(await page.locator(".card ins").allTextContents()).toEqual(["second", "last"]);
});

test("emoji sequences and Persian joiners are not escaped, and a joiner in a Latin word is", async () => {
  const { waitForText } = await startConversation([createWriteCall("a.txt", "می\u200Cروم 👩\u200D💻 ad\u200Dmin")]);
  await waitForText(".card ins", "می\u200Cروم 👩\u200D💻 ad<U+200D>min");
});

test("a card is disabled while the server is down, and its call is marked cancelled after a restart", async () => {
  const { page, getButton, waitForText, sendMessage, stopServer, restartServer, cli } = await startConversation([
    createSqlCall("drop table t"),
  ]);
  await waitForText(".card", "drop table t");
  await stopServer();
  await page.locator("#offline").waitFor();
  await expect.poll(() => getButton("Deny").isDisabled()).toBe(true);
  const { url } = await restartServer();
  await waitForText("#offline", "open the link that the server printed");
  await waitForText(".cancelled", "The server stopped while this was waiting.");
  await waitForText(".message.error", "The server was restarted.");
  await page.goto(url);
  await waitForText("#status", "Ready");
  expect(await page.locator(".cancelled, .message.error").count()).toBe(2);
  expect(await page.locator("#offline:visible, #notice:visible, .card").count()).toBe(0);
  expect(cli.calls().filter(({ ran }) => ran)).toEqual([]);
  await sendMessage("again");
  await waitForText(".card", "drop table t");
});

test("a page without the access key displays instructions and no conversation", async () => {
  const { url, waitForText } = await startConversation([createBashCall("make")]);
  await waitForText(".card", "make");
  const tabWithoutKey = await openTab(new URL(url).origin);
  await tabWithoutKey.waitForText("#offline", "open the link that the server printed");
  expect(await tabWithoutKey.page.locator(".card, .message").count()).toBe(0);
});

test("an unconfirmed allow is displayed with an unknown outcome after a restart", async () => {
  const { page, clickButton, waitForText, stopServer, restartServer } = await startConversation([
    createBashCall("make"),
  ]);
  await page.route("**/answer?*", (route) => route.abort());
  await clickButton("Allow once");
  await waitForText("#notice", "may not have reached it");
  await stopServer();
  await restartServer();
  await waitForText(".outcome", "May have run");
});

test("a double click on Send does not interrupt the turn, and the message input keeps the focus", async () => {
  const { page, doubleClickButton, waitForText, clickButton } = await openTab((await startWebExample()).url);
  await doubleClickButton("Send", "#status.waiting");
  await clickButton("Skip");
  await waitForText(".card", "Approve this plan?");
  expect(await page.locator(".message.user, .message.error").count()).toBe(1);

  const otherTab = await startConversation(["Hello."]);
  await otherTab.waitForText(".message.agent", "Hello.");
  expect(await otherTab.page.evaluate(() => document.activeElement.id)).toBe("prompt");
});

test("Revoke is disabled while the server is down", async () => {
  const { clickButton, waitForText, getButton, stopServer } = await startConversation([createBashCall("make")]);
  await clickButton("Allow always");
  await waitForText("#grants", "make");
  await stopServer();
  await expect.poll(() => getButton("Revoke").isDisabled()).toBe(true);
});

test("a double click on Revoke removes one grant", async () => {
  const { page, clickButton, waitForText, doubleClickButton } = await startConversation([
    createBashCall("make one"),
    createBashCall("make two"),
  ]);
  for (const command of ["make one", "make two"]) {
    await waitForText(".card", command);
    await clickButton("Allow always");
  }
  await waitForText("#grants", "make two");
  const requestBodies = [];
  page.on("request", (request) => requestBodies.push(request.postData()));
  await doubleClickButton("Revoke", "#grants li:only-child");
  await page.reload();
  await waitForText("#grants", "make two");
  expect(requestBodies.filter(Boolean)).toHaveLength(1);
});

test("typed input persists across a message from another tab and a reconnect", async () => {
  const context = await createBrowserContext();
  const sockets = [];
  await context.routeWebSocket("**/updates?*", (socket) => void sockets.push(socket.connectToServer() && socket));
  const { page, waitForText, url } = await startConversation(["Hello."], {
    context,
    laterTurns: [[createBashCall("make")]],
  });
  await waitForText(".message.agent", "Hello.");
  await page.getByLabel("Message").fill("half a thought");
  await (await openTab(url)).sendMessage("from elsewhere");
  await page.getByLabel("Reason").fill("half a reason");
  await sockets[0].close();
  await expect.poll(() => sockets).toHaveLength(2);
  await waitForText("#status", "Waiting");
  expect(await page.getByLabel("Message").inputValue()).toBe("half a thought");
  expect(await page.getByLabel("Reason").inputValue()).toBe("half a reason");
  expect(await page.locator(".message.user").allInnerTexts()).toEqual(["go", "from elsewhere"]);
});

test("POST requests succeed with eight tabs open", async () => {
  const context = await createBrowserContext();
  const { url, waitForText, cli } = await startConversation([createBashCall("make")], { context });
  for (let count = 2; count < 8; count++) await openTab(url, context);
  await (await openTab(url, context)).clickButton("Allow once");
  await waitForText("#status", "Ready");
  expect(cli.calls()).toMatchObject([{ ran: true }]);
});

test("a new card scrolls into view, and a button scrolls to a card below the viewport", async () => {
  const longWriteCall = createWriteCall("tall.txt", "line\n".repeat(80));
  const steps = [
    "line\n".repeat(80),
    createBashCall("make one"),
    { parallel: [longWriteCall, createBashCall("make two")] },
  ];
  const { page, waitForText, clickButton, url } = await startConversation(steps, {
    context: await createBrowserContext(MOBILE_CONTEXT_OPTIONS),
  });
  await waitForText(".card", "make one");
  await page.locator("#scroller").evaluate((scroller) => scroller.scrollTo(0, 0));
  await (await openTab(url)).clickButton("Allow once");
  const titles = page.locator(".card h3");
  await expect.poll(() => titles.count()).toBe(2);
  expect(await isInViewport(titles.first())).toBe(true);
  if (!(await isInViewport(titles.last()))) await clickButton("↓ A request is waiting");
  expect(await isInViewport(titles.last())).toBe(true);
});

test("Enter in a card submits its answers or denies its call, and never allows a call", async () => {
  const questions = [{ question: "Which?", options: [{ label: "One" }] }];
  const { page, getButton, waitForText, cli } = await startConversation([{ questions }, createBashCall("make")]);
  await getButton("Answer").click({ trial: true });
  await page.getByLabel("Something else").fill("Two");
  await page.keyboard.press("Enter");
  await getButton("Deny").click({ trial: true });
  expect(await page.evaluate(() => document.activeElement.className)).toBe("card");
  await page.keyboard.press("Tab");
  await page.keyboard.type("Not now\n");
  await waitForText("#status", "Ready");
  expect(cli.calls()).toMatchObject([{ told: '{"Which?":"Two"}' }, { ran: false, told: "Not now" }]);
  expect(await page.evaluate(() => document.activeElement.id)).toBe("prompt");
});

test("allow always removes the cards that its rule covers, and their calls run", async () => {
  const calls = ["a", "b", "c"].map((path) => createFetchCall(`https://docs.example.com/${path}`));
  const { page, clickButton, waitForText, cli } = await startConversation([{ parallel: calls }]);
  await expect.poll(() => page.locator(".card").count()).toBe(3);
  await clickButton("Allow always");
  await waitForText("#status", "Ready");
  expect(cli.calls()).toMatchObject(Array(3).fill({ ran: true }));
  expect(await page.locator(".outcome").allInnerTexts()).toEqual(Array(3).fill("Ran"));
  expect(await page.locator("#decisions li", { hasText: "Allowed by your earlier answer" }).count()).toBe(2);
  expect(await page.locator(".card").count()).toBe(0);
});

test("the agent receives the note on an approved plan, and an allow does not drop a typed reason", async () => {
  const { page, clickButton, waitForText, cli } = await startConversation([{ plan: "Do it." }, createBashCall("make")]);
  await page.getByLabel("What should change?").fill("Skip step 3");
  await clickButton("Approve");
  await waitForText(".done .call-note", "Skip step 3");
  await page.getByLabel("Reason").fill("Only on staging");
  for (const name of ["Allow always", "Allow once"]) {
    await clickButton(name);
    await waitForText("#notice", "only with Deny");
  }
  await page.getByLabel("Reason").clear();
  expect(await page.locator("#notice").textContent()).toBe("");
  await clickButton("Allow once");
  await waitForText("#status", "Ready");
  expect(cli.calls()).toMatchObject([{ ran: true, told: expect.stringContaining("Skip step 3") }, { ran: true }]);
  expect(await page.locator("#grants li").count()).toBe(0);
});

test("a second Enter after the last card does not send the draft", async () => {
  const { page, getButton, waitForText } = await startConversation([createBashCall("make")]);
  await getButton("Deny").click({ trial: true });
  await page.getByLabel("Message").fill("half a thought");
  await page.getByLabel("Reason").press("Enter");
  await waitForText("#status", "Ready");
  expect(await page.evaluate(() => document.activeElement.id)).toBe("scroller");
  await page.keyboard.press("Enter");
  expect(await page.getByLabel("Message").inputValue()).toBe("half a thought");
  expect(await page.locator(".message.user").count()).toBe(1);
});

test("an error notice is removed with its card, and the notice of a late answer is not an error", async () => {
  const questions = [{ question: "Which?", options: [{ label: "One" }] }];
  const { page, clickButton, waitForText, url } = await startConversation([{ questions }, createBashCall("make")]);
  const otherTab = await openTab(url);
  await clickButton("Answer");
  await waitForText("#notice", "Answer each question");
  await otherTab.clickButton("Skip");
  await waitForText(".card", "make");
  expect(await page.locator("#notice").textContent()).toBe("");

  await page.route("**/answer?*", async (route) => {
    await otherTab.clickButton("Deny");
    await waitForText("#status", "Ready");
    await route.continue();
  });
  await clickButton("Allow once");
  await waitForText("#notice.info", "did not count");
});

test("Stop is reported once", async () => {
  const { page, clickButton, waitForText } = await startConversation([
    { parallel: [createBashCall("make one"), createBashCall("make two")] },
  ]);
  await expect.poll(() => page.locator(".card").count()).toBe(2);
  await clickButton("Stop");
  await waitForText("#status", "Ready");
  expect((await page.locator("#transcript").innerText()).match(/interrupted/g)).toHaveLength(1);
  expect(await page.locator(".outcome").allInnerTexts()).toEqual(["Cancelled", "Cancelled"]);
});

test("notes render quoted names as code, and their markup stays text", async () => {
  const { page, waitForText, clickButton } = await startConversation([
    { tool: "Read", input: { file_path: ".env" } },
    createBashCall("make"),
  ]);
  await waitForText(".card .note code", "Bash");
  await waitForText(".call-note code", "Read(**/.env*)");
  expect((await page.locator(".note, .call-note").allInnerTexts()).join()).not.toContain("`");
  await page.getByLabel("Reason").fill("Not `<img src=x>\u202E` or `echo `id``.");
  await clickButton("Deny");
  await waitForText("#status", "Ready");
  const codeTexts = await page.locator(".call-note").last().locator("code").allInnerTexts();
  expect(codeTexts).toEqual(["<img src=x><U+202E>", "echo `id`"]);
  expect(await page.locator("img").count()).toBe(0);
});

test("on a mobile viewport, every control is at least 44 px wide and high", async () => {
  const questions = [{ question: "Which?", options: [{ label: "One" }] }];
  const { page, clickButton, waitForText } = await startConversation(
    [{ questions }, createBashCall("make one"), createBashCall("make two")],
    { context: await createBrowserContext(MOBILE_CONTEXT_OPTIONS) },
  );
  const listSmallControls = () =>
    page
      .locator(":is(button, label, summary, input:not([type])):visible")
      .evaluateAll((elements) =>
        elements
          .filter((element) => Math.min(element.offsetWidth, element.offsetHeight) < 44)
          .map((element) => element.outerHTML),
      );
  await waitForText(".card", "Which?");
  expect(await listSmallControls()).toEqual([]);
  await clickButton("Skip");
  await clickButton("Allow always");
  await waitForText(".card", "make two");
  await clickButton("Rules and decisions");
  await waitForText("#grants", "Revoke");
  expect(await listSmallControls()).toEqual([]);
});
