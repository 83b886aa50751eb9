// Events as elements. A call and its result are one element, although they are two events.

import { sessionLink } from "../address.js";
import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { clock, count, duration, literal, moment, sentence, short, tokens, uncoloured } from "../format.js";
import { button } from "./controls.js";
import { diff, edits } from "./diff.js";
import { badge, facts } from "./layout.js";
import { inline, markdown } from "./markdown.js";

/** @import { Child } from "../dom.js" */

const CHECKED = {
  work: "",
  baseline: "without the changes",
  original_tests: "with the tests as they were",
  new_tests: "the new tests on the old code",
};
const RESTORED = { undo: "Undid", rollback: "Rolled back", redo: "Redid" };
const AUTHORS = {
  tool: "Changed",
  command: "A command changed",
  check: "The check changed",
  person: "A person changed",
  unknown: "Something changed",
};

export class Transcript {
  /** The calls that wait for their results. @type {Map<string, { element: HTMLElement, at: number }>} */
  #calls = new Map();
  #outline;
  #turn = 0;

  /** @param {Outline} outline */
  constructor(outline) {
    this.#outline = outline;
  }

  /** @param {Logged[]} events */
  add(events) {
    return fill(
      document.createDocumentFragment(),
      events.map((event) => this.#show(event)),
    );
  }

  /** @param {Logged} event @returns {Child} */
  #show(event) {
    switch (event.type) {
      case "turn_started": {
        // In a live session, a turn can be newer than the outline.
        this.#turn = Math.max(this.#turn, this.#outline.chapters.filter((it) => it.event < event.id).length) + 1;
        const label = h("header", null, h("b", null, `Turn ${this.#turn}`), h("time", null, moment(event.at)));
        return h(
          "article",
          "prompt",
          label,
          this.#whole(event, (it) => h("p", null, it.prompt)),
        );
      }
      case "steered":
        return h(
          "article",
          "prompt",
          h("header", null, h("b", null, "Steered"), h("time", null, clock(event.at))),
          h("p", null, event.text),
        );
      case "replied": {
        const { text, reasoning, calls = [] } = event.reply;
        return [
          reasoning &&
            folded(
              "thought",
              "Reasoning",
              "",
              this.#whole(event, (it) => markdown(it.reply.reasoning ?? ""), reasoning),
            ),
          text.trim() && this.#whole(event, (it) => markdown(it.reply.text), text),
          calls.map((_, place) => this.#call(event, place)),
        ];
      }
      case "tool_answered":
        return this.#result(event);
      case "changed": {
        const paths = event.changes.map((change) => change.path).join(", ");
        return event.patch
          ? this.#whole(event, (it) => diff(it.patch ?? ""))
          : folded("", AUTHORS[event.by], paths, h("pre", null, paths));
      }
      case "checked": {
        const { status, tests, excerpt } = event.report;
        const said = typeof status === "string" ? status.replace("_", " ") : `could not run: ${status.could_not_run}`;
        const result = tests ? `${tests.passed} of ${tests.passed + tests.failed} pass` : said;
        const state = event.subject !== "work" ? "" : status === "passed" ? "ok" : "failed";
        const output = h(
          "pre",
          null,
          uncoloured([`${event.command}: ${said}`, ...(tests?.failing ?? []), excerpt].join("\n").trim()),
        );
        return folded(state, "Check", CHECKED[event.subject] || event.command, output, result);
      }
      case "turn_ended": {
        const { outcome, reason, steps, usage, changed } = event.result;
        const figures = facts(
          count(steps, "step"),
          `${short(tokens(usage))} tokens`,
          changed.length > 0 && count(changed.length, "file"),
        );
        return h(
          "article",
          { class: "ending", "data-is": outcome },
          badge(outcome),
          h("p", null, inline(sentence(reason))),
          figures,
        );
      }
      case "decided": {
        const how = { once: "Allowed", always: "Always allowed", refused: "Refused" }[event.decision];
        const why = h("pre", null, literal(`${event.action}\n\n${event.reason}`.trim()));
        return folded(event.decision === "refused" ? "failed" : "decided", how, event.action, why, `by a ${event.by}`);
      }
      case "reviewed": {
        const comments = event.comments.map(({ path, line, text }) => `- \`${path}${line ? `:${line}` : ""}\` ${text}`);
        const said = markdown([event.summary, ...comments].join("\n"));
        return folded("decided", "Review", event.verdict.replace("_", " "), said, event.model);
      }
      case "judged": {
        const grades = `completion ${event.completion}/5, adherence ${event.adherence}/5, efficiency ${event.efficiency}/5`;
        return folded("decided", "A model's opinion", grades, markdown(event.comment), event.model);
      }
      case "faulted":
        return folded("failed", "The model failed", event.error, h("pre", null, event.error));
      case "finding":
        return folded("decided", "Tiller", event.text, h("pre", null, event.text));
      case "planned":
        return folded("decided", "Plan", event.plan, markdown(event.plan));
      case "compacted":
        return folded("", "Compacted", "", markdown(event.summary ?? "Old output was cut to make room in the window."));
      case "restored":
        return aside(`${RESTORED[event.direction]} turn ${event.turn}`);
      case "rewound":
        return aside(`Rewound to before turn ${event.turn}`);
      case "mode_set":
        return aside(event.name ? `Mode: ${event.name}` : "Left the mode");
      case "forked":
        return aside(["Forked from ", h("a", { href: sessionLink(event.from) }, event.from)]);
    }
  }

  /** @param {Extract<Logged, { type: "replied" }>} event @param {number} place */
  #call(event, place) {
    const made = (/** @type {typeof event} */ it) => it.reply.calls?.[place] ?? { id: "", name: "", arguments: "" };
    const { id, name, arguments: given } = made(event);
    const element = folded(
      "open",
      name,
      this.#relative(event.subjects?.[place] ?? ""),
      this.#whole(event, (it) => input(made(it).arguments), given),
    );
    this.#calls.set(id, { element, at: event.at });
    // What Tiller runs has diffs of what really changed.
    const isOwn = this.#outline.executor === "tiller" || this.#outline.state !== undefined;
    return [element, !isOwn && edits(parse(given) ?? {}, (path) => this.#relative(path))];
  }

  /** @param {string} path */
  #relative(path) {
    const top = `${this.#outline.project}/`;
    return top !== "/" && path.startsWith(top) ? path.slice(top.length) : path;
  }

  /** @param {Extract<Logged, { type: "tool_answered" }>} event */
  #result(event) {
    const [asked, state] = [this.#calls.get(event.result.call), event.result.ok ? "ok" : "failed"];
    const output = this.#whole(event, (it) => h("pre", "output", uncoloured(it.result.text).trimEnd() || "No output"));
    if (!asked) return folded(state, event.result.name || "Result", "", output);
    this.#calls.delete(event.result.call);
    asked.element.dataset.is = state;
    asked.element
      .querySelector("small")
      ?.append(event.result.ok ? "" : "failed · ", duration(Math.max(event.at - asked.at, 0)));
    asked.element.lastElementChild?.append(output);
  }

  /**
   * Part of an event, with a button that fetches the rest if it was cut short.
   * @template {Logged} Event
   * @param {Event} event
   * @param {(event: Event) => Child} draw
   * @param {string} [text] The part in question, where the event has several.
   */
  #whole(event, draw, text) {
    const holder = h("div", null, draw(event));
    const fetchAll = async () => {
      const wanted = { session: this.#outline.id, from: event.id - 1, limit: 1, full: true, patches: true };
      const [all] = (await call("session replay", wanted)).items;
      holder.replaceChildren(h("div", null, draw(/** @type {Event} */ (all))));
    };
    return fill(holder, event.abridged && (text?.includes("\n[…]\n") ?? true) && button("Show all", fetchAll, "quiet"));
  }
}

/** One line that opens. @param {string} state @param {string} name @param {string} subject @param {Child} body @param {string} [note] */
const folded = (state, name, subject, body, note) =>
  h(
    "details",
    { class: "step", "data-is": state },
    h("summary", null, h("b", null, name), h("code", null, literal(subject.slice(0, 300))), h("small", null, note)),
    h("div", "body", body),
  );

/** @param {Child} text */
const aside = (text) => h("p", "aside", h("span", null, text));

/** @param {string} json @returns {Record<string, unknown> | undefined} */
function parse(json) {
  try {
    return JSON.parse(json);
  } catch {
    // Arguments that were cut short are shown as they are.
    return undefined;
  }
}

/** @param {string} json */
function input(json) {
  const given = parse(json);
  if (!given) return h("pre", null, json);
  const pair = (/** @type {[string, unknown]} */ [name, value]) => [
    h("dt", null, name),
    h("dd", null, literal(typeof value === "string" ? value : JSON.stringify(value))),
  ];
  return h("dl", "pairs", Object.entries(given).map(pair));
}
