// What needs a human, how the run stands, and a place for the next goal.

import { h, region } from "../dom.js";
import { goalForm } from "../parts/goal.js";
import { review } from "../parts/review.js";
import { runPanel } from "../parts/run.js";
import { badge, excerpt, forgeLink, taskLink } from "../words.js";

/** @typedef {{node: HTMLElement, update: (item: Api.Attention, summary: Api.Summary) => Promise<void>}} Card */

/** @param {Api.Attention} item */
const commandsOf = ({ commands }) => commands.map((command) => h("p", h("code", command)));

/** @param {Api.Attention} item @returns {Card} */
function runCard(item) {
  return { node: h("article.card", h("h2", "The run"), excerpt(item.reason), commandsOf(item)), update: async () => {} };
}

/** @param {string} id @returns {Card} */
function taskCard(id) {
  const [head, body] = [region(), review(id)];
  /** @type {Card["update"]} */
  async function update(item, summary) {
    const { task, awaits_approval } = await body.update(summary);
    // The findings are beside their lines.
    const reason = awaits_approval && task.evidence?.verdict === "flagged" ? item.reason.split("\n")[0].replace(/:$/, "") : item.reason;
    head.show([task.title, task.status, task.pull_request, reason], () => [
      h("header", taskLink(id), h("h2", task.title), task.pull_request && forgeLink("Pull request", task.pull_request), badge(task.status)),
      excerpt(reason),
      task.status === "todo" && commandsOf(item),
    ]);
  }
  return { node: h("article.card", { "data-stop": true, tabindex: -1, "aria-label": id }, head.node, body.node), update };
}

/** @returns {import("../dom.js").View} */
export function inbox() {
  const [list, rest, run] = [h("div.stack"), region(), runPanel()];
  /** @type {Map<string, Card>} */
  let cards = new Map();

  /** @param {Api.Summary} summary */
  async function update(summary) {
    const { attention, counts } = summary;
    run.update(summary);
    const items = new Map(attention.map((item) => [item.task ?? item.reason, item]));
    cards = new Map([...items].map(([key, item]) => [key, cards.get(key) ?? (item.task ? taskCard(item.task) : runCard(item))]));
    await Promise.all([...items].map(([key, item]) => cards.get(key)?.update(item, summary)));
    // Cards that stay are not moved, so that the focus stays in them.
    const wanted = /** @type {Element[]} */ ([...cards.values()].map((card) => card.node));
    for (const node of [...list.children].filter((node) => !wanted.includes(node))) node.remove();
    wanted.forEach((node, at) => list.children[at] === node || list.insertBefore(node, list.children[at] ?? null));

    const unseen = counts.devreview + counts.blocked - attention.filter(({ status }) => status === "devreview" || status === "blocked").length;
    rest.show([unseen, wanted.length], () => [
      wanted.length === 0 && h("p.dim", "Nothing needs you. Questions, plans, conflicts and changes to approve arrive here."),
      unseen > 0 && h("p.dim", `${unseen.toLocaleString()} more are on the board.`),
    ]);
  }
  return { node: h("div.narrow.stack", goalForm(), run.node, h("h1", "Inbox"), list, rest.node), update };
}
