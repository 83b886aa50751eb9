// What every view is built from: headings, cards, tables, badges and empty states.

import { changed } from "../address.js";
import { h } from "../dom.js";
import { ago, moment } from "../format.js";
import { inline } from "./markdown.js";

/** @import { Child, Children } from "../dom.js" */

/** @param {string} title @param {Children} controls */
export const heading = (title, ...controls) =>
  h("header", "heading", h("h1", null, title), h("div", "controls", controls));

/** @param {string} title @param {Child} aside @param {Children} content */
export const card = (title, aside, ...content) =>
  h("section", "card", h("header", null, h("h2", null, title), h("div", "aside", aside)), content);

/** Says what is missing, and what to do next. @param {string} title @param {Children} advice */
export const empty = (title, ...advice) =>
  h(
    "div",
    "empty",
    h("h3", null, title),
    advice.map((part) => h("p", null, typeof part === "string" ? inline(part) : part)),
  );

/** A state, an outcome or a severity. @param {string} name */
export const badge = (name) => h("span", { class: "badge", "data-is": name }, name.replace("_", " "));

/** @param {import("../format.js").Time} time */
export const when = (time) => h("time", { title: moment(time) }, ago(time));

/** Small facts on one line. @param {Children} parts */
export const facts = (...parts) =>
  h(
    "div",
    "facts",
    parts.filter(Boolean).map((part) => h("span", null, part)),
  );

/** @param {[name: string, value: string, note?: Child][]} figures */
export const stats = (figures) =>
  h(
    "dl",
    "stats",
    figures.map(([name, value, note]) =>
      h("div", null, h("dt", null, name), h("dd", null, value, h("small", null, note))),
    ),
  );

/** @param {number} share From 0 to 1. @param {string} [colour] */
export const meter = (share, colour = "var(--accent)") =>
  h("div", { class: "meter", style: { "--share": Math.min(share || 0, 1), "--colour": colour } });

/**
 * @template Row
 * @typedef {[heading: string, cell: (row: Row) => Child, classes?: string]} Column
 * `figure` aligns it right, `wide` gives it the spare room, and `extra` leaves it out on a phone.
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {(row: Row) => string} [key]
 */
export function table(rows, columns, key) {
  const head = h(
    "tr",
    null,
    columns.map(([name, , classes]) => h("th", { class: classes, scope: "col" }, name)),
  );
  const line = (/** @type {Row} */ row) =>
    h(
      "tr",
      { "data-key": key?.(row) },
      columns.map(([, cell, classes]) => h("td", classes, cell(row))),
    );
  return h("div", "table", h("table", null, h("thead", null, head), h("tbody", null, rows.map(line))));
}

/** The link that a whole row stands for. @param {string} href @param {string} text */
export const rowLink = (href, text) => h("a", { class: "row", href }, text);

/** @param {{ next: number | null }} list @param {string | undefined} from */
export const pager = ({ next }, from) =>
  (next !== null || from !== undefined) &&
  h(
    "footer",
    "pager",
    from && h("a", { class: "button", href: changed({ from: null }) }, "Newest"),
    next !== null && h("a", { class: "button", href: changed({ from: next }), onclick: () => scrollTo(0, 0) }, "Older"),
  );
