// A conversation, a page at a time: it opens anywhere, grows as it is scrolled, and follows a live session.

import { call, every } from "../api.js";
import { h } from "../dom.js";
import { attempt, button } from "./controls.js";
import { Transcript } from "./events.js";
import { empty } from "./layout.js";

/**
 * @param {Outline} outline
 * @param {{ from?: number, since?: string, last?: boolean }} place
 * @param {AbortSignal} signal
 * @param {() => boolean} [isLive]
 */
export async function replay(outline, place, signal, isLive = () => false) {
  const load = (/** @type {object} */ where) =>
    call("session replay", { session: outline.id, patches: true, ...where });
  const [transcript, first] = [new Transcript(outline), await load(place)];
  const events = h("div", "events", transcript.add(first.items));
  const nothing = empty(
    "No conversation is recorded",
    "Its first prompt will appear here. A session that is known only from telemetry has a waterfall.",
  );
  let [start, { next, has_later: hasLater }] = [first.items[0]?.id, first];

  const earlier = button(
    "Show earlier",
    async () => {
      const page = await load({ before: start });
      events.prepend(new Transcript(outline).add(page.items));
      [start, earlier.hidden] = [page.items[0]?.id, !page.has_earlier];
    },
    "more",
  );
  const goOn = async () => {
    const page = await load({ from: next });
    const isAtEnd = !hasLater && scrollY > 0 && scrollY + innerHeight > document.body.scrollHeight - 40;
    events.append(transcript.add(page.items));
    [next, hasLater, later.hidden] = [page.next, page.has_later, !page.has_later];
    nothing.hidden ||= page.items.length > 0;
    if (isAtEnd && page.items.length > 0) scrollTo(0, document.body.scrollHeight);
  };
  const later = button("Show later", goOn, "more");
  [earlier.hidden, later.hidden, nothing.hidden] = [!first.has_earlier, !hasLater, first.items.length > 0];

  const sight = new IntersectionObserver(([seen]) => seen?.isIntersecting && attempt(later, goOn), {
    rootMargin: "800px",
  });
  sight.observe(later);
  signal.addEventListener("abort", () => sight.disconnect());
  every(1000, signal, async () => isLive() && !hasLater && attempt(later, goOn, () => {}));
  return h("div", "replay", earlier, events, nothing, later);
}
