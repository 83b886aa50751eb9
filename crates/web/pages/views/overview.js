// The overview: what was spent, how turns ended, how quick the models were, and how busy the machine is.

import { link } from "../address.js";
import { call, every } from "../api.js";
import { fill, h, refresh } from "../dom.js";
import * as format from "../format.js";
import { chart, colour, key } from "../parts/chart.js";
import { segments } from "../parts/controls.js";
import { card, empty, heading, meter, rowLink, stats, table } from "../parts/layout.js";
import { RANGES, scope, scopeMenus } from "../parts/scope.js";

/** @import { Params } from "../address.js" */
/** @typedef {(at: number | null, wanted: Params) => string} Spike The session behind a period, or all of them. */

const { cost, count, duration, NONE, percent, prompted, short, tokens } = format;
const OUTCOMES = ["verified", "unverified", "unchanged", "failed", "interrupted", "open"];

/** @type {View} */
export async function overview({ params, signal }) {
  const chosen = { range: "30d", ...params };
  const load = () => call("metrics trends", scope(chosen));
  const [trends, menus] = await Promise.all([load(), scopeMenus(params)]);
  const [body, machine] = [h("div", "stack"), hardware(signal)];
  const draw = (/** @type {Trends} */ it) =>
    body.replaceChildren(fill(document.createDocumentFragment(), charts(it, chosen, machine)));
  draw(trends);
  every(15_000, signal, async () => {
    const fresh = await load();
    if (!body.querySelector(".chart:hover, :focus")) draw(fresh);
  });
  return [heading("Overview", menus, segments("range", chosen.range, RANGES)), body];
}

/** @param {Trends} trends @param {Page["params"]} params @param {HTMLElement} machine */
function charts(trends, params, machine) {
  const { total, periods, step } = trends;
  if (total.turns + total.responses === 0) {
    const advice =
      "Choose a longer range, or start with `tiller run TASK`. The sessions of Claude Code, Codex and Copilot CLI appear here by themselves.";
    return [h("section", "card", empty("Nothing is recorded in this time", advice)), machine];
  }
  /** @type {Spike} */
  const spike = (at, wanted) => {
    const [since, until] = [periods[at ?? 0]?.since ?? 0, periods.at(at ?? -1)?.until ?? 0].map(format.iso);
    return link("spike", { since, until, agent: params.agent, project: params.project, ...wanted });
  };
  const places = periods.map(({ since }) => ({
    tick: { hour: format.clock, day: format.day, week: format.day, month: format.month }[step](since),
    label: {
      hour: format.moment(since),
      day: format.day(since),
      week: `Week of ${format.day(since)}`,
      month: format.month(since),
    }[step],
  }));
  const ended = OUTCOMES.filter((name) => total.outcomes[name]).map((name) => ({
    name,
    colour: `var(--${name})`,
    values: periods.map((it) => it.outcomes[name] ?? 0),
    href: (/** @type {number} */ at) => spike(at, { by: "turns", only: name }),
  }));
  const cached = periods.map(({ usage }) => (prompted(usage) ? (100 * usage.cache_read) / prompted(usage) : null));
  const timed = (
    /** @type {string} */ title,
    /** @type {"latency" | "first_token"} */ name,
    /** @type {string} */ lack,
  ) => {
    const series = /** @type {const} */ (["p50", "p95"]).map((it, at) => ({
      name: it,
      colour: colour(at),
      values: periods.map((period) => period[name]?.[`${it}_ms`] ?? null),
    }));
    const href = (/** @type {number} */ at) => spike(at, { by: name.replace("_", "-") });
    if (!total[name]) return card(title, null, empty("Not measured in this time", lack));
    return card(
      title,
      series.map(key),
      chart({ kind: "line", title, places, series, format: duration, href, leads: "Click for the slowest request" }),
    );
  };
  return [
    summary(total),
    spending(trends, params, places, spike),
    h(
      "div",
      "grid",
      card(
        "Outcomes",
        ended.map(key),
        chart({
          kind: "bar",
          title: "Outcomes",
          places,
          series: ended,
          format: short,
          href: (at) => spike(at, { by: "turns" }),
          leads: "Click a bar for its sessions",
        }),
      ),
      card(
        "Cache hit rate",
        null,
        chart({
          kind: "line",
          title: "Cache hit rate",
          places,
          series: [{ name: "cached", colour: colour(0), values: cached }],
          format: (value) => percent(value, 100),
          ceiling: 100,
          href: (at) => spike(at, { by: "uncached" }),
          leads: "Click for the session that missed most",
        }),
      ),
      timed("Request latency", "latency", "It is known for every agent that leaves a conversation."),
      timed(
        "Time to first token",
        "first_token",
        "Tiller measures it for its own requests, such as those of `tiller run`.",
      ),
      tools(trends.tools, spike),
      machine,
    ),
  ];
}

