// How values are written, on every screen.

import { h } from "./dom.js";

/** @type {Record<Api.Status, string>} */
export const STATUSES = {
  todo: "To do", in_progress: "In progress", review: "In review", devreview: "Needs you",
  blocked: "Blocked", done: "Done", cancelled: "Cancelled",
};

// eslint-disable-next-line no-control-regex
const TERMINAL_CODES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;
const [FIRST_LINES, LAST_LINES] = [3, 10];

/** @param {Api.Status} status */
export const badge = (status) => h(`span.badge.${status}`, STATUSES[status]);
/** @param {string} id */
export const taskLink = (id) => h("a.id", { href: `#/task/${id}` }, id);
/** @param {string} commit */
export const short = (commit) => commit.slice(0, 10);
/** @param {{cost_usd?: number | null}} usage */
export const dollars = ({ cost_usd }) => (cost_usd == null ? "" : `$${cost_usd.toFixed(2)}`);
/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
/** @param {unknown[]} facts */
export const dotted = (...facts) => facts.filter(Boolean).join(" · ");
/** @param {string} time */
export const since = (time) => duration(Date.now() - Date.parse(time));

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(0, Math.round(millis / 1000));
  if (seconds < 60) return `${seconds}s`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)}m ${seconds % 60}s` : `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

/** The address comes from a forge, so only the web's are followed. @param {string} noun @param {Api.ForgeLink} link */
export function forgeLink(noun, { number, url }) {
  return h("a.link", { href: /^https?:\/\//.test(url) && url, target: "_blank", rel: "noreferrer" }, `${noun} #${number}`);
}

/** A program's output with no colour codes, and only the last state of a line that was written over. @param {string} text */
export function plain(text) {
  const lastState = (/** @type {string} */ line) => line.split("\r").findLast(Boolean) ?? "";
  return text.replace(TERMINAL_CODES, "").split("\n").map(lastState).join("\n");
}

/** A long text keeps its start and its end, where a crash has its error. @param {string} text */
export function excerpt(text) {
  const lines = plain(text).trim().split("\n");
  if (lines.length <= FIRST_LINES + LAST_LINES + 1) return h("div.text.reason", lines.join("\n"));
  const middle = lines.slice(FIRST_LINES, -LAST_LINES);
  return h("div.text.reason",
    lines.slice(0, FIRST_LINES).join("\n"),
    h("details", h("summary.dim", counted(middle.length, "more line")), middle.join("\n")),
    lines.slice(-LAST_LINES).join("\n"));
}

/** Completes "Run 3 …". @param {Api.Run} run */
export function standingOf({ end, workers }) {
  if (!end) return `is active with ${counted(workers, "worker")}`;
  const endings = {
    finished: "has finished", stopped: "was stopped", crashed: "was cut short", asked: "has paused for you",
    paused: "has paused", halted: "has halted", failed: "has failed",
  };
  return endings[end.cause];
}
