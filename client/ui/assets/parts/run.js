// The run: starting and stopping it, why it waits, and what each worker, test run and the queue is doing.

import { action } from "../actions.js";
import { command } from "../api.js";
import { fill, h, region, table } from "../dom.js";
import { kept } from "../drafts.js";
import { clock, counted, dollars, dotted, excerpt, plain, short, since, standingOf, taskLink } from "../words.js";

/** @param {Api.Summary} summary */
function reasons({ run, executor_wait }) {
  return [
    run?.limited_until && `The agent is at its usage limit until ${clock(run.limited_until)}.`,
    run?.outage && `It waits for the remote: ${run.outage}`,
    executor_wait && `It waits for a runner: ${executor_wait}`,
    run?.end?.cause === "paused" && run.end.reason,
  ];
}

/** @param {Api.Summary} summary */
function workers({ run, active }) {
  if (!run || run.end) return [];
  const rows = active.toSorted((a, b) => a.attempt.slot - b.attempt.slot).map(({ task, title, attempt, fallback, doing, usage }) => [
    `Worker ${attempt.slot}`, [taskLink(task), ` ${title}`, h("div.dim.clip", plain(doing))],
    dotted(`${attempt.phase}, attempt ${attempt.number}`, fallback && "the fallback", since(attempt.started_at), dollars(usage)),
  ]);
  const others = Array.from({ length: run.workers }, (_, at) => at + 1).filter((slot) => active.every(({ attempt }) => attempt.slot !== slot));
  return others.length === 0 ? rows : [...rows, [others.length === 1 ? `Worker ${others[0]}` : counted(others.length, "worker"), h("span.dim", "No agent is running"), ""]];
}

/** @param {Api.Summary} summary */
function rows(summary) {
  const { tests = [], queue = [] } = summary;
  const purposes = { base: "Base tests", gates: "Gates", queue: "Queue tests", verify: "Verify" };
  return [
    ...workers(summary),
    ...tests.map(({ purpose, task, commit, command, started_at }) => [purposes[purpose], h("div.clip", task ? taskLink(task) : short(commit), " ", h("code.dim", command)), since(started_at)]),
    ...queue.map(({ task, title, state }) => ["Merge queue", [taskLink(task), ` ${title}`], state]),
  ];
}

/** @param {boolean} continues */
function starter(continues) {
  const workers = kept("run workers", h("input", { type: "number", min: 1, required: true }), "1");
  const budget = kept("run budget", h("input", { type: "number", min: 0, step: "any", placeholder: "none" }));
  async function start() {
    // A budget that cannot be read must not become no budget.
    if (!workers.reportValidity() || !budget.reportValidity()) return;
    await command("run", { workers: workers.valueAsNumber, budget_usd: budget.value ? budget.valueAsNumber : null, detach: true });
  }
  // A budget belongs to one start, and counts all that the run has spent.
  const label = () => (!continues ? "Start a run" : budget.value ? "Continue the run" : "Continue with no budget");
  const button = action(label(), { isPrimary: true }, start);
  return h("fieldset.actions", { oninput: () => fill(button, label()) }, h("label", "Workers ", workers), h("label", "Budget, $ ", budget), button);
}

/** @returns {import("../dom.js").View} */
export function runPanel() {
  const [head, controls, work] = [region(), region(), region()];
  /** @param {Api.Summary} summary */
  function update(summary) {
    const { run, state, ready, counts, active, tests = [], queue } = summary;
    const isActive = state === "running";
    const title = run ? `Run ${run.number} ${standingOf(run)}` : "No run yet";
    const backlog = dotted(`${ready.toLocaleString()} ready`, counts.in_progress > 0 && `${counts.in_progress} in progress`, counts.review > 0 && `${counts.review} in review`, run && dollars(run.usage) && `${dollars(run.usage)} spent`);
    head.show([title, backlog, reasons(summary)], () => [h("h2", title), h("div.dim", backlog), reasons(summary).map((reason) => reason && h("div.warn", excerpt(reason)))]);
    const stop = () => action("Stop the run", {}, async () => void (await command("stop", {})));
    const [hasWork, continues] = [ready + counts.review > 0, !!run?.end && !["finished", "stopped"].includes(run.end.cause)];
    controls.show([isActive, hasWork, continues], () => (isActive ? stop() : hasWork && starter(continues)));
    work.show([isActive, active, tests, queue, active.length + tests.length > 0 && Date.now()], () => rows(summary).length > 0 && table(rows(summary), 1));
  }
  return { node: h("section.card.run", { "aria-label": "The run" }, h("div.heading", head.node, controls.node), work.node), update };
}
