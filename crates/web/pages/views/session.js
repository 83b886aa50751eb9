// One session: its conversation, where its time went, its files and its subagents.

import { changed, link, sessionLink } from "../address.js";
import { call, every } from "../api.js";
import { h, refresh } from "../dom.js";
import * as format from "../format.js";
import { complaint, menu, segments } from "../parts/controls.js";
import { diff } from "../parts/diff.js";
import { badge, card, empty, facts, stats, table } from "../parts/layout.js";
import { replay } from "../parts/replay.js";
import { actions, approval, question } from "../parts/steering.js";
import { waterfall } from "../parts/waterfall.js";
import { COLUMNS, standing, title } from "./sessions.js";

const { cost, count, duration, percent, prompted, short, tokens } = format;
/** What each kind of spike is called, and how its size is written. @type {Record<string, [string, (value: number) => string]>} */
const SPIKES = {
  cost: ["Highest cost", format.dollars],
  tokens: ["Most tokens", short],
  uncached: ["Most tokens not from the cache", short],
  turns: ["Most turns", (it) => count(it, "turn")],
  "tool-failures": ["Most tool failures", (it) => count(it, "failure")],
  latency: ["Slowest requests", duration],
  "first-token": ["Slowest first tokens", duration],
};

/** @param {Page["params"]} params */
const leaders = ({ by, only, since, until, agent, project }) =>
  call("metrics leaders", { by, only, since, until, agent, project, limit: 4 });

/** Goes from a point in a chart to the conversation that did the most to it. @type {View} */
export async function spike({ params, signal }) {
  const [first] = (await leaders(params)).items;
  if (!first) return empty("No session added to this", h("a", { href: link("") }, "Back to the overview"));
  if (!signal.aborted) location.replace(sessionLink(first.session, { ...params, at: first.at }));
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(null)));
}

/** @type {View} */
export async function session({ id, params, signal }) {
  const [outline, rivals] = await Promise.all([call("session outline", { session: id }), params.by && leaders(params)]);
  const { tab = "conversation" } = params;
  const head = h("div", "stack");
  const isLive = () =>
    outline.state ? outline.state !== "archived" : Date.now() - Date.parse(outline.active_at) < 3_600_000;
  const draw = async () => refresh(head, header(outline, hurry), await waiting(outline, hurry));
  const hurry = every(2000, signal, async () => {
    if (isLive())
      await call("session outline", { session: outline.id })
        .then((it) => Object.assign(outline, it))
        .then(draw);
  });
  const counted = (/** @type {string} */ name, /** @type {unknown[]} */ all) => [
    name,
    all.length > 0 && h("small", null, all.length),
  ];
  const tabs = segments(
    "tab",
    tab,
    [
      ["conversation", "Conversation"],
      ["waterfall", "Waterfall"],
      ["files", counted("Files", outline.files)],
      ["subagents", counted("Subagents", outline.subagents)],
    ],
    "tabs",
  );
  const parts = new Map([
    ["waterfall", timeline],
    ["files", files],
    ["subagents", subagents],
  ]);
  const [body] = await Promise.all([
    parts.get(tab)?.(outline, params) ?? conversation(outline, params, signal, isLive),
    draw(),
  ]);
  return h("div", "stack", rivals && behind(rivals.items, outline.id, params), head, tabs, body);
}

/** @param {Outline} it @returns {[string, string, string?][]} */
export function figures(it) {
  const { record, usage } = it;
  const failures = record.tool_errors + record.failed_commands;
  return [
    ["Cost", cost(it), count(it.responses, "request")],
    ["Tokens", short(tokens(usage)), `${percent(usage.cache_read, prompted(usage))} cached`],
    ["Turns", format.whole(record.turns), count(record.steps, "step")],
    ["Working time", duration(record.duration_ms), count(record.compactions, "compaction")],
    ["Tool calls", format.whole(record.tool_calls), `${format.whole(failures)} failed`],
    [
      "Test runs",
      format.whole(record.test_runs),
      record.tests_run ? `${short(record.tests_passed)} of ${short(record.tests_run)} passed` : "",
    ],
  ];
}

/** @param {Outline} it @param {() => void} done */
function header(it, done) {
  const { id, name = null, state, branch = null, parent } = it;
  const about = facts(
    name,
    it.executor,
    it.project &&
      h("a", { href: link("sessions", { project: it.project }), title: it.project }, format.folder(it.project)),
    branch && h("code", null, branch),
    format.moment(it.started_at),
    parent && h("a", { href: sessionLink(parent) }, "its parent"),
    h("code", null, id),
  );
  return [
    h(
      "header",
      "heading of-session",
      h("div", null, h("h1", null, title(it)), h("div", "about", badge(standing(it)), about)),
      h(
        "div",
        "controls",
        state && actions({ session: id, name, state, branch }, done),
        h("a", { class: "button", href: link("sessions", { with: id }) }, "Compare"),
      ),
    ),
    stats(figures(it)),
  ];
}