/** @param {Figures} total */
function summary(total) {
  const { usage, outcomes, latency, tools } = total;
  return stats([
    ["Cost", cost(total), count(total.responses, "request")],
    ["Tokens", short(tokens(usage)), `${short(usage.output)} written`],
    ["Turns", format.whole(total.turns), `${percent(outcomes.verified ?? 0, total.turns)} verified`],
    ["Cache hit rate", percent(usage.cache_read, prompted(usage)), `${short(usage.cache_read)} tokens`],
    ["Median latency", latency ? duration(latency.p50_ms) : NONE, latency && `p95 ${duration(latency.p95_ms)}`],
    ["Tool failures", percent(tools.failures, tools.calls), `${short(tools.failures)} of ${short(tools.calls)} calls`],
  ]);
}

/** @param {Trends} trends @param {Page["params"]} params @param {import("../parts/chart.js").Chart["places"]} places @param {Spike} spike */
function spending(trends, params, places, spike) {
  // Models on the user's own hardware cost nothing.
  const by = (params.measure ?? (trends.total.known_cost_usd > 0 ? "cost" : "tokens")) === "cost" ? "cost" : "tokens";
  const split = params.split === "agent" || params.split === "project" ? params.split : "model";
  const size = (/** @type {Spending} */ it) => (by === "cost" ? it.known_cost_usd : tokens(it.usage));
  const ranked = trends[`${split}s`].toSorted(
    (a, b) => Number(a.key === null) - Number(b.key === null) || size(b) - size(a),
  );
  const series = ranked.map((it, at) => {
    const wanted = { by, ...(it.key && { [split === "model" ? "only" : split]: it.key }) };
    return {
      ...it,
      name: it.key === null ? "others" : split === "project" ? format.folder(it.key) : it.key,
      colour: colour(it.key === null ? 7 : at),
      values: by === "cost" ? it.costs_usd : it.tokens,
      href: (/** @type {number | null} */ at) => spike(at, wanted),
    };
  });
  const share = (/** @type {(typeof series)[number]} */ it) =>
    h(
      "a",
      { class: "share", href: size(it) > 0 && it.href(null), title: it.key },
      key(it),
      h("b", null, by === "cost" ? cost(it) : short(size(it))),
      meter(size(it) / size(trends.total), it.colour),
    );
  const title = `${format.sentence(by)} by ${split}`;
  const controls = [
    segments("measure", by, [
      ["cost", "Cost"],
      ["tokens", "Tokens"],
    ]),
    segments("split", split, [
      ["agent", "Agent"],
      ["model", "Model"],
      ["project", "Project"],
    ]),
  ];
  const bars = chart({
    kind: "bar",
    title,
    places,
    series,
    format: by === "cost" ? format.dollars : short,
    href: (at) => spike(at, { by }),
    leads: "Click for the conversation behind it",
  });
  const unpriced =
    by === "cost" &&
    trends.unpriced.length > 0 &&
    h(
      "p",
      "note",
      `No price is known for ${trends.unpriced.join(", ")}. `,
      h("code", null, "record.prices"),
      " in the settings gives one.",
    );
  return card(title, controls, h("div", "spending", bars, h("div", "shares", series.map(share))), unpriced);
}

/** @param {Trends["tools"]} all @param {Spike} spike */
function tools(all, spike) {
  const worst = Math.max(...all.map((it) => it.failures / it.calls));
  const name = (/** @type {(typeof all)[number]} */ it) =>
    it.failures > 0 ? rowLink(spike(null, { by: "tool-failures", only: it.name }), it.name) : it.name;
  const rows = table(all.slice(0, 6), [
    ["Tool", name, "wide"],
    ["Calls", (it) => short(it.calls), "figure"],
    ["Failed", (it) => short(it.failures), "figure"],
    [
      "Rate",
      (it) => h("div", "rate", meter(it.failures / it.calls / worst, "var(--failed)"), percent(it.failures, it.calls)),
      "figure",
    ],
  ]);
  return card("Tool failures", null, all.length > 0 ? rows : empty("No tool was called in this time"));
}

/** It fills itself in, since a GPU can be slow to answer. @param {AbortSignal} signal */
function hardware(signal) {
  const gauges = h("div", "gauges");
  const gauge = (/** @type {string} */ name, /** @type {string} */ reading, /** @type {number} */ share) =>
    h(
      "div",
      "share",
      h("span", null, name),
      h("b", null, reading),
      meter(share, share > 0.9 ? "var(--unverified)" : undefined),
    );
  const space = (/** @type {string} */ name, /** @type {Space | undefined} */ it) =>
    it && gauge(name, `${format.bytes(it.total - it.free)} of ${format.bytes(it.total)}`, 1 - it.free / it.total);
  every(3000, signal, async () => {
    const { cpu, memory, disk, gpus = [] } = await call("metrics machine");
    refresh(
      gauges,
      gauge(cpu.name || "CPU", `load ${cpu.load.toFixed(1)} on ${count(cpu.cores, "core")}`, cpu.load / cpu.cores),
      space("Memory", memory),
      gpus.map(({ name, busy_percent: busy, celsius, memory }) => [
        gauge(
          name,
          [busy !== undefined && `${busy}% busy`, celsius && `${celsius}°C`].filter(Boolean).join(", "),
          (busy ?? 0) / 100,
        ),
        space("Its memory", memory),
      ]),
      space("Disk", disk),
      gpus.length === 0 && h("p", "muted", "No GPU was found."),
    );
  })();
  return card("Hardware", h("span", "muted", "now"), gauges);
}
