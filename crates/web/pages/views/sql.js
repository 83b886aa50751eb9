// SQL over the record, as a table or a chart, and the views that have been saved from it.

import { go, link } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { count, duration, short } from "../format.js";
import { chart, colour, key } from "../parts/chart.js";
import { ask, button, complaint, field, segments, submitOnEnter, submitting } from "../parts/controls.js";
import { card, empty, facts, heading, table } from "../parts/layout.js";

const VIEWS = ["sessions", "turns", "outcomes", "usage", "events", "findings", "spans", "logs", "metrics"];
/** @type {[name: string, chart: string, query: string][]} */
const EXAMPLES = [
  [
    "Turns by day",
    "bar",
    "SELECT date(started_at) AS day,\n       sum(outcome = 'verified') AS verified,\n       sum(outcome IS NOT 'verified') AS other\nFROM turns\nWHERE started_at > date('now', '-30 days')\nGROUP BY day",
  ],
  [
    "Steps by model",
    "bar",
    "SELECT model, round(avg(steps), 1) AS steps\nFROM turns\nWHERE model != ''\nGROUP BY model\nORDER BY steps DESC",
  ],
  [
    "Why turns fail",
    "table",
    "SELECT reason, count(*) AS turns\nFROM turns\nWHERE outcome = 'failed'\nGROUP BY reason\nORDER BY turns DESC",
  ],
];
const MAX_PLOTTED = 400;

/** @type {View} */
export async function sql({ params }) {
  const saved = (await call("view list", { limit: 1000 })).items;
  const view = saved.find((it) => it.name === params.view);
  const [query, kind] = [params.q ?? view?.query ?? "", params.chart ?? view?.chart ?? "table"];
  const editor = h(
    "textarea",
    {
      id: "query",
      rows: 7,
      spellcheck: "false",
      autocapitalize: "off",
      "aria-label": "Query",
      placeholder: "SELECT model, sum(output) FROM usage GROUP BY model",
    },
    query,
  );
  const save = () =>
    ask(
      "Save as a view",
      field("Name", h("input", { name: "name", required: true, value: view?.name, placeholder: "failures_by_day" })),
      "Save",
      async ({ name }) => {
        go(link("sql", { view: (await call("view save", { name, query: editor.value, chart: kind })).name }));
      },
    );
  const remove = () =>
    ask(`Remove ${view?.name}?`, h("p", "muted", "Its query stays in the editor."), "Remove", async () => {
      await call("view remove", { name: view?.name });
      go(link("sql", { q: editor.value, chart: kind }));
    });
  const form = h(
    "form",
    {
      class: "card editor",
      onkeydown: submitOnEnter,
      onsubmit: submitting(() => go(link("sql", { ...params, q: editor.value }))),
    },
    editor,
    h(
      "footer",
      null,
      h("button", "primary", "Run"),
      h("kbd", null, "Ctrl Enter"),
      view && button("Remove", remove),
      button("Save as view", save),
    ),
  );
  const group = (/** @type {string} */ name, /** @type {[string, import("../address.js").Params][]} */ links) =>
    links.length > 0 && [
      h("h2", null, name),
      links.map(([text, to]) =>
        h(
          "a",
          { href: link("sql", to), "aria-current": view && to.view === view.name && "true" },
          h("span", null, text),
        ),
      ),
    ];
  const shelf = h(
    "nav",
    { class: "contents", "aria-label": "Queries" },
    group(
      "Saved",
      saved.map(({ name }) => [name, { view: name }]),
    ),
    group(
      "Examples",
      EXAMPLES.map(([name, chart, q]) => [name, { q, chart }]),
    ),
    group(
      "The record",
      VIEWS.map((name) => [name, { q: `SELECT * FROM ${name} LIMIT 50` }]),
    ),
  );
  const start = h(
    "section",
    "card",
    empty(
      "Ask the record anything",
      "Write one `SELECT` in SQLite's dialect, or start from an example. Nothing here can change the record.",
    ),
  );
  const result = query.trim() ? await answer(query, kind).catch(complaint) : start;
  return [heading(view?.name ?? "SQL"), h("div", "reading", h("div", "stack", form, result), shelf)];
}

/** @param {string} query @param {string} kind */
async function answer(query, kind) {
  const began = performance.now();
  const found = await call("sql", { query });
  const { columns, rows, truncated } = found;
  const kinds = segments("chart", kind, [
    ["table", "Table"],
    ["bar", "Bars"],
    ["line", "Lines"],
  ]);
  const isFigure = (/** @type {number} */ at) =>
    rows.some((row) => row[at] !== null) && rows.every((row) => typeof row[at] !== "string");
  const cell = (/** @type {Cell | undefined} */ value) =>
    value === null
      ? h("span", "muted", "null")
      : h("span", { title: `${value}`.slice(0, 2000) }, `${value}`.slice(0, 200));
  const body =
    rows.length === 0
      ? empty("The query found no row")
      : kind === "bar" || kind === "line"
        ? plot(found, kind, isFigure)
        : h(
            "div",
            "rows",
            table(
              rows,
              columns.map((name, at) => [name, (row) => cell(row[at]), isFigure(at) ? "figure" : ""]),
            ),
          );
  return card(
    `${truncated ? "The first " : ""}${count(rows.length, "row")}`,
    [facts(duration(Math.round(performance.now() - began))), kinds],
    body,
  );
}

/** The first column names each place, and each later one that holds numbers is a series. @param {Rows} found @param {"bar" | "line"} kind @param {(at: number) => boolean} isFigure */
function plot({ columns, rows }, kind, isFigure) {
  const figures = [...columns.keys()].filter((at) => at > 0 && isFigure(at));
  if (figures.length === 0 || rows.length > MAX_PLOTTED) {
    return empty(
      "This cannot be drawn",
      `A chart needs a column of names and then columns of numbers, in at most ${MAX_PLOTTED} rows.`,
    );
  }
  const series = figures.map((at, place) => ({
    name: columns[at] ?? "",
    colour: colour(place),
    values: rows.map((row) => /** @type {number | null} */ (row[at])),
  }));
  const places = rows.map(([name]) => ({ tick: `${name}`, label: `${name}` }));
  return [h("div", "legend", series.map(key)), chart({ kind, title: "The result", places, series, format: short })];
}
