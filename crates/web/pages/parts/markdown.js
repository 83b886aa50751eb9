// The Markdown that agents write, less links, images and HTML, which stay as they were written.

import { h } from "../dom.js";

/** @import { Child } from "../dom.js" */

const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const ITEM = /^(\s*)([-*+]|\d{1,9}[.)])\s+(.*)$/;

/** Code and bold. @param {string} text @returns {Child[]} */
export const inline = (text) =>
  text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((part, at) => {
    if (at % 2 === 0) return part;
    return part.startsWith("`") ? h("code", null, part.slice(1, -1)) : h("strong", null, inline(part.slice(2, -2)));
  });

/** @param {string} text */
export function markdown(text) {
  const [page, lines] = [h("div", "prose"), text.trim().split(/\r?\n/)];
  /** The lines from `at` that belong together. @type {(at: number, belongs: (line: string) => boolean) => string[]} */
  const run = (at, belongs) => {
    let end = at;
    while (end < lines.length && belongs(lines[end] ?? "")) end += 1;
    return lines.slice(at, end);
  };
  for (let at = 0; at < lines.length; at += 1) {
    const line = lines[at] ?? "";
    const [fence, title, item] = [FENCE.exec(line)?.[1], /^#{1,6}\s+(.*)$/.exec(line), ITEM.exec(line)];
    if (fence) {
      const code = run(at + 1, (it) => !it.trim().startsWith(fence));
      page.append(h("pre", null, code.join("\n")));
      at += code.length + 1;
    } else if (line.startsWith("|") && /^\|[\s:|-]+$/.test(lines[at + 1] ?? "")) {
      const rows = run(at, (it) => it.startsWith("|"));
      page.append(grid(rows));
      at += rows.length - 1;
    } else if (title) {
      page.append(h("h4", null, inline(title[1] ?? "")));
    } else if (item) {
      const [, indent = "", mark = "", rest = ""] = item;
      const style = { "--depth": Math.min(indent.length >> 1, 6) };
      page.append(
        h("p", { class: "item", style }, h("span", null, mark.length > 1 ? mark : "•"), h("span", null, inline(rest))),
      );
    } else if (line.trim()) {
      const rest = run(at + 1, (it) => it.trim() !== "" && !/^[#|]/.test(it) && !FENCE.test(it) && !ITEM.test(it));
      page.append(h("p", null, inline([line, ...rest].join("\n"))));
      at += rest.length;
    }
  }
  return page;
}

/** @param {string[]} rows The second only underlines the first. */
function grid(rows) {
  const cells = (/** @type {string} */ row) =>
    row
      .trim()
      .replace(/^\||\|$/g, "")
      .split("|");
  const line = (/** @type {string} */ row, /** @type {number} */ at) =>
    at !== 1 &&
    h(
      "tr",
      null,
      cells(row).map((cell) => h(at ? "td" : "th", null, inline(cell.trim()))),
    );
  return h("div", "table", h("table", null, rows.map(line)));
}
