// What Tiller noticed and told agents, and how often they acted on it.

import { sessionLink } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { iso, percent, sentence, whole } from "../format.js";
import { segments } from "../parts/controls.js";
import { badge, card, empty, facts, heading, meter, pager, table, when } from "../parts/layout.js";
import { inline } from "../parts/markdown.js";

/** @param {string} kind */
const named = (kind) => sentence(kind.replaceAll("_", " "));

/** @type {View} */
export async function findings({ params: { show = "open", from } }) {
  const page = await call("findings", { all: true, cleared: show === "all", from, limit: 50 });
  const head = heading(
    "Findings",
    segments("show", show, [
      ["open", "Open"],
      ["all", "All"],
    ]),
  );
  if (page.kinds.length === 0) {
    const about =
      "Tiller tells an agent when it edits a stale file, repeats a failure or leaves a build broken. `tiller connect claude-code` or `tiller connect codex` gives theirs the same.";
    return [head, h("section", "card", empty("Nothing has been noticed yet", about))];
  }
  const kinds = table(page.kinds, [
    ["Kind", (it) => named(it.kind), "wide"],
    ["Raised", (it) => whole(it.raised), "figure"],
    [
      "Acted on",
      (it) => h("div", "rate", meter(it.acted_on / it.delivered), percent(it.acted_on, it.delivered)),
      "figure",
    ],
  ]);
  const list =
    page.items.length > 0 ? page.items.map(finding) : empty("No finding is open", "All shows those that were cleared.");
  return [
    head,
    h("div", "beside", h("section", "card", list, pager(page, from)), card("Once an agent is told", null, kinds)),
  ];
}

/** @param {Finding} it */
function finding(it) {
  const state = it.cleared_at
    ? it.delivered_at
      ? "acted on"
      : "cleared"
    : it.delivered_at
      ? "delivered"
      : "not yet delivered";
  return h(
    "a",
    { class: "row hit", href: sessionLink(it.session, { at: iso(it.raised_at) }) },
    h("p", null, h("code", null, it.subject), " ", inline(it.evidence)),
    h("p", "muted", inline(sentence(it.suggestion))),
    h("div", "about", badge(it.severity), facts(named(it.kind), state, when(it.raised_at))),
  );
}
