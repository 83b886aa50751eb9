// Stretches of time as bars on one axis, each beneath the one that it is part of.

import { sessionLink } from "../address.js";
import { fill, h } from "../dom.js";
import { duration, moment, whole } from "../format.js";

const MAX_INDENT = 10;

/** @param {Waterfall} spans */
export function waterfall({ items, truncated }) {
  const start = items[0]?.started_at ?? 0;
  const length = items.reduce((most, it) => Math.max(most, it.started_at + it.duration_ms - start), 0) || 1;
  const row = (/** @type {[Stretch, number]} */ [it, depth]) => {
    const firstToken = Number(it.kind === "model" && it.attributes?.first_token_ms);
    const style = {
      "--from": (it.started_at - start) / length,
      "--length": it.duration_ms / length,
      "--waited": firstToken / it.duration_ms || 0,
    };
    const name = h(
      "span",
      { class: "name", style: { "--depth": Math.min(depth, MAX_INDENT) } },
      h("b", null, it.name),
      " ",
      it.subject,
    );
    const bar = h("span", "track", h("i", { style }));
    const details = h(
      "details",
      { "data-kind": it.failed ? "failed" : it.kind },
      h("summary", null, name, bar, h("span", "took", duration(it.duration_ms))),
    );
    details.addEventListener("toggle", () => fill(details, about(it)), { once: true });
    return details;
  };
  const axis = [0, 0.5, 1].map((share) => h("span", null, share ? duration(length * share) : "0"));
  return h(
    "div",
    "waterfall",
    h("header", null, h("span"), h("div", "axis", axis), h("span")),
    nested(items).map(row),
    truncated && h("p", "note", `Only the first ${whole(items.length)} are shown.`),
  );
}

/** Depth first. One whose parent is missing, or is its own descendant, goes at the top. @param {Stretch[]} items */
function nested(items) {
  const [ids, children] = [new Set(items.map((it) => it.id)), Map.groupBy(items, (it) => it.parent)];
  /** @type {Map<Stretch, number>} */
  const depths = new Map();
  /** @type {[Stretch, number][]} */
  const next = [...items.filter((it) => !ids.has(it.parent ?? "")), ...items].reverse().map((it) => [it, 0]);
  for (let top = next.pop(); top; top = next.pop()) {
    const [item, depth] = top;
    if (depths.has(item)) continue;
    depths.set(item, depth);
    for (const child of children.get(item.id)?.toReversed() ?? []) next.push([child, depth + 1]);
  }
  return [...depths];
}

/** @param {Stretch} stretch */
function about({ id, kind, subject, started_at, message, attributes }) {
  const all = [
    ["started", moment(started_at)],
    [kind === "span" ? "service" : "about", subject],
    ["message", message],
    ...Object.entries(attributes ?? {}),
  ];
  const pair = (/** @type {unknown[]} */ [name, value]) =>
    value !== null &&
    value !== "" && [
      h("dt", null, `${name}`),
      h("dd", null, typeof value === "string" ? value : JSON.stringify(value)),
    ];
  const open = kind === "subagent" && [h("dt", null, "session"), h("dd", null, h("a", { href: sessionLink(id) }, id))];
  return h("dl", "pairs", all.map(pair), open);
}
