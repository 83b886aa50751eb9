// Making elements and keeping them current. Strings only ever become text: nothing here parses markup.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Array<Child>} Children */
/** @typedef {string | null | { style?: Record<string, string | number>, [name: string]: unknown }} Props */

const HANDLERS = /** @type {const} */ (["onclick", "onsubmit", "onchange"]);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props] A string is its class.
 * @param {Children} children
 */
export function h(tag, props, ...children) {
  const element = document.createElement(tag);
  const { style = {}, ...rest } = typeof props === "string" ? { class: props } : (props ?? {});
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, String(value));
  for (const [name, value] of Object.entries(rest)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, children);
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Children} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

/**
 * @template {ParentNode} Parent
 * @param {Parent} parent
 * @param {Child} child
 */
export function fill(parent, child) {
  if (Array.isArray(child)) for (const each of child) fill(parent, each);
  else if (child instanceof Node) parent.append(child);
  else if (child !== false && child != null) parent.append(String(child));
  return parent;
}

/**
 * Gives an element new children, but keeps each old one that has the same `data-key` or the same place, so that
 * a live view loses no focus, selection, click or half-typed answer. One with `data-fixed` is left as it is.
 * @param {Element} parent
 * @param {Children} children
 */
export function refresh(parent, ...children) {
  merge(parent, fill(document.createDocumentFragment(), children));
}

/** @param {Node} parent @param {Node} wanted */
function merge(parent, wanted) {
  const key = (/** @type {Node} */ node) => (node instanceof HTMLElement ? node.dataset.key : undefined);
  const keys = new Set([...wanted.childNodes].map(key));
  for (const gone of [...parent.childNodes].filter((node) => key(node) && !keys.has(key(node)))) gone.remove();
  const keyed = new Map([...parent.childNodes].map((node) => [key(node), node]));
  /** @type {ChildNode | null} */
  let next = parent.firstChild;
  for (const fresh of [...wanted.childNodes]) {
    const old = key(fresh) ? keyed.get(key(fresh)) : next;
    const node = old && old.nodeName === fresh.nodeName && key(old) === key(fresh) ? copy(old, fresh) : fresh;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
}

/** @param {ChildNode} old @param {ChildNode} fresh */
function copy(old, fresh) {
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    if ("fixed" in old.dataset) return old;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (value === old.getAttribute(name) || name === "aria-busy") continue;
      // The page's policy forbids the attribute, and allows the property.
      if (name === "style") old.style.cssText = fresh.style.cssText;
      else if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    for (const name of HANDLERS) Object.assign(old, { [name]: fresh[name] });
    merge(old, fresh);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}

/** @param {string} id One that index.html has. */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