/** @param {Outline} outline @param {() => void} done */
async function waiting({ id, state }, done) {
  if (!state) return null;
  const [approvals, questions] = await Promise.all([
    call("approval list", { limit: 1000 }),
    call("question list", { limit: 1000 }),
  ]);
  return [
    approvals.items.filter((it) => it.session === id).map((it) => approval(it, "This session", done)),
    questions.items.filter((it) => it.session === id).map((it) => question(it, "This session", done)),
  ];
}

/** The other sessions behind the spike that led here. @param {Leader[]} all @param {string} id @param {Page["params"]} params */
function behind(all, id, params) {
  const { by = "", only, agent, project, since = "", until = "" } = params;
  const [name, write] = SPIKES[by] ?? ["", short];
  const rival = (/** @type {Leader} */ it) =>
    h(
      "a",
      {
        href: sessionLink(it.session, { ...params, at: it.at, turn: null }),
        "aria-current": it.session === id && "true",
      },
      h("b", null, write(it.value)),
      h("span", null, it.title || it.session),
    );
  const time = format.period(since, until);
  return h(
    "nav",
    { class: "behind", "aria-label": name },
    facts(h("b", null, name), only, agent, project && format.folder(project), time),
    h("div", null, all.map(rival)),
  );
}

/** @param {Outline} outline @param {Page["params"]} params */
const chosenTurn = ({ chapters }, { turn, at }) =>
  turn
    ? chapters[Number(turn) - 1]
    : chapters.find((it) => at && it.started_at + (it.duration_ms ?? Infinity) >= Date.parse(at));

/** @param {Outline} outline @param {Page["params"]} params @param {AbortSignal} signal @param {() => boolean} isLive */
async function conversation(outline, params, signal, isLive) {
  const [chosen, { at }] = [chosenTurn(outline, params), params];
  const isBusy = outline.state === "working" || outline.state === "waiting";
  const place = params.turn && chosen ? { from: chosen.event - 1 } : at ? { since: at } : { last: isBusy };
  const entry = (/** @type {Chapter} */ it) =>
    h(
      "a",
      {
        id: `turn-${it.turn}`,
        href: changed({ turn: it.turn, at: null }),
        "data-is": it.outcome ?? "open",
        title: it.outcome,
        "aria-current": it === chosen && "true",
      },
      h("b", null, it.turn),
      h("span", null, it.prompt),
    );
  const contents =
    outline.chapters.length > 1 &&
    h("nav", { class: "contents", "aria-label": "Turns" }, h("h2", null, "Turns"), outline.chapters.map(entry));
  return h("div", "reading", await replay(outline, place, signal, isLive), contents);
}

/** @param {Outline} outline @param {Page["params"]} params @returns {Promise<import("../dom.js").Child>} */
async function timeline(outline, params) {
  const turn = chosenTurn(outline, params)?.turn ?? outline.chapters.at(-1)?.turn;
  const spans = await call("session spans", { session: outline.id, turn });
  const turns =
    turn &&
    menu(
      "turn",
      `${turn}`,
      outline.chapters.map((it) => [`${it.turn}`, `${it.turn}. ${it.prompt.slice(0, 60)}`]),
    );
  return card(
    "Where the time went",
    turns,
    spans.items.length > 0 ? waterfall(spans) : empty("Nothing has happened in this turn yet"),
  );
}

/** @type {typeof timeline} */
async function files({ id, files, executor, state }) {
  if (files.length === 0)
    return h(
      "section",
      "card",
      empty(
        "It has changed no file",
        executor !== "tiller" && !state && "What another agent's shell commands change is not known.",
      ),
    );
  const turns = (/** @type {(typeof files)[number]} */ it) =>
    h(
      "div",
      "turns",
      it.turns.slice(-8).map((turn) => h("a", { href: changed({ tab: null, at: null, turn }) }, turn)),
    );
  const patch =
    executor === "tiller" || state
      ? await call("session diff", { session: id }).then(
          (it) => [
            it.undone && h("p", "note", "These changes were taken back."),
            diff(it.diff),
            it.truncated && h("p", "note", "The rest is in ", h("code", null, `tiller session diff ${id}`), "."),
          ],
          complaint,
        )
      : null;
  return [
    h(
      "section",
      "card",
      table(files, [
        ["File", (it) => h("code", null, it.path), "wide"],
        ["Turns", turns, "figure"],
      ]),
    ),
    patch,
  ];
}

/** @type {typeof timeline} */
async function subagents({ subagents }) {
  return h("section", "card", subagents.length > 0 ? table(subagents, COLUMNS) : empty("It started no subagent"));
}
