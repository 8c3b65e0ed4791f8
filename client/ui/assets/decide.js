// What a human can do about a task: answer, approve, send back or unblock.

import { call } from "./api.js";
import { fill, h, problem, section, short } from "./dom.js";

/** A task's plan or specification, as it is written. */
export function planning({ document: it, kind }) {
  if (!it || (kind === "epic" && it.standing === "approved")) return null;
  return section(`The ${it.standing} ${it.proposal.kind}`, h("pre", it.text));
}

/** `commit` is the one whose diff is on the page. Without it, work on a branch cannot be approved here. */
export function decision(task, commit, refresh) {
  const { id, status, evidence } = task;
  if (!["review", "devreview", "blocked"].includes(status)) return null;
  const judged = evidence && evidence.commit === commit;
  const flags = judged ? evidence.findings.filter((finding) => finding.severity === "flag") : [];
  const text = h("textarea", { rows: 2, "aria-label": `Your reply on ${id}`, placeholder: flags.length ? "Why you accept the findings, or what to change" : "Your answer, or what to change" });
  const accepted = flags.map(({ name }) => h("input", { type: "checkbox", value: name }));
  const outcome = h("div");

  const action = (label, style, method, params) => h(`button.${style}`, {
    type: "button",
    async onclick() {
      form.disabled = true;
      fill(outcome, h("p.dim", method === "task.approve" ? "Testing and merging…" : ""));
      const failure = await call(method, { id, ...params() }).then(() => null, problem);
      // A merge that fails sends the task back, which takes this form off the page.
      const hasMoved = failure && (await call("task.show", { id }).catch(() => null))?.task.status !== status;
      fill(outcome, !hasMoved && failure);
      if (hasMoved) document.querySelector("main .narrow")?.prepend(failure);
      form.disabled = false;
      refresh();
    },
  }, label);

  const proposed = task.document?.standing === "proposed" && task.document.proposal.kind;
  const canApprove = status !== "blocked" && (proposed || commit || (status === "review" && !task.branch));
  const verb = evidence?.stage === "red" ? "Freeze the tests of" : "Approve";
  const approval = () => ({ commit, reason: text.value, accept: accepted.filter((box) => box.checked).map((box) => box.value) });
  const style = canApprove ? "plain" : "primary";
  const back = status === "devreview"
    ? action(judged ? "Send back" : "Answer", style, "task.answer", () => ({ text: text.value }))
    : action(status === "blocked" ? "Unblock" : "Send back", style, "task.transition", () => ({ status: "todo", reason: text.value }));
  text.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && back.click());

  const form = h("fieldset.decision",
    accepted.map((box) => h("label", box, " Accept ", h("code", box.value))),
    text,
    h("div.actions", canApprove && action(proposed ? `Approve the ${proposed}` : commit ? `${verb} ${short(commit)}` : "Approve, unverified", "primary", "task.approve", approval), back),
    outcome);
  return form;
}
