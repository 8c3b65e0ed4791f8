// A task's events, in words.

import { h, table } from "../dom.js";
import { clock, dotted, excerpt, short } from "../words.js";

/** @type {Record<Api.Edge, string>} */
const EDGES = {
  claim: "Claimed", release: "Released", submit: "Submitted", rework: "Sent back", approve: "Done", validate: "Approved to go on",
  escalate: "Asked for a human", answer: "Answered", block: "Blocked", unblock: "Unblocked", cancel: "Cancelled",
  reopen: "Reopened", close: "Closed by hand", revert: "Reverted", complete: "Completed",
};

/** @param {Api.Event} event @param {boolean} isSubmitted whether the last claim has ended in a submit */
function headline(event, isSubmitted) {
  if (event.type === "task_transitioned") return event.edge === "answer" && isSubmitted ? EDGES.rework : EDGES[event.edge];
  if (event.type === "merge_failed" && event.cause === "interrupted") return "Merge interrupted";
  if (event.type === "merge_failed" && event.cause === "waiting") return "Merge held up";
  if (event.type === "attempt_finished") return "The agent ended";
  const words = event.type.replace(/^task_/, "").replaceAll("_", " ");
  return words[0].toUpperCase() + words.slice(1);
}

/** @param {Record<string, any>} event of any type */
function facts(event) {
  const commit = event.commit ?? event.candidate ?? event.evidence?.commit;
  const subject = event.need ?? event.subtask ?? event.parent ?? event.assignee ?? event.branch ?? event.finding;
  const how = event.outcome === "done" ? "it has finished" : (event.outcome ?? event.cause ?? event.phase)?.replaceAll("_", " ");
  return dotted(subject ?? how, event.evidence?.verdict, commit && short(commit), event.patch && Object.keys(event.patch).join(", "));
}

/** @param {Api.Event[]} events */
export function changelog(events) {
  let isSubmitted = false, earlier = "";
  /** @param {Api.Event & {text?: unknown, reason?: unknown, message?: unknown}} event */
  function row(event) {
    if (event.type === "task_transitioned" && (event.edge === "claim" || event.edge === "submit")) isSubmitted = event.edge === "submit";
    const words = String(event.text ?? event.reason ?? event.message ?? "");
    const quote = words && words !== earlier && h("div.quote", excerpt(words));
    earlier = words;
    return [clock(event.time), event.actor, [headline(event, isSubmitted), h("span.dim", ` ${facts(event)}`), quote]];
  }
  return table(events.map(row), 2);
}
