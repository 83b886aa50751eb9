// Diffs: Tiller's own, and the edits that other agents' calls describe.

import { h } from "../dom.js";
import { count, literal } from "../format.js";

/** More lines than this in one file wait for a click. */
const FIRST_LINES = 300;

/** @typedef {{ sign: string, number?: number, text: string }} Line */

/** A unified diff, or a patch in Codex's form. @param {string} patch */
export function diff(patch) {
  /** @type {{ path: string, lines: Line[] }[]} */
  const files = [];
  let [before, after, inHunk] = [Number.NaN, Number.NaN, false];
  for (const line of patch.replace(/\n$/, "").split(/\r?\n/)) {
    const [, sides, named] = /^diff --git (.*)$|^\*\*\* \w+ File: (.*)$/.exec(line) ?? [];
    const [lines, sign] = [files.at(-1)?.lines, line.charAt(0)];
    if (sides || named) {
      // Both sides have the same path.
      files.push({ path: named ?? sides?.slice(0, sides.length >> 1).replace("a/", "") ?? "", lines: [] });
      inHunk = Boolean(named);
    } else if (sign === "@") {
      [before, after, inHunk] = [Number(/-(\d+)/.exec(line)?.[1]), Number(/\+(\d+)/.exec(line)?.[1]), true];
      if (lines?.length) lines.push({ sign: "gap", text: "" });
    } else if (inHunk && " +-".includes(sign)) {
      lines?.push({ sign, number: sign === "-" ? before : after, text: line.slice(1) });
      [before, after] = [before + Number(sign !== "+"), after + Number(sign !== "-")];
    } else if (/^(Binary|new mode|\[…\])/.test(line)) {
      lines?.push({ sign: "gap", text: line });
      [before, after] = [Number.NaN, Number.NaN];
    }
  }
  return files.map(({ path, lines }) => file(path, lines));
}

/**
 * What a call would change, if its arguments say.
 * @param {Record<string, unknown>} given
 * @param {(path: string) => string} shorten
 */
export function edits(given, shorten) {
  const text = (/** @type {string[]} */ ...names) =>
    names.map((name) => given[name]).find((it) => typeof it === "string");
  const patch = Object.values(given)
    .flat()
    .find((it) => typeof it === "string" && it.startsWith("*** Begin Patch"));
  if (typeof patch === "string") return diff(patch);
  const [path, old, fresh] = [
    text("file_path", "path"),
    text("old_string", "old_str"),
    text("new_string", "new_str", "content", "file_text"),
  ];
  if (!path || fresh === undefined) return [];
  const side = (/** @type {string} */ sign, body = "") =>
    body
      ? body
          .replace(/\n$/, "")
          .split("\n")
          .map((line) => ({ sign, text: line }))
      : [];
  return [file(shorten(path), [...side("-", old), ...side("+", fresh)])];
}

/** @param {string} path @param {Line[]} lines */
function file(path, lines) {
  const [added, removed] = ["+", "-"].map((sign) => lines.filter((line) => line.sign === sign).length);
  const row = (/** @type {Line} */ { sign, number, text }) =>
    h("div", { "data-sign": sign, "data-number": number || null }, literal(text));
  const body = h("div", "lines", lines.slice(0, FIRST_LINES).map(row));
  const more = h(
    "button",
    { type: "button", class: "quiet" },
    `Show ${count(lines.length - FIRST_LINES, "more line")}`,
  );
  more.onclick = () => {
    for (const line of lines.slice(FIRST_LINES)) body.append(row(line));
    more.remove();
  };
  const title = h(
    "header",
    null,
    h("span", null, literal(path)),
    !!added && h("ins", null, `+${added}`),
    !!removed && h("del", null, `−${removed}`),
  );
  return h("section", "diff", title, h("div", "scroll", body), lines.length > FIRST_LINES && more);
}
