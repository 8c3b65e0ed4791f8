// A task's attempts, each with how it really ended and its log.

import { problem } from "../actions.js";
import { read } from "../api.js";
import { fill, h } from "../dom.js";
import { dollars, dotted, duration, plain } from "../words.js";

/** @typedef {Extract<Api.Event, {type: "attempt_started"}>} Start */
/** @typedef {{start: Start, end?: Extract<Api.Event, {type: "attempt_finished"}>, fate?: string}} Launch */

// The end says the most.
const LOG_CHARS = 200_000;
const NEAR_THE_END_PIXELS = 24;

/** What an event says has become of the latest work. @param {Api.Event} event */
function fateIn(event) {
  if (event.type === "gates_judged" && event.evidence.verdict === "fail") return "failed the gates";
  if (event.type === "merge_failed" && event.cause === "rejected") return "failed in the merge queue";
  if (event.type === "merge_failed" && event.cause === "conflict") return "conflicted";
  if (event.type === "task_transitioned" && event.edge === "rework") return "sent back";
  return event.type === "attempt_failed" ? "failed" : undefined;
}

/** @param {Api.Event[]} events */
export function launches(events) {
  /** @type {Launch[]} */
  const found = [];
  /** @type {Launch | undefined} */
  let work;
  for (const event of events) {
    if (event.type === "attempt_started") {
      found.push({ start: event });
      if (event.phase !== "review" && event.phase !== "challenge") work = found.at(-1);
    } else if (event.type === "attempt_finished" && found.length > 0) {
      found[found.length - 1].end = event;
    } else if (work?.end?.outcome === "done") {
      work.fate = event.type === "merge_finished" ? "merged" : (work.fate ?? fateIn(event));
    }
  }
  return found;
}

/** `update` takes the launch as it is now, and fetches more of an open log. @param {string} id @param {Launch} first */
export function attempt(id, { start, end }) {
  const [summary, log] = [h("summary"), h("pre.log", { tabindex: 0 })];
  let cursor = { seq: start.seq, offset: 0 }, text = "", reading = Promise.resolve();

  async function readToTheEnd() {
    while (node.open) {
      const chunk = await read("logs", { id, cursor });
      if (chunk.attempt?.seq !== start.seq) break;
      [cursor, text] = [chunk.cursor, (text + chunk.text).slice(-LOG_CHARS)];
    }
    const shown = (text.length === LOG_CHARS ? `[devrag logs ${id} has the start]\n` : "") + (plain(text) || "It has printed nothing.");
    if (!node.open || log.textContent === shown) return;
    const isFollowing = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_THE_END_PIXELS;
    fill(log, shown);
    if (isFollowing) log.scrollTop = log.scrollHeight;
  }
  const readOn = () => void (reading = reading.then(readToTheEnd).catch((error) => void fill(log, problem(error))));
  const node = h("details.file", { open: !end, ontoggle: readOn }, summary, log);

  /** @param {Launch} launch */
  function update({ end, fate }) {
    const tokens = end && end.usage.output_tokens > 0 && `${(end.usage.input_tokens + end.usage.output_tokens).toLocaleString()} tokens`;
    const outcome = fate ?? end?.outcome.replace("_", " ") ?? "running";
    const time = duration((end ? Date.parse(end.time) : Date.now()) - Date.parse(start.time));
    const facts = dotted(outcome, start.fallback && "by the fallback", time, end && dollars(end.usage), tokens);
    if (summary.lastChild?.textContent !== facts) fill(summary, h("span", `Attempt ${start.attempt}, ${start.phase}`), h("span.dim", facts));
    if (node.open) readOn();
  }
  return { node, update };
}
