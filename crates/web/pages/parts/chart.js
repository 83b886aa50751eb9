// Stacked bars and lines. They are laid out in percentages, so a chart never has to be measured or redrawn.

import { h, svg } from "../dom.js";

/**
 * @typedef {object} Plotted
 * @property {string} name
 * @property {string} colour
 * @property {(number | null)[]} values
 * @property {(at: number) => string} [href] Where one of its bars leads.
 */

/**
 * @typedef {object} Chart
 * @property {"bar" | "line"} kind
 * @property {string} title
 * @property {{ tick: string, label: string }[]} places
 * @property {Plotted[]} series
 * @property {(value: number) => string} format
 * @property {(at: number) => string} [href] Where a column leads.
 * @property {string} [leads] Says where that is.
 * @property {number} [ceiling]
 */

const MAX_TICKS = 6;

/** @param {number} at */
export const colour = (at) => `var(--series-${at % 8})`;

/** @param {Pick<Plotted, "name" | "colour">} series */
export const key = ({ name, colour }) => h("span", { class: "key", style: { "--colour": colour } }, name);

/** @param {Chart} spec */
export function chart(spec) {
  const { kind, title, places, series, format } = spec;
  const columns = places.map((_, at) => series.map(({ values }) => values[at] ?? 0));
  const heights =
    kind === "bar" ? columns.map((parts) => parts.reduce((sum, it) => sum + Math.max(it, 0), 0)) : columns.flat();
  const lowest = columns.flat().reduce((least, it) => Math.min(least, it), 0);
  const marks = gridlines(lowest, spec.ceiling ?? heights.reduce((most, it) => Math.max(most, it), 0));
  const [bottom = 0, top = 1] = [marks[0], marks.at(-1)];
  const up = (/** @type {number} */ value) => (100 * (value - bottom)) / (top - bottom);

  const tip = h("div", { class: "tip", hidden: true });
  const stops = places.map((_, at) => {
    const [rows, href] = [readings(spec, at), spec.href?.(at)];
    const label = `${places[at]?.label}: ${rows.map(([it, value]) => `${it.name} ${value}`).join(", ") || "nothing"}`;
    return h("a", { href: rows.length > 0 && href, tabindex: at === places.length - 1 ? 0 : -1, "aria-label": label });
  });
  const column = (/** @type {HTMLElement} */ stop, /** @type {number} */ at) => {
    const point = () => explain(tip, spec, at);
    const parts = kind === "bar" ? bars(series, at, up) : dots(series, at, up);
    stop.onfocus = point;
    return h("div", { class: "column", onpointerenter: point }, stop, parts);
  };
  const plot = h(
    "div",
    {
      class: "plot",
      role: "group",
      "aria-label": title,
      onkeydown: (/** @type {KeyboardEvent} */ it) => move(stops, it),
    },
    marks.map((mark) =>
      h(
        "div",
        { class: "gridline", style: { bottom: `${up(mark)}%` } },
        h("span", null, format(mark).replace(/\.0+(?!\d)/, "")),
      ),
    ),
    kind === "line" &&
      svg(
        "svg",
        { viewBox: `0 0 ${places.length} 100`, preserveAspectRatio: "none" },
        series.map((it) => line(it, up)),
      ),
    stops.map(column),
    tip,
  );
  for (const type of ["pointerleave", "focusout"])
    plot.addEventListener(type, () => tip.toggleAttribute("hidden", true));

  const stride = Math.ceil(places.length / MAX_TICKS);
  const tick = (/** @type {Chart["places"][number]} */ { tick }, /** @type {number} */ at) =>
    at % stride === stride >> 1 &&
    h(
      "span",
      { style: { left: `${(100 * (at + 0.5)) / places.length}%`, "--room": `${(100 * stride) / places.length}%` } },
      tick,
    );
  return h("div", `chart ${kind}`, plot, h("div", { class: "ticks", "aria-hidden": "true" }, places.map(tick)));
}

/** Round values that enclose the data. @param {number} least @param {number} most */
function gridlines(least, most) {
  const rough = (most - least || 3) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((it) => it * power >= rough && (it !== 2.5 || power >= 10)) ?? 10);
  const first = Math.floor(least / step);
  return Array.from({ length: Math.max(Math.ceil(most / step) - first, 1) + 1 }, (_, at) => (first + at) * step);
}

/** @param {Plotted[]} series @param {number} at @param {(value: number) => number} up */
function bars(series, at, up) {
  let sum = 0;
  return series.map(({ values, colour, href }) => {
    const value = values[at] ?? 0;
    const foot = value < 0 ? value : sum;
    sum += Math.max(value, 0);
    const style = { bottom: `${up(foot)}%`, height: `${up(Math.abs(value)) - up(0)}%`, "--colour": colour };
    return (
      value !== 0 &&
      h("a", {
        class: href ? "part" : "part inert",
        href: href?.(at),
        tabindex: href && -1,
        "aria-hidden": "true",
        style,
      })
    );
  });
}

/** A point with no neighbour has no line, so it is always shown. @type {typeof bars} */
function dots(series, at, up) {
  return series.map(({ values, colour }) => {
    const [value, isAlone] = [values[at], values[at - 1] == null && values[at + 1] == null];
    return (
      value != null &&
      h("a", { class: isAlone ? "dot alone" : "dot", style: { bottom: `${up(value)}%`, "--colour": colour } })
    );
  });
}

/** @param {Plotted} series @param {(value: number) => number} up */
function line({ values, colour }, up) {
  const step = (/** @type {number | null} */ value, /** @type {number} */ at) =>
    value === null ? "" : `${values[at - 1] == null ? "M" : "L"}${at + 0.5} ${100 - up(value)}`;
  const path = svg("path", { d: values.map(step).join("") });
  path.style.stroke = colour;
  return path;
}

/** @param {Chart} spec @param {number} at @returns {[Plotted, string][]} */
const readings = ({ kind, series, format }, at) =>
  series.flatMap((it) => {
    const value = it.values[at];
    return value == null || (kind === "bar" && value === 0) ? [] : [[it, format(value)]];
  });

/** @param {HTMLElement} tip @param {Chart} spec @param {number} at */
function explain(tip, spec, at) {
  const [rows, share] = [readings(spec, at), (at + 0.5) / spec.places.length];
  tip.replaceChildren(
    h("b", null, spec.places[at]?.label),
    ...rows.map(([series, value]) => h("p", null, key(series), value)),
    h("small", null, rows.length > 0 ? spec.leads : "Nothing"),
  );
  tip.style.inset =
    share < 0.5 ? `0 auto auto calc(${100 * share}% + 16px)` : `0 calc(${100 - 100 * share}% + 16px) auto auto`;
  tip.hidden = false;
}

/** A chart is one stop for Tab, and the arrows move within it. @param {HTMLElement[]} stops @param {KeyboardEvent} event */
function move(stops, event) {
  const from = stops.indexOf(/** @type {HTMLElement} */ (event.target));
  const places = new Map([
    ["ArrowLeft", from - 1],
    ["ArrowRight", from + 1],
    ["Home", 0],
    ["End", stops.length - 1],
  ]);
  const next = stops[places.get(event.key) ?? -1];
  if (!next) return;
  event.preventDefault();
  for (const stop of stops) stop.tabIndex = stop === next ? 0 : -1;
  next.focus();
}
