// The notes that agents are reminded of: listed, searched, added and forgotten.

import { reload, sessionLink } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { folder, sentence } from "../format.js";
import { ask, button, complaint, field, menu, searchBox } from "../parts/controls.js";
import { empty, facts, heading, pager, when } from "../parts/layout.js";
import { inline } from "../parts/markdown.js";
import { choices } from "../parts/scope.js";

const CATEGORIES = ["general", "decision", "recipe", "pattern", "error", "context"];

/** @type {View} */
export async function memory({ params: { q, category, from } }) {
  const wanted = { all: true, category, from, limit: 50 };
  const none =
    q || category
      ? empty("No note fits", "Try other words, or another kind.")
      : empty(
          "There are no notes yet",
          "A verified turn leaves one, and agents are reminded of those that bear on their task. Add note keeps one of yours.",
        );
  const body = await (q ? call("memory search", { ...wanted, query: q }) : call("memory list", wanted)).then(
    (page) => (page.items.length > 0 ? [page.items.map(note), pager(page, from)] : none),
    (error) => (q ? complaint(error) : Promise.reject(error)),
  );
  const kinds = menu("category", category, [
    ["", "Every kind"],
    ...CATEGORIES.map((it) => /** @type {[string, string]} */ ([it, sentence(it)])),
  ]);
  return [
    heading("Memory", button("Add note", add, "primary")),
    h("div", "toolbar", searchBox(q, "Search the notes"), kinds),
    h("section", "card", body),
  ];
}

/** @param {Note} it */
function note({ id, text, category, tags, project, origin, at }) {
  const forget = () =>
    ask("Forget this note?", h("p", "muted", text), "Forget", () => call("memory forget", { ids: [id] }).then(reload));
  const source = origin && h("a", { href: sessionLink(origin.session, { turn: origin.turn }) }, "from a verified turn");
  const about = facts(
    h("b", null, sentence(category)),
    project ? folder(project) : "every project",
    ...tags.map((tag) => `#${tag}`),
    source,
    when(at),
  );
  return h(
    "article",
    "hit note-of-memory",
    h("div", null, h("p", null, inline(text)), about),
    button("Forget", forget, "small"),
  );
}

async function add() {
  const { projects } = await choices();
  const content = [
    field(
      "Note",
      h("textarea", { name: "text", rows: 4, required: true, placeholder: "One fact that makes sense on its own" }),
    ),
    h(
      "div",
      "fields",
      field(
        "Kind",
        h(
          "select",
          { name: "category" },
          CATEGORIES.map((it) => h("option", { value: it }, sentence(it))),
        ),
      ),
      field(
        "For",
        h(
          "select",
          { name: "workspace" },
          projects.map((it) => h("option", { value: it }, folder(it))),
          h("option", { value: "" }, "Every project"),
        ),
      ),
    ),
  ];
  ask("Add a note", content, "Keep", (given) =>
    call("memory add", { ...given, global: !given.workspace }).then(reload),
  );
}
