// Two sessions, side by side.

import { link, sessionLink } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { folder, moment } from "../format.js";
import { badge, empty, facts, heading, stats } from "../parts/layout.js";
import { replay } from "../parts/replay.js";
import { figures } from "./session.js";
import { standing, title } from "./sessions.js";

/** @type {View} */
export async function compare({ params: { a, b }, signal }) {
  if (!a || !b) return empty("Two sessions are needed", h("a", { href: link("sessions") }, "Tick them in the list"));
  const side = async (/** @type {string} */ session) => {
    const it = await call("session outline", { session });
    const about = h(
      "div",
      "about",
      badge(standing(it)),
      facts(it.executor, it.project && folder(it.project), moment(it.started_at)),
    );
    return h(
      "section",
      "side",
      h("header", null, h("h2", null, h("a", { href: sessionLink(it.id) }, title(it))), about),
      stats(figures(it)),
      h("div", { class: "card", tabindex: 0 }, await replay(it, {}, signal)),
    );
  };
  return [heading("Compare"), h("div", "sides", await Promise.all([a, b].map(side)))];
}
