// The fleet, live: who waits for a person, who started whom, what is landing, and what is held.

import { sessionLink } from "../address.js";
import { call, every } from "../api.js";
import { h, refresh } from "../dom.js";
import { bytes, cost, folder, NONE, sentence, short, tokens } from "../format.js";
import { button } from "../parts/controls.js";
import { badge, card, empty, facts, heading, rowLink, table, when } from "../parts/layout.js";
import { actions, approval, create, handle, question } from "../parts/steering.js";

/** @type {View} */
export async function fleet({ signal }) {
  const body = h("div", "stack");
  /** @type {Record<string, number>} */
  let memory = {};
  const draw = async () => {
    const all = { limit: 1000 };
    const [tiles, questions, landings, holds] = await Promise.all([
      call("top"),
      call("question list", all),
      call("session landings", { limit: 6 }),
      call("hold list", all),
    ]);
    const who = (/** @type {string} */ session) =>
      handle(tiles.items.find((it) => it.session === session) ?? { session, name: null });
    // Oldest first, so that nothing moves from under a pointer when another arrives.
    const inbox = [
      ...tiles.items.flatMap(({ approval: it }) =>
        it ? [{ at: it.at, element: approval(it, who(it.session), hurry) }] : [],
      ),
      ...questions.items.map((it) => ({ at: it.at, element: question(it, who(it.session), hurry) })),
    ].sort((a, b) => a.at - b.at);
    refresh(
      body,
      h(
        "section",
        { class: "stack inbox", "aria-label": "Waiting for you" },
        inbox.map((it) => it.element),
      ),
      card(
        "Sessions",
        counts(tiles.items),
        tiles.items.length > 0
          ? tree(tiles.items, memory, hurry)
          : empty(
              "No session is open",
              "Press New session, or run `tiller session create --message TASK`. Each works in a worktree of its own.",
            ),
      ),
      h("div", "grid", queue(landings.items), brakes(holds.items)),
    );
  };
  const hurry = every(1000, signal, draw);
  every(4000, signal, async () => {
    memory = (await call("metrics machine")).sessions;
  })();
  await draw();
  return [heading("Fleet", button("New session", create, "primary")), body];
}

/** @param {Tile[]} tiles */
const counts = (tiles) =>
  facts(...[...Map.groupBy(tiles, (it) => it.state)].map(([state, all]) => `${all.length} ${state}`));

/** @param {Tile[]} tiles @param {Record<string, number>} memory @param {() => void} done */
function tree(tiles, memory, done) {
  const ids = new Set(tiles.map((it) => it.session));
  const children = Map.groupBy(tiles, (it) => (it.parent && ids.has(it.parent) ? it.parent : null));
  /** @type {(parent: string | null, depth: number) => (Tile & { depth: number })[]} */
  const beneath = (parent, depth) =>
    (children.get(parent) ?? []).flatMap((it) => [{ ...it, depth }, ...beneath(it.session, depth + 1)]);
  const name = (/** @type {Tile & { depth: number }} */ it) =>
    h(
      "div",
      { class: it.depth > 0 ? "branch child" : "branch", style: { "--depth": it.depth } },
      rowLink(sessionLink(it.session), it.title || handle(it)),
      facts(handle(it), it.executor, it.project && folder(it.project)),
    );
  const doing = (/** @type {Tile} */ it) =>
    h("div", { class: "doing", title: it.action }, it.outcome ? sentence(it.action) : h("code", null, it.action));
  return h(
    "div",
    "fleet",
    table(
      beneath(null, 0),
      [
        ["Session", name, "wide"],
        ["State", (it) => badge(it.state === "idle" ? (it.outcome ?? "idle") : it.state)],
        ["Doing", doing, "wide"],
        ["Tokens", (it) => short(tokens(it.usage)), "figure extra"],
        ["Cost", cost, "figure extra"],
        ["Memory", ({ session }) => (memory[session] ? bytes(memory[session]) : NONE), "figure extra"],
        [
          "",
          (it) =>
            h("div", "actions", it.in_node ? actions(it, done, "small") : h("span", "muted", "started elsewhere")),
          "figure",
        ],
      ],
      (it) => it.session,
    ),
  );
}

/** @param {Landing[]} landings */
function queue(landings) {
  const rows = table(
    landings,
    [
      [
        "Session",
        (it) => [rowLink(sessionLink(it.session), handle(it)), facts(`onto ${it.target}`, it.reason)],
        "wide wraps",
      ],
      ["State", (it) => badge(it.state)],
      ["Queued", (it) => when(it.queued_at), "figure extra"],
    ],
    (it) => it.id,
  );
  return card(
    "Landing queue",
    null,
    landings.length > 0
      ? rows
      : empty(
          "Nothing is landing",
          "Press Land on a verified session to merge it, once the check passes on the result.",
        ),
  );
}

/** @param {Hold[]} holds */
function brakes(holds) {
  const about = (/** @type {Hold} */ it) =>
    facts(...it.projects.map(folder), ...it.connections, h("code", null, `tiller hold release ${it.id}`));
  const rows = table(
    holds,
    [
      ["Reason", (it) => [h("p", null, it.reason), about(it)], "wide wraps"],
      ["Effect", (it) => badge(it.stops ? "stops work" : "refuses work")],
      ["Placed", (it) => when(it.at), "figure extra"],
    ],
    (it) => it.id,
  );
  return card(
    "Holds",
    null,
    holds.length > 0
      ? rows
      : empty(
          "Nothing is held",
          "`tiller hold place` refuses new work in a project, or stops it, until you release the hold.",
        ),
  );
}
