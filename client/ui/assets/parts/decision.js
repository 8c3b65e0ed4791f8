// What a human can do about a task now. The main button is always one that can work.

import { action, onControlEnter } from "../actions.js";
import { command } from "../api.js";
import { fill, h } from "../dom.js";
import { forget, kept } from "../drafts.js";
import { counted, short } from "../words.js";
import { hasUnsavedEdit } from "./document.js";
import { remarksAsText } from "./remarks.js";

/**
 * @typedef {object} Situation
 * @property {Api.Task} task
 * @property {boolean} awaitsApproval
 * @property {string | null} commit the one whose diff is on the page; no other can be approved here
 * @property {boolean} hasConflict
 */
/** @typedef {[label: string, send: (text: string) => Promise<string | null | void>]} Choice */

const TO_A_WORKER = "It goes back to a worker.";
const RESOLVE = "Merge the base, and resolve the conflicts.";

/** @param {Situation} situation @param {HTMLInputElement[]} accepted @returns {Choice | null} */
function approval({ task, awaitsApproval, commit, hasConflict }, accepted) {
  const { id, document: written, evidence, branch, status } = task;
  const proposed = awaitsApproval && written?.standing === "proposed" && written.proposal.kind;
  const isOfWork = !proposed && status !== "todo";
  /** @param {string} reason */
  async function approve(reason) {
    const accept = accepted.filter((box) => box.checked).map((box) => box.name);
    const { merge } = await command("task.approve", { id, commit: isOfWork ? commit : null, document: proposed ? written?.text : null, reason, accept });
    if (merge && !merge.success) throw new Error(`It was not merged: it conflicts with the base in ${merge.conflicting_files.join(", ")}.`);
    return merge?.commit ? `Merged as ${short(merge.commit)}.` : "Approved.";
  }
  if (proposed) return [`Approve the ${proposed}`, approve];
  if (status === "todo" && awaitsApproval) return ["Approve its parts", approve];
  if (status !== "review" && status !== "devreview") return null;
  if (!commit) return awaitsApproval && !branch ? ["Approve, unverified", approve] : null;
  if (evidence?.commit !== commit) return [`Test and approve ${short(commit)}`, approve];
  if (evidence.verdict === "fail" || hasConflict) return null;
  return [`${evidence.stage === "red" ? "Freeze the tests of" : "Approve"} ${short(commit)}`, approve];
}

/** The first is the one that takes a typed text further. @param {Situation} situation @returns {Choice[]} */
function replies({ task: { id, status, merged, pull_request }, awaitsApproval, commit, hasConflict }) {
  /** @param {Api.Status} status @returns {Choice[1]} */
  const moveTo = (status) => (reason) => command("task.transition", { id, status, reason }).then(() => (status === "todo" ? TO_A_WORKER : "Cancelled."));
  /** @type {Choice[1]} */
  const answer = (text) => command("task.answer", { id, text }).then(() => TO_A_WORKER);
  /** @type {Choice} */
  const comment = ["Comment", async (text) => (await command("task.comment", { id, text })).notice];
  /** @type {Choice} */
  const cancel = ["Cancel the task", moveTo("cancelled")];
  /** @type {Choice[]} */
  const close = commit || awaitsApproval ? [] : [["Close, unverified", async (reason) => void (await command("task.close", { id, reason }))]];
  switch (status) {
    case "devreview":
      if (hasConflict) return [["Have a worker resolve it", (text) => answer(text || RESOLVE)]];
      return [[awaitsApproval || pull_request ? "Send back" : "Answer", answer], ...close];
    case "review": return [["Send back", moveTo("todo")], ...close];
    case "blocked": return [["Unblock", moveTo("todo")], cancel];
    case "todo": case "in_progress": return [["Steer", async (text) => (await command("task.steer", { id, text })).notice], comment, cancel];
    default:
      if (!merged) return [comment, ["Reopen", moveTo("todo")]];
      return [comment, ["Revert", (reason) => command("task.revert", { id, reason }).then(() => "Reverted.")]];
  }
}

/** @param {Api.Status} status @param {boolean} hasFlags */
function promptFor(status, hasFlags) {
  if (hasFlags) return "Why you accept the findings, or what to change";
  if (status === "done") return "A comment, or why you revert or reopen it";
  if (status === "todo" || status === "in_progress") return "A correction for its agent, or a comment";
  return status === "cancelled" ? "A comment, or your reason" : "Your answer, a note, or what to change";
}

/** The text box stays while the buttons change. @param {string} id @param {() => void} onSent */
export function decision(id, onSent) {
  const text = kept(`reply ${id} text`, h("textarea", { rows: 2, "aria-label": `Your reply on ${id}` }));
  const [flags, buttons, hint] = [h("div"), h("div.actions"), h("p.dim.hint")];
  const node = h("fieldset.decision", { oninput: () => adjust() }, flags, text, buttons, hint);
  let adjust = () => {}, shown = "";
  /** @type {HTMLButtonElement | undefined} */
  let shortcut;
  onControlEnter(node, () => shortcut);

  /** @param {Choice} choice @param {boolean} isPrimary */
  const button = ([label, send], isPrimary) => action(label, { task: id, isPrimary }, async () => {
    fill(hint, "Working…");
    const news = await send([text.value.trim(), ...remarksAsText(id)].filter(Boolean).join("\n\n"));
    forget(`reply ${id} `);
    text.value = "";
    onSent();
    return news;
  });

  /** @param {Situation} situation */
  function draw(situation) {
    const { task: { status, evidence }, commit, awaitsApproval } = situation;
    const findings = (status === "review" || status === "devreview") && evidence?.commit === commit && evidence.verdict === "flagged" ? evidence.findings : [];
    const accepted = findings.filter(({ severity }) => severity === "flag").map(({ name }) => kept(`reply ${id} ${commit} ${name}`, h("input", { type: "checkbox", name }), false));
    const choice = approval(situation, accepted);
    const approve = choice && button(choice, awaitsApproval);
    const [reply, ...others] = replies(situation).map((choice, at) => button(choice, at === 0 && !(approve && awaitsApproval)));
    text.placeholder = promptFor(status, accepted.length > 0);
    fill(flags, accepted.map((box) => h("label", box, " Accept ", h("code", box.name))));
    fill(buttons, awaitsApproval ? [approve, reply] : [reply, approve], others);
    adjust = () => {
      const [isAccepted, remarks] = [accepted.every((box) => box.checked), remarksAsText(id).length];
      const obstacle = approve && [
        remarks > 0 && "send or delete your comments on lines",
        hasUnsavedEdit(situation.task) && "save or discard your edit",
        accepted.length > 0 && !(isAccepted && text.value.trim()) && "accept each finding and say why",
      ].find(Boolean);
      if (approve) approve.disabled = !!obstacle;
      shortcut = approve && accepted.length > 0 && isAccepted && remarks === 0 ? approve : reply;
      fill(hint,
        obstacle && `To approve, ${obstacle}. `,
        remarks > 0 && `Your reply includes ${counted(remarks, "comment")} on lines. `,
        `Ctrl-Enter: ${shortcut.textContent}.`);
    };
  }

  /** @param {Situation} situation */
  function update(situation) {
    const key = JSON.stringify(situation);
    if (node.disabled) return;
    if (key !== shown) draw(situation);
    shown = key;
    adjust();
  }
  return { node, update };
}
