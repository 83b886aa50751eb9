// The frame around the views: which one the address names, the masthead, and the keys that work everywhere.

import { here, link, reload } from "./address.js";
import { call, Refusal, takeKey } from "./api.js";
import { byId, fill, h, refresh } from "./dom.js";
import { sentence } from "./format.js";
import { empty } from "./parts/layout.js";
import { compare } from "./views/compare.js";
import { findings } from "./views/findings.js";
import { fleet } from "./views/fleet.js";
import { memory } from "./views/memory.js";
import { overview } from "./views/overview.js";
import { session, spike } from "./views/session.js";
import { sessions } from "./views/sessions.js";
import { sql } from "./views/sql.js";
import { trace, traces } from "./views/traces.js";

/** Each one's path, its name in the masthead, its view, and the view of one of its items. @type {[string, string, View, View?][]} */
const SECTIONS = [
  ["", "Overview", overview],
  ["sessions", "Sessions", sessions, session],
  ["fleet", "Fleet", fleet],
  ["findings", "Findings", findings],
  ["memory", "Memory", memory],
  ["traces", "Traces", traces, trace],
  ["sql", "SQL", sql],
];
/** Views that belong to the sessions. @type {Map<string, View>} */
const DETOURS = new Map([
  ["compare", compare],
  ["spike", spike],
]);
const THEMES = ["auto", "light", "dark"];

const main = byId("view");
let leaving = new AbortController();
let shownPath = "";
let waiting = 0;
let isOffline = false;

function section() {
  const [first = ""] = here().path.split("/");
  return SECTIONS.find(([path]) => path === (DETOURS.has(first) ? "sessions" : first));
}

/** The old view stays until the new one has its data, so nothing flashes. */
async function show() {
  takeKey();
  leaving.abort();
  leaving = new AbortController();
  const [{ signal }, { path, params }] = [leaving, here()];
  const [first = "", id] = path.split("/");
  const view = DETOURS.get(first) ?? section()?.[id ? 3 : 2] ?? missing;
  masthead();
  main.ariaBusy = "true";
  const content = await (async () => view({ id: decodeURIComponent(id ?? ""), params, signal }))().catch(failure);
  if (signal.aborted) return;
  const focused = document.activeElement?.id;
  main.replaceChildren(fill(document.createDocumentFragment(), content));
  main.ariaBusy = null;
  if (path !== shownPath) scrollTo(0, 0);
  const field = path === shownPath && focused ? document.getElementById(focused) : null;
  (field ?? main).focus({ preventScroll: true });
  if (field instanceof HTMLInputElement && field.type === "search") field.selectionStart = field.value.length;
  shownPath = path;
  masthead();
}

/** @type {View} */
const missing = async () => empty("There is no such page", h("a", { href: "#/" }, "Go to the overview"));

/** @param {unknown} error */
function failure(error) {
  if (!(error instanceof Refusal)) reportError(error);
  const { code, message, hint } = error instanceof Refusal ? error : { code: "", message: `${error}`, hint: "" };
  isOffline = code === "offline";
  const signIn = "Run `tiller dashboard`, and open the link that it prints. Each link works once.";
  return empty(sentence(message), code === "signed_out" ? signIn : (hint ?? ""));
}

function masthead() {
  const tab = (/** @type {(typeof SECTIONS)[number]} */ it) =>
    h(
      "a",
      { href: link(it[0]), "aria-current": it === section() && "page" },
      it[1],
      it[0] === "fleet" && waiting > 0 && h("span", { class: "count", title: "Waiting for you" }, waiting),
    );
  refresh(byId("views"), SECTIONS.map(tab));
  byId("link").textContent = isOffline ? "The node is not running" : "";
  const heading = main.querySelector("h1")?.textContent;
  document.title = `${waiting ? `(${waiting}) ` : ""}${heading ? `${heading} · ` : ""}Tiller`;
}

async function watchInbox() {
  const wasOffline = isOffline;
  try {
    const lists = await Promise.all([call("approval list", { limit: 1000 }), call("question list", { limit: 1000 })]);
    [waiting, isOffline] = [lists[0].items.length + lists[1].items.length, false];
  } catch (error) {
    isOffline = error instanceof Refusal && error.code === "offline";
  }
  if (wasOffline && !isOffline) reload();
  masthead();
}

/** @param {string} theme */
function setTheme(theme) {
  localStorage.setItem("tiller-theme", theme);
  document.documentElement.dataset.theme = theme;
  Object.assign(byId("theme"), { textContent: sentence(theme), ariaLabel: `Theme: ${theme}` });
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  const isTyping = target instanceof Element && target.closest("input:not([type=checkbox]), textarea, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const chosen = SECTIONS[Number(key) - 1];
  if (chosen) {
    location.hash = link(chosen[0]);
  } else if (key === "/") {
    /** @type {HTMLElement | null} */ (main.querySelector("[type=search], textarea"))?.focus();
  } else if (key === "j" || key === "k") {
    const rows = [.../** @type {NodeListOf<HTMLElement>} */ (main.querySelectorAll("a.row, summary"))];
    rows[Math.max(0, rows.indexOf(/** @type {HTMLElement} */ (target)) + (key === "j" ? 1 : -1))]?.focus();
  } else {
    return;
  }
  event.preventDefault();
}

setTheme(localStorage.getItem("tiller-theme") ?? "auto");
byId("theme").onclick = () => {
  setTheme(THEMES[THEMES.indexOf(document.documentElement.dataset.theme ?? "") + 1] ?? "auto");
};
addEventListener("hashchange", show);
addEventListener("keydown", press);
show().then(watchInbox);
// In a hidden tab too, whose title then says who waits.
setInterval(watchInbox, 2000);
