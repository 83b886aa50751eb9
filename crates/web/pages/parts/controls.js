// Controls that change the address, buttons that call an operation, and dialogs.

import { changed, go } from "../address.js";
import { Refusal } from "../api.js";
import { byId, h } from "../dom.js";
import { sentence } from "../format.js";
import { inline } from "./markdown.js";

/** @import { Child, Children } from "../dom.js" */
/** @typedef {[value: string, label: Child][]} Options */

/** One of a few. @param {string} name @param {string} chosen @param {Options} options */
export function segments(name, chosen, options, classes = "segments") {
  const option = (/** @type {Options[number]} */ [value, label]) => {
    const href = changed({ [name]: value, from: null });
    return h("a", { id: `${name}-${value}`, href, "aria-current": value === chosen && "true" }, label);
  };
  return h("nav", { class: classes, "aria-label": sentence(name) }, options.map(option));
}

/** One of many. @param {string} name @param {string | undefined} chosen @param {Options} options */
export function menu(name, chosen = "", options = []) {
  const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
  const select = h(
    "select",
    { id: name, "aria-label": sentence(name), onchange: () => go(changed({ [name]: select.value, from: null })) },
    all.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
  return select;
}

/** @param {string | undefined} value @param {string} label */
export function searchBox(value, label) {
  const input = h("input", { id: "q", type: "search", value, placeholder: label, "aria-label": label });
  const search = () => go(changed({ q: input.value.trim(), from: null }));
  input.oninput = () => input.value || search();
  return h("form", { class: "search", role: "search", onsubmit: submitting(search) }, input, h("kbd", null, "/"));
}

/** @param {(form: HTMLFormElement) => unknown} work */
export const submitting = (work) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  work(/** @type {HTMLFormElement} */ (event.currentTarget));
};

/** Ctrl+Enter in a text area submits its form. @param {KeyboardEvent} event */
export function submitOnEnter({ key, ctrlKey, metaKey, target }) {
  if (key === "Enter" && (ctrlKey || metaKey) && target instanceof HTMLTextAreaElement) target.form?.requestSubmit();
}

/** @param {unknown} error */
export function complaint(error) {
  if (!(error instanceof Refusal)) throw error;
  const hint = error.hint && h("p", "muted", inline(sentence(error.hint)));
  return h("div", { class: "complaint", role: "alert" }, h("p", null, sentence(error.message)), hint);
}

/** @param {Child} content */
export function toast(content, ms = 4000) {
  const note = h("div", { class: "toast", onclick: () => note.remove() }, content);
  byId("toasts").append(note);
  setTimeout(() => note.remove(), ms);
}

/**
 * Does the work that an element stands for, once at a time, and tells what went wrong.
 * @param {Element} element
 * @param {() => unknown} work
 * @param {(problem: HTMLElement) => void} [tell]
 */
export async function attempt(element, work, tell = (problem) => toast(problem, 12_000)) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    tell(complaint(error));
  } finally {
    element.ariaBusy = null;
  }
}

/** @param {string} label @param {() => unknown} work */
export function button(label, work, classes = "") {
  // The second click of a double click could land on whatever has taken this button's place.
  const onclick = (/** @type {MouseEvent} */ { detail, currentTarget }) =>
    detail < 2 && attempt(/** @type {Element} */ (currentTarget), work);
  return h("button", { type: "button", class: classes, onclick }, label);
}

/** @param {string} label @param {Children} control */
export const field = (label, ...control) => h("label", "field", h("span", null, label), control);

/** @param {HTMLFormElement} form @returns {Record<string, string | undefined>} */
export const values = (form) => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, `${value}`]));

/**
 * A dialog that stays, with what was typed, until its work has succeeded.
 * @param {string} title
 * @param {Child} content
 * @param {string} verb
 * @param {(given: Record<string, string | undefined>) => unknown} work
 */
export function ask(title, content, verb, work) {
  const problem = h("div");
  const submit = async (/** @type {HTMLFormElement} */ form) => {
    await work(values(form));
    dialog.close();
  };
  const onsubmit = submitting((form) =>
    attempt(
      form,
      () => submit(form),
      (it) => problem.replaceChildren(it),
    ),
  );
  const buttons = h(
    "footer",
    null,
    button("Cancel", () => dialog.close()),
    h("button", "primary", verb),
  );
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit, onkeydown: submitOnEnter }, h("h2", null, title), content, problem, buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
}
