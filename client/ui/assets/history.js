// A task's past: its attempts with their logs, and its changelog.

import { call } from "./api.js";
import { clock, dollars, duration, fill, h, problem, short } from "./dom.js";

// The end says the most.
const LOG_CHARS = 200_000;

const EDGES = {
  claim: "Claimed", release: "Released", submit: "Submitted", rework: "Sent back", approve: "Done", validate: "Tests frozen",
  escalate: "Asked for a human", answer: "Answered", block: "Blocked", unblock: "Unblocked", cancel: "Cancelled",
  reopen: "Reopened", close: "Closed by hand", complete: "Completed",
};

function gist(event) {
  const words = event.type.replace(/^task_/, "").replaceAll("_", " ");
  const commit = event.commit ?? event.candidate ?? event.evidence?.commit;
  const subject = event.need ?? event.subtask ?? event.parent ?? event.assignee ?? event.branch ?? event.finding ?? event.outcome ?? event.cause ?? event.phase;
  const facts = [subject?.replaceAll("_", " "), event.evidence?.verdict, commit && short(commit), event.patch && Object.keys(event.patch)];
  return [EDGES[event.edge] ?? words[0].toUpperCase() + words.slice(1), h("span.dim", ` ${facts.filter(Boolean).join(" · ")}`)];
}

export function changelog(events) {
  const row = (event, at) => {
    const [words, earlier] = [event, events[at - 1]].map((it) => it?.text ?? it?.reason ?? it?.message);
    return h("tr", h("td.dim", clock(event.time)), h("td.dim", event.actor), h("td.wide", gist(event), words !== earlier && words && h("div.text.quote", words)));
  };
  return h("table.rows", h("tbody", events.map(row)));
}

/** Each launch of an agent, as its first event and its last. */
export function launches(events) {
  const found = [];
  for (const event of events) {
    if (event.type === "attempt_started") found.push({ start: event });
    if (event.type === "attempt_finished" && found.length > 0) found.at(-1).end = event;
  }
  return found;
}

/** Returns the node, and a function that takes the launch as it is now and fetches more of an open log. */
export function attempt(id, start) {
  const [summary, log] = [h("summary"), h("pre.log", { tabindex: 0 })];
  let cursor = { seq: start.seq, offset: 0 }, text = "", reading = Promise.resolve();

  async function read() {
    while (node.open) {
      const chunk = await call("logs", { id, cursor });
      if (chunk.attempt?.seq !== start.seq) break;
      [cursor, text] = [chunk.cursor, (text + chunk.text).slice(-LOG_CHARS)];
    }
    const shown = text.length === LOG_CHARS ? `[devrag logs ${id} has the start]\n${text}` : text || "It printed nothing.";
    if (node.open && log.textContent !== shown) fill(log, shown);
  }
  const readOn = () => (reading = reading.then(read).catch((error) => fill(log, problem(error))));
  const node = h("details.file", { ontoggle: readOn }, summary, log);

  function update({ end }) {
    const tokens = end?.usage.output_tokens > 0 && `${(end.usage.input_tokens + end.usage.output_tokens).toLocaleString()} tokens`;
    const facts = [end ? end.outcome.replace("_", " ") : "running", duration((end ? Date.parse(end.time) : Date.now()) - Date.parse(start.time)), end && dollars(end.usage), tokens];
    fill(summary, h("span", `Attempt ${start.attempt}, ${start.phase}`), h("span.dim", facts.filter(Boolean).join(" · ")));
    if (node.open) readOn();
  }
  return { node, update };
}
