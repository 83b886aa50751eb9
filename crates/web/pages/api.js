// Calling the node's operations. A call needs the cookie and the key that signing in gave this page.

const KEY = "tiller-key";

export class Refusal extends Error {
  /** @param {{ code: string, message: string, hint?: string | null }} error */
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/** The sign-in link leaves the key in the address, from where it is taken at once. */
export function takeKey() {
  const [, key] = /^#key=(\w+)$/.exec(location.hash) ?? [];
  if (!key) return;
  // Earlier keys stay, so that a made-up link cannot sign the browser out.
  localStorage.setItem(KEY, [key, ...(localStorage.getItem(KEY)?.split(" ") ?? [])].slice(0, 8).join(" "));
  history.replaceState(null, "", "#/");
}

/**
 * @template {keyof Operations} Name
 * @param {Name} name
 * @param {Record<string, unknown>} [given]
 * @returns {Promise<Operations[Name]>}
 */
export async function call(name, given = {}) {
  const signedOut = new Refusal({ code: "signed_out", message: "This browser is not signed in" });
  const key = localStorage.getItem(KEY);
  if (!key) throw signedOut;
  const response = await fetch(`/v1/ops/${name.replace(" ", "/")}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Tiller-Key": key },
    body: JSON.stringify(given),
  }).catch(() => {
    throw new Refusal({ code: "offline", message: "The node does not answer", hint: "`tiller dashboard` starts it" });
  });
  if (response.status === 401) throw signedOut;
  const { result, error } = await response.json();
  if (error) throw new Refusal(error);
  return result;
}

/**
 * Does `work` again and again while the page can be seen, until its view is left.
 * @param {number} ms The pause between two times.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} work
 * @returns {() => void} Cuts the pause short.
 */
export function every(ms, signal, work) {
  let wake = () => {};
  (async () => {
    for (;;) {
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        setTimeout(resolve, ms);
      });
      if (signal.aborted) return;
      // What is shown stays, and the masthead says if the node has gone.
      if (!document.hidden) await work().catch((error) => error instanceof Refusal || reportError(error));
    }
  })();
  return () => wake();
}
