// Figures, times and names, as the dashboard writes them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const plain = new Intl.NumberFormat("en");
const cents = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const dates = (/** @type {Intl.DateTimeFormatOptions} */ parts) => new Intl.DateTimeFormat(undefined, parts);
const [DAY, MONTH] = [dates({ month: "short", day: "numeric" }), dates({ month: "short", year: "numeric" })];
const [CLOCK, MOMENT] = [dates({ timeStyle: "short" }), dates({ dateStyle: "medium", timeStyle: "short" })];

export const NONE = "–";

/** @param {number} value */
export const short = (value) => compact.format(value).replace("K", "k");

/** @param {number} value */
export const whole = (value) => plain.format(value);

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} amount */
export function dollars(amount) {
  if (amount > 0 && amount < 0.01) return `$${amount.toPrecision(2)}`;
  return `$${amount >= 1000 ? whole(Math.round(amount)) : cents.format(amount)}`;
}

/** A cost is never shown as whole if some tokens have no price. @param {Spending} spending */
export function cost({ cost_usd, known_cost_usd }) {
  if (cost_usd !== null) return dollars(cost_usd);
  return known_cost_usd > 0 ? `${dollars(known_cost_usd)}+` : "unknown";
}

/** @param {Usage} usage */
export const prompted = (usage) => usage.input + usage.cache_read + usage.cache_write;

/** @param {Usage} usage */
export const tokens = (usage) => prompted(usage) + usage.output;

/** @param {number} part @param {number} all */
export function percent(part, all) {
  const share = (100 * part) / all;
  return all > 0 ? `${share.toFixed(share > 0 && share < 9.95 ? 1 : 0)}%` : NONE;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  const two = (/** @type {number} */ part) => String(Math.floor(part) % 60).padStart(2, "0");
  if (ms < 999.5) return `${ms < 10 ? Number(ms.toFixed(2)) : Math.round(ms)} ms`;
  if (seconds < 60) return `${ms < 9950 ? Number((ms / 1000).toFixed(1)) : seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds)}s`;
  return `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
}

/** @param {number} size */
export function bytes(size) {
  const mib = size / 2 ** 20;
  return mib < 1000 ? `${Math.ceil(mib)} MiB` : `${(mib / 1024).toFixed(mib < 10_000 ? 1 : 0)} GiB`;
}

/** @typedef {number | string} Time Milliseconds since 1970, or RFC 3339. */

/** @param {Time} time */
export const day = (time) => DAY.format(new Date(time));

/** @param {Time} time */
export const month = (time) => MONTH.format(new Date(time));

/** @param {Time} time */
export const clock = (time) => CLOCK.format(new Date(time));

/** @param {Time} time */
export const moment = (time) => MOMENT.format(new Date(time));

/** Whole days need no clock. @param {Time} since @param {Time} until The first moment that is left out. */
export function period(since, until) {
  const [start, end] = [new Date(since), new Date(until)];
  return start.getHours() === 0 && +end - +start > 3_600_000
    ? DAY.formatRange(start, +end - 1)
    : MOMENT.formatRange(start, end);
}

/** @param {Time} time */
export const iso = (time) => new Date(time).toISOString();

/** @param {Time} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time).getTime()) / 60_000);
  if (Math.abs(minutes) < 1) return "just now";
  if (minutes < 0 || minutes >= 300 * 24 * 60) return month(time);
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : day(time);
}

/** The last name in a project's path. @param {string} path */
export const folder = (path) => path.split("/").findLast(Boolean) ?? "no project";

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Spells out what could hide or reorder part of a command that a person must see whole. @param {string} text */
export const literal = (text) =>
  text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (letter) => `\\u{${letter.charCodeAt(0).toString(16)}}`);

/** A command's output, without its colours. @param {string} text */
export const uncoloured = (text) => text.replace(/[^\P{Cc}\n\t]\[[\d;?]*[A-Za-z]/gu, "");
