// The address after the `#`, which says all that a view shows, so that each has a link.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Params */

/** @param {string} path @param {Params} [params] Those without a value are left out. */
export function link(path, params = {}) {
  const given = Object.entries(params).filter(([, value]) => value !== false && value != null && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return `#/${path}${query && `?${query}`}`;
}

export function here() {
  const [, path = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  /** @type {Record<string, string | undefined>} */
  const params = Object.fromEntries(new URLSearchParams(query));
  return { path, params };
}

/** The present address, with some parameters changed. @param {Params} changes */
export const changed = (changes) => link(here().path, { ...here().params, ...changes });

/** @param {string} id @param {Params} [params] */
export const sessionLink = (id, params) => link(`sessions/${encodeURIComponent(id)}`, params);

/** Shows the present view again. */
export const reload = () => dispatchEvent(new HashChangeEvent("hashchange"));

/** @param {string} address */
export function go(address) {
  if (address === location.hash) reload();
  else location.hash = address;
}
