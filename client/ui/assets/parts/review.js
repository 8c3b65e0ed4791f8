// All that it takes to decide about a task: its criteria, its plan, its change and the reply. The inbox and the task's page share it.

import { problem } from "../actions.js";
import { Refusal, cached, read } from "../api.js";
import { h, region } from "../dom.js";
import { short } from "../words.js";
import { decision } from "./decision.js";
import { diff } from "./diff.js";
import { planning } from "./document.js";
import { criteria, verdict } from "./evidence.js";

/** Whether the last thing that came of its work is a conflict. @param {Api.Event[]} changelog */
function hasConflict(changelog) {
  const last = changelog.findLast(({ type }) => type === "merge_failed" || type === "attempt_started" || type === "gates_judged");
  return last?.type === "merge_failed" && last.cause === "conflict";
}

/** What has gone wrong with a change since the gates judged it. @param {Api.Event[]} changelog */
function setback(changelog) {
  const later = changelog.slice(changelog.findLastIndex(({ type }) => type === "gates_judged") + 1);
  if (later.some(({ type }) => type === "revert_finished")) return "It has been reverted since.";
  const isRefusal = (/** @type {Api.Event} */ event) => event.type === "merge_failed" && (event.cause === "conflict" || event.cause === "rejected");
  return later.some(isRefusal) && !later.some(({ type }) => type === "merge_finished") && "Since then, it has failed to merge with the base.";
}

/** @param {string} id */
export function review(id) {
  const [asked, changed, queued] = [region(), region(), region()];
  const detail = cached(() => read("task.show", { id }));
  const reply = decision(id, () => sent++);
  const node = h("div", asked.node, changed.node, queued.node, reply.node);
  /** @type {Api.Diff | Refusal | null} */
  let change = null;
  let [events, sent] = [0, 0];
  reply.node.hidden = true;

  /** A branch can move with no event, so this asks each time. */
  async function currentChange() {
    const known = change instanceof Refusal ? null : change;
    try {
      const now = await read("task.diff", { id, known: known?.commit });
      return now.commit === known?.commit ? known : now;
    } catch (error) {
      if (error instanceof Refusal && error.type !== "DaemonUnavailableError") return error;
      throw error;
    }
  }

  function isOnScreen() {
    const { top, bottom } = node.getBoundingClientRect();
    return bottom >= 0 && top <= innerHeight;
  }

  /** @param {Api.Summary} summary */
  async function update({ seq, queue = [] }) {
    const found = await detail(seq);
    const { task, changelog } = found;
    const isOpen = task.status !== "done" && task.status !== "cancelled";
    if (task.commits.length === 0 && !task.merged && (!task.branch || task.attempt)) change = null;
    else if (events !== changelog.length || (isOpen && isOnScreen())) change = await currentChange();
    events = changelog.length;
    const shown = change instanceof Refusal || !change?.text ? null : change;
    const evidence = task.evidence && (task.merged || task.evidence.commit === shown?.commit) ? task.evidence : null;
    const entry = queue.find((entry) => entry.task === id);

    asked.show([task.criteria, task.document, evidence?.proof], () => [criteria(task.criteria, evidence), planning(task)]);
    const failure = change instanceof Refusal && task.commits.length > 0 && change;
    changed.show([shown?.commit, evidence, isOpen, sent, String(failure), setback(changelog)], () => [failure && problem(failure), shown && [
      h("h3", "Change ", h("code", short(shown.commit))),
      evidence ? verdict(evidence) : h("p.warn", task.evidence ? `The branch has moved since the gates judged ${short(task.evidence.commit)}.` : "The gates have not judged this commit."),
      setback(changelog) && h("p.warn", setback(changelog)),
      diff(shown, evidence, isOpen ? id : null),
    ]]);
    queued.show(entry?.state, () => entry && h("p.dim", `It is in the merge queue: ${entry.state}.`));
    reply.node.hidden = !!entry;
    reply.update({ task, awaitsApproval: !!found.awaits_approval, commit: shown?.commit ?? null, hasConflict: hasConflict(changelog) });
    return found;
  }
  return { node, update };
}
