// Every agent's sessions: listed, narrowed, searched, and picked for a comparison.

import { link, sessionLink } from "../address.js";
import { call } from "../api.js";
import { h, refresh } from "../dom.js";
import { cost, folder, short, tokens } from "../format.js";
import { complaint, menu, searchBox } from "../parts/controls.js";
import { badge, empty, facts, heading, pager, rowLink, table, when } from "../parts/layout.js";
import { scope, scopeMenus } from "../parts/scope.js";

const PAGE = 50;
/** @type {[string, string][]} */
const OUTCOMES = ["verified", "unverified", "unchanged", "failed", "interrupted"].map((it) => [it, `Had a turn ${it}`]);

/** The sessions that are ticked. They outlast a search and a change of page. @type {string[]} */
let picked = [];

/** @type {View} */
export async function sessions({ params }) {
  const { q, outcome, range } = params;
  if (params.with) picked = [params.with, ...picked.filter((id) => id !== params.with)].slice(0, 2);
  const [body, menus] = await Promise.all([q ? hits(params).catch(complaint) : list(params), scopeMenus(params)]);
  const times = menu("range", range, [
    ["", "Any time"],
    ["24h", "Last 24 hours"],
    ["7d", "Last 7 days"],
    ["30d", "Last 30 days"],
  ]);
  const outcomes = !q && menu("outcome", outcome, [["", "Any outcome"], ...OUTCOMES]);
  return [
    heading("Sessions"),
    h("div", "toolbar", searchBox(q, "Search every conversation"), menus, outcomes, times),
    h("section", "card", body),
  ];
}

/** A state that is worth seeing, or else the last outcome. @param {Session} session */
export const standing = ({ state, outcome }) =>
  state && state !== "idle" && state !== "archived" ? state : (outcome ?? state ?? "open");

/** @param {Session} session */
export const title = (session) => session.title || session.name || session.id;

/** @type {import("../parts/layout.js").Column<Session>[]} */
export const COLUMNS = [
  [
    "Session",
    (it) => [rowLink(sessionLink(it.id), title(it)), facts(it.name, it.executor, it.project && folder(it.project))],
    "wide",
  ],
  ["Outcome", (it) => badge(standing(it))],
  ["Turns", (it) => it.turns, "figure extra"],
  ["Tokens", (it) => short(tokens(it.usage)), "figure extra"],
  ["Cost", cost, "figure extra"],
  ["Active", (it) => when(it.active_at), "figure extra"],
];

/** @param {Page["params"]} params */
async function list(params) {
  const { outcome, from } = params;
  const page = await call("session list", { ...scope(params), outcome, from, limit: PAGE });
  if (page.items.length === 0) {
    return Object.keys(params).length > 0
      ? empty("No session fits", h("a", { href: link("sessions") }, "Clear the filters"))
      : empty(
          "No session is recorded yet",
          "Start one with `tiller run TASK`. Those of Claude Code, Codex and Copilot CLI appear here by themselves.",
        );
  }
  const tray = h("div", "tray");
  const pick = (/** @type {string[]} */ ids) => {
    picked = ids.slice(-2);
    for (const box of rows.querySelectorAll("input")) box.checked = picked.includes(box.value);
    const [a, b] = picked;
    const next = b
      ? h("a", { class: "button primary", href: link("compare", { a, b }) }, "Compare these two")
      : "Tick another to compare";
    refresh(tray, a && [h("span", null, next), h("button", { class: "quiet", onclick: () => pick([]) }, "Clear")]);
  };
  const box = (/** @type {Session} */ it) => {
    const onchange = () => pick(picked.includes(it.id) ? picked.filter((id) => id !== it.id) : [...picked, it.id]);
    return h("input", { type: "checkbox", value: it.id, "aria-label": `Compare ${title(it)}`, onchange });
  };
  const rows = table(page.items, [["", box, "tick"], ...COLUMNS]);
  pick(picked);
  return [rows, pager(page, from), tray];
}

/** @param {Page["params"]} params */
async function hits(params) {
  const { q = "", from, tools } = params;
  const page = await call("search", { ...scope(params), query: q, tools: Boolean(tools), from, limit: PAGE });
  const wider =
    !tools && h("a", { href: link("sessions", { ...params, tools: 1 }) }, "Look in commands and their output too");
  if (page.items.length === 0) return empty("No message holds every word", wider);
  const words = new RegExp(`(${q.match(/[\p{L}\p{N}]+/gu)?.join("|")})`, "iu");
  const hit = (/** @type {(typeof page.items)[number]} */ it) =>
    h(
      "a",
      { class: "row hit", href: sessionLink(it.session, { at: it.at }) },
      h(
        "p",
        null,
        it.snippet.split(words).map((part, at) => (at % 2 ? h("mark", null, part) : part)),
      ),
      facts(h("b", null, it.title), it.role, it.executor, it.project && folder(it.project), when(it.at)),
    );
  return [page.items.map(hit), pager(page, from)];
}
