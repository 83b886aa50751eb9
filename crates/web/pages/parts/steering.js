// Acting on the node's sessions, and answering those that wait.

import { go, sessionLink } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { folder, literal, moment, sentence } from "../format.js";
import { ask, attempt, button, field, submitting, toast, values } from "./controls.js";
import { diff } from "./diff.js";
import { inline } from "./markdown.js";
import { choices } from "./scope.js";

/** @param {Pick<Tile, "session" | "name">} tile */
export const handle = ({ session, name }) => name ?? session.slice(0, 12);

/** @param {string} name @param {string} placeholder */
const textarea = (name, placeholder) => h("textarea", { name, placeholder, rows: 5, required: true, autofocus: true });

/**
 * The buttons that a session's state allows.
 * @param {Pick<Tile, "session" | "name" | "state" | "branch">} tile
 * @param {() => void} done
 */
export function actions(tile, done, classes = "") {
  const { session, state, branch } = tile;
  const is = (/** @type {State[]} */ ...states) => states.includes(state);
  const prompt = () => [
    field("Prompt", textarea("text", "What should it do next?")),
    is("working", "waiting") &&
      h("label", "check", h("input", { type: "checkbox", name: "steer" }), "Join the running turn at its next step"),
  ];
  const send = () =>
    ask(`Send to ${handle(tile)}`, prompt(), "Send", ({ text, steer }) =>
      call("session send", { session, text, steer: Boolean(steer) }).then(done),
    );
  const stop = () =>
    ask(
      `Stop ${handle(tile)}?`,
      h("p", "muted", "Its turn, its queued prompts and its processes end. Its files stay."),
      "Stop",
      () => call("session stop", { session }).then(done),
    );
  const isHeld = is("created", "pausing", "paused", "stopped");
  const toggle = () => call(isHeld ? "session resume" : "session pause", { session }).then(done);
  if (is("archived", "stopping")) return [];
  return [
    !is("stopped") && button("Send", send, classes),
    !is("idle") && button(isHeld ? "Resume" : "Pause", toggle, classes),
    branch !== null && is("idle", "stopped") && button("Land", () => land(tile, done), classes),
    !is("stopped") && button("Stop", stop, classes),
  ];
}

/** @param {Pick<Tile, "session" | "name" | "branch">} tile @param {() => void} done */
function land(tile, done) {
  const about = `\`${tile.branch}\` is merged in a scratch worktree, and its target moves only if the check passes there. Keep this tab open until then.`;
  const stay = (/** @type {Event} */ leaving) => leaving.preventDefault();
  // It can take as long as the check, and the queue shows how it goes.
  const wait = async () => {
    addEventListener("beforeunload", stay);
    const { state, reason } = await call("session land", { session: tile.session }).finally(() =>
      removeEventListener("beforeunload", stay),
    );
    toast(`${handle(tile)}: ${state}. ${sentence(reason)}`, 8000);
    done();
  };
  ask(`Land ${handle(tile)}?`, h("p", "muted", inline(about)), "Land", () => void attempt(h("div"), wait));
}

export async function create() {
  const { projects } = await choices();
  const select = (/** @type {string} */ name, /** @type {string[]} */ options) =>
    h(
      "select",
      { name },
      h("option", { value: "" }, "As in the settings"),
      options.map((it) => h("option", null, it)),
    );
  const content = [
    field("Task", textarea("message", "Fix the failing login test")),
    field(
      "Folder",
      h("input", {
        name: "workspace",
        list: "projects",
        value: projects[0],
        required: true,
        placeholder: "/home/me/code/shop",
      }),
      h(
        "datalist",
        { id: "projects" },
        projects.map((path) => h("option", { value: path }, folder(path))),
      ),
    ),
    h(
      "div",
      "fields",
      field("Name", h("input", { name: "name", placeholder: "Optional" })),
      field("Executor", select("executor", ["tiller", "claude-code", "codex"])),
      field("Approval", select("approval", ["auto", "ask", "paranoid"])),
    ),
  ];
  ask("New session", content, "Start", async (given) => go(sessionLink((await call("session create", given)).session)));
}

/** @param {Approval} request @param {string} who @param {() => void} done */
export function approval({ id, session, at, action, reason, patch, always }, who, done) {
  const allow = (/** @type {boolean} */ always) => call("approval allow", { approval: id, always }).then(done);
  const refuse = (/** @type {HTMLFormElement} */ form) =>
    attempt(form, () => call("approval deny", { approval: id, ...values(form) }).then(done));
  return h(
    "article",
    { class: "waiting", "data-key": id, "data-fixed": true },
    h(
      "header",
      null,
      h("p", null, h("a", { href: sessionLink(session) }, who), " needs approval, because ", inline(reason), "."),
      h("time", null, moment(at)),
    ),
    h("pre", null, literal(action)),
    patch && diff(patch),
    h(
      "form",
      { onsubmit: submitting(refuse) },
      button("Allow", () => allow(false), "primary"),
      always && button(`Always allow ${literal(always).replaceAll("`", "")}`, () => allow(true)),
      h("button", null, "Refuse"),
      h("input", {
        name: "message",
        placeholder: "Refuse, and say what to do instead",
        "aria-label": "What to do instead",
      }),
    ),
  );
}

/** @param {Question} asked @param {string} who @param {() => void} done */
export function question({ id, session, at, text, choices }, who, done) {
  const answer = (/** @type {string | undefined} */ answer) =>
    call("question answer", { question: id, text: answer }).then(done);
  const free = [
    h("input", { name: "answer", required: true, placeholder: "Your answer", "aria-label": "Your answer" }),
    h("button", "primary", "Answer"),
  ];
  return h(
    "article",
    { class: "waiting", "data-key": id, "data-fixed": true },
    h("header", null, h("p", null, h("a", { href: sessionLink(session) }, who), " asks"), h("time", null, moment(at))),
    h("p", "asked", text),
    h(
      "form",
      { onsubmit: submitting((form) => attempt(form, () => answer(values(form).answer))) },
      choices.length > 0 ? choices.map((choice) => button(choice, () => answer(choice))) : free,
    ),
  );
}
