// What a person does in the dashboard. Usage: node stories.mjs STORY LINK

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const { TILLER_TEST_PLAYWRIGHT, TILLER_TEST_CHROMIUM, MARKUP, PROJECT } = process.env;
const { chromium } = createRequire(`${TILLER_TEST_PLAYWRIGHT}/`)("playwright-core");
const [story, link] = process.argv.slice(2);
const { origin } = new URL(link);

const browser = await chromium.launch({ executablePath: TILLER_TEST_CHROMIUM });
const faults = [];

async function open(address) {
  const page = await browser.newPage({ timezoneId: "UTC", locale: "en-US" });
  page.setDefaultTimeout(90_000);
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => new URL(request.url()).origin === origin || faults.push(request.url()));
  await page.goto(address);
  return page;
}

const page = await open(link);
const sees = (text) => page.locator("main").getByText(text).filter({ visible: true }).first().waitFor();
const press = (name, within = page) => within.getByRole("button", { name, exact: true }).first().click();
const follow = (name) => page.getByRole("link", { name }).first().click();

async function visit(path, text) {
  await page.goto(`${origin}/#/${path}`);
  await page.locator("main:not([aria-busy])").waitFor();
  await sees(text);
}

async function assertFitsPhone() {
  const wide = page.viewportSize();
  await page.setViewportSize({ width: 375, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, page.url());
  await page.setViewportSize(wide);
}

const stories = {
  async empty() {
    const advice = [
      "tiller run TASK",
      "No session is recorded",
      "New session",
      "tiller connect",
      "Add note keeps",
      "OTEL_EXPORTER",
      "an example",
    ];
    await sees(advice[0]);
    assert.equal(page.url(), `${origin}/#/`);
    for (const [place, text] of advice.entries()) {
      await page.keyboard.press(`${place + 1}`);
      await sees(text);
      await assertFitsPhone();
    }
    await (await open(link)).getByText("This browser is not signed in").waitFor();
  },

  async spike() {
    await follow("All");
    await page.locator(".column > [tabindex='0']").first().press("Home");
    await sees("Click for the conversation behind it");
    await page.locator(".column:has(> [aria-label^='Mar 5'], > [aria-label^='Week of Mar 2']) .part").first().click();
    await sees("answer d");
    assert.match(page.url(), /#\/sessions\/costly\?/);
    await assertFitsPhone();
    await press("Show earlier");
    await sees("answer c");
    await follow("task a");
    await sees("answer b");

    await visit("sessions", "task c");
    for (const name of ["task a", "task c"]) await page.getByLabel(`Compare ${name}`).check();
    await follow("Compare these two");
    await Promise.all([sees("answer a"), sees("answer d")]);

    await visit("sessions", "task c");
    await page.keyboard.press("/");
    await page.keyboard.type('"answer d"\n');
    await page.locator("mark").first().click();
    await sees("Turn 2");

    await visit("sessions/long", "step 1");
    assert.ok((await page.locator(".step").count()) < 300);
    while ((await page.locator(".step[data-is=ok]").count()) < 300) await page.keyboard.press("End");
    assert.equal(await page.locator(".step").count(), 300);
    await follow("Waterfall");
    await sees("Where the time went");
  },

  async approve() {
    await page.locator("#views .count").click();
    await sees("needs approval");
    await assertFitsPhone();
    await press("Allow");
    await sees("it is the check");
    await press("Allow");
    await page.locator("tr", { hasText: "asker" }).getByText("verified").waitFor();
    assert.equal(await page.locator(".waiting").count(), 0);

    await follow("echo approved");
    await page.locator(".diff", { hasText: "note.txt" }).waitFor();
    await press("Send");
    await page.keyboard.type("rm note.txt");
    await page.keyboard.press("Control+Enter");
    await page.getByLabel("What to do instead").fill("keep it");
    await press("Refuse");
    await page.locator(".step", { hasText: "Refused" }).waitFor();
    await page.locator(".ending").nth(1).waitFor();

    await visit("fleet", "Landing queue");
    await press("New session");
    assert.equal(await page.getByLabel("Folder").inputValue(), PROJECT);
    await page.getByLabel("Task").fill("echo made > made.txt");
    await page.getByLabel("Name").fill("fresh");
    await press("Start");
    await page.locator("header .badge", { hasText: "verified" }).waitFor();
    await press("Land");
    await press("Land", page.locator("dialog"));
    await page.getByText("fresh: landed").waitFor();
    await press("Stop");
    await press("Stop", page.locator("dialog"));
    await page.locator("header .badge", { hasText: "stopped" }).waitFor();
  },

  async markup() {
    const query = encodeURIComponent(`SELECT '${MARKUP}' AS name, 1 AS "${MARKUP.replaceAll('"', "")}"`);
    const views = [
      "sessions/s",
      "?range=all",
      "sessions",
      "sessions?q=onerror",
      "sessions/s?tab=waterfall",
      "sessions/s?tab=files",
    ];
    for (const view of [
      ...views,
      "memory",
      "traces",
      `traces/${"1".repeat(32)}`,
      `sql?q=${query}`,
      `sql?q=${query}&chart=bar`,
    ]) {
      await visit(view, "<script>window.owned");
      for (const summary of await page.locator("summary").all()) await summary.click();
      assert.equal(await page.locator("main :is(img, script, a[href]:not([href^='#/']))").count(), 0, view);
      await assertFitsPhone();
      if (view === views[0]) {
        for (const part of [".prompt p", ".prose", ".output"])
          assert.equal(await page.locator(part).textContent(), MARKUP);
      }
    }
    assert.equal(await page.evaluate(() => window.owned), undefined);

    await press("Save as view");
    await page.keyboard.type("Hostile\n");
    await page.getByRole("heading", { name: "hostile" }).waitFor();
    await page.locator(".chart.bar").waitFor();
  },
};

try {
  await stories[story]();
  assert.deepEqual(faults, []);
  console.log("played");
} catch (error) {
  console.error(faults, page.url(), await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
