// A task's plan, as a graph, or its specification; and their text, to edit.

import { action } from "../actions.js";
import { command, refresh } from "../api.js";
import { h } from "../dom.js";
import { draft, forget, keep, kept } from "../drafts.js";
import { counted, dotted } from "../words.js";
import { network } from "./network.js";

const PLAN_WIDTH = 860;

/** @param {string} title @param {import("../dom.js").Child[]} items */
const listed = (title, items) => items.length > 0 && [h("h4", title), h("ul", items.map((item) => h("li.text", item)))];

/** @param {Extract<Api.Proposal, {kind: "plan"}>} plan */
function plan({ tasks, warnings }) {
  const boxes = tasks.map(({ key, title, needs, kind }) => {
    const subtasks = tasks.filter((task) => task.parent === key).map((task) => task.key);
    return { id: key, title, needs, subtasks, label: kind, classes: "", href: "" };
  });
  /** @param {Api.PlannedTask} task */
  const entry = ({ key, title, body, criteria = [], scope = [], tdd, spec }) => h("details.file",
    h("summary", h("code", key), h("span", title), h("span.dim", dotted(tdd && "tests first", spec && "specified first", scope.join(", ")))),
    h("div.inside", h("p.text", body), listed("Criteria", criteria)));
  return [boxes.length > 0 && network(boxes, Math.min(PLAN_WIDTH, innerWidth)), tasks.map(entry), listed(counted(warnings.length, "warning"), warnings)];
}

/** @param {Extract<Api.Proposal, {kind: "specification"}>} specification */
function specification({ summary, behaviour = [], scope = [], test_edits = [], questions = [], cite = [] }) {
  return [
    h("p.text", summary),
    listed("Questions", questions),
    listed("Behaviour", behaviour.map(({ text, criteria = [] }) => [text, criteria.length > 0 && h("span.dim", ` (criteria ${criteria.join(", ")})`)])),
    listed("It may change", scope.map((glob) => h("code", glob))),
    listed("Older tests that may change", test_edits.map((test) => h("code", test))),
    listed("It builds on", cite.map((cited) => [h("code", dotted(cited.file, cited.symbol)), cited.new && h("span.dim", " new")])),
  ];
}

/** @param {Api.Task} task */
export const hasUnsavedEdit = ({ id, document: written }) => written?.standing === "proposed" && (draft(`document ${id} text`) ?? written.text) !== written.text;

/** An edit keeps the text that it began with, so that the daemon refuses it after a revision. @param {string} id @param {Api.Document} written */
function source(id, { text, proposal }) {
  const prefix = `document ${id} `;
  const box = kept(`${prefix}text`, h("textarea.source", { rows: 16, spellcheck: "false", "aria-label": `The ${proposal.kind} of ${id}` }), text);
  const original = () => draft(`${prefix}original`) ?? text;
  box.addEventListener("input", () => {
    keep(`${prefix}original`, original());
    refresh();
  });
  const save = action(`Save the ${proposal.kind}`, { task: id }, async () => {
    await command("task.edit", { id, original: original(), text: box.value });
    forget(prefix);
  });
  const discard = action("Discard the edit", { task: id }, async () => {
    forget(prefix);
    box.value = text;
  });
  return h("details.file", { open: box.value !== text }, h("summary", `Edit the ${proposal.kind}`), h("fieldset.inside", box, h("div.actions", save, discard)));
}

/** @param {Api.Task} task */
export function planning({ id, document: written, kind }) {
  // An approved plan has become its subtasks.
  if (!written || (kind === "epic" && written.standing === "approved")) return null;
  const { standing, proposal } = written;
  return [
    h("h3", `The ${standing} ${proposal.kind}`),
    proposal.kind === "plan" ? plan(proposal) : specification(proposal),
    standing === "proposed" && source(id, written),
  ];
}
