// Opens each view of the dashboard again and again, and prints the milliseconds to its data and to its paint.

import { createRequire } from "node:module";

const { link, views, repeat, chromium, playwright } = JSON.parse(process.argv[2]);
const browser = await createRequire(`${playwright}/`)("playwright-core").chromium.launch({ executablePath: chromium });
const page = await browser.newPage();
// An unknown view asks for nothing, so the first real one meets a node that has answered nothing yet.
await page.route("**/v1/ops/**", (route) => route.abort());
await page.goto(link);
await page.goto(`${new URL(link).origin}/#/nothing`);
await page.unrouteAll();
await page.reload();

/** It runs in the page. */
async function open(address) {
  const main = document.querySelector("main");
  const go = (to) =>
    new Promise((resolve) => {
      const watcher = new MutationObserver(() => resolve(watcher.disconnect()));
      watcher.observe(main, { childList: true });
      location.hash = `#/${to}`;
    });
  await go(`nothing/${Math.random()}`);
  await new Promise((resolve) => setTimeout(resolve, 200));
  performance.clearResourceTimings();
  const began = performance.now();
  await go(address);
  const built = performance.now();
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const shown = performance.now() - began;
  if (!main.querySelector("h1") || main.querySelector(".complaint")) throw new Error(main.textContent);
  const ends = performance.getEntriesByType("resource").map((call) => call.responseEnd);
  return { data: Math.max(...ends.filter((end) => end <= built)) - began, shown };
}

const times = {};
for (const [name, address] of Object.entries(views)) {
  times[name] = [];
  while (times[name].length <= repeat) times[name].push(await page.evaluate(open, address));
}
console.log(JSON.stringify(times));
await browser.close();
