// Narrowing a view to a time, an agent and a project.

import { call } from "../api.js";
import { folder, iso } from "../format.js";
import { menu } from "./controls.js";

/** @type {import("./controls.js").Options} */
export const RANGES = [
  ["24h", "24h"],
  ["7d", "7d"],
  ["30d", "30d"],
  ["90d", "90d"],
  ["all", "All"],
];
const FRESH_MS = 60_000;

/** @type {{ at: number, lists: Promise<{ agents: string[], projects: string[] }> } | undefined} */
let known;

/** Every agent and project in the record, those with the most sessions first. */
export function choices() {
  if (known && Date.now() - known.at < FRESH_MS) return known.lists;
  const query = "SELECT executor, project FROM sessions GROUP BY 2, 1 ORDER BY count(*) DESC";
  const lists = call("sql", { query }).then(({ rows }) => {
    const column = (/** @type {number} */ at) => [...new Set(rows.map((row) => `${row[at]}`))].filter(Boolean);
    return { agents: column(0), projects: column(1) };
  });
  known = { at: Date.now(), lists };
  // Whoever asked hears of the failure, and the next to ask tries again.
  lists.catch(() => {
    known = undefined;
  });
  return lists;
}

/** @param {Page["params"]} params */
export async function scopeMenus({ agent, project }) {
  const { agents, projects } = await choices();
  const isShared = (/** @type {string} */ path) => projects.some((it) => it !== path && folder(it) === folder(path));
  /** @type {(all: string, values: string[], label?: (value: string) => string) => [string, string][]} */
  const options = (all, values, label = String) => [
    ["", all],
    ...values.map((it) => /** @type {[string, string]} */ ([it, label(it)])),
  ];
  return [
    menu("agent", agent, options("All agents", agents)),
    menu(
      "project",
      project,
      options("All projects", projects, (path) => (isShared(path) ? path : folder(path))),
    ),
  ];
}

/** A report's arguments. A range starts with a whole hour or day, so that its first bar is whole. @param {Page["params"]} params */
export function scope({ range = "all", since, until, agent, project }) {
  const [start, days] = [new Date(), Number(/^(\d{1,4})d$/.exec(range)?.[1])];
  if (days) start.setDate(start.getDate() - days + 1);
  start.setHours(days ? 0 : start.getHours() - 23, 0, 0, 0);
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return { since: since ?? (days || range === "24h" ? iso(+start) : null), until, agent, project, timezone };
}
