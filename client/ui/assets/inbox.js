// What needs a human, and who is at work meanwhile.

import { call } from "./api.js";
import { decision, planning } from "./decide.js";
import { diff, verdict } from "./diff.js";
import { badge, dollars, duration, empty, fill, h, region, section, taskLink } from "./dom.js";

export function inbox(refresh) {
  const [list, more, crew] = [h("div.stack"), h("p.dim"), h("div")];
  const showCrew = region(crew);
  const cards = new Map();

  async function update({ attention, active, counts, ready }) {
    const keys = attention.map((item) => JSON.stringify(item));
    await Promise.all(attention.map(async (item, at) => cards.has(keys[at]) || cards.set(keys[at], await card(item, refresh))));
    // Cards that stay are not touched, so that what is being typed into them stays too.
    for (const key of [...cards.keys()].filter((key) => !keys.includes(key))) cards.delete(key);
    const wanted = keys.map((key) => cards.get(key));
    for (const node of [...list.children].filter((node) => !wanted.includes(node))) node.remove();
    wanted.forEach((node, at) => list.children[at] === node || list.insertBefore(node, list.children[at] ?? null));
    if (wanted.length === 0) fill(list, nothing(counts, ready, active));
    const unseen = counts.devreview + counts.blocked - attention.filter((item) => ["devreview", "blocked"].includes(item.status)).length;
    fill(more, unseen > 0 && `${unseen.toLocaleString()} more are on the board.`);
    showCrew(active.map((it) => ({ ...it, time: duration(Date.now() - Date.parse(it.attempt.started_at)) })), atWork);
  }
  return { node: h("div.narrow", h("h1", "Inbox"), list, more, crew), update };
}

function nothing(counts, ready, active) {
  if (Object.values(counts).every((count) => count === 0)) return empty("No tasks yet", "Add one, or import a plan.", "devrag task create 'Add login'");
  const idle = ready > 0 && active.length === 0;
  return empty("Nothing needs you", idle ? "Tasks are ready to be worked on." : "Questions, conflicts and changes to approve arrive here.", idle && "devrag run --workers 3");
}

async function card(item, refresh) {
  const commands = item.commands.map((command) => h("code", command));
  if (!item.task) return h("article.card", h("h2", "The run"), h("pre", item.reason), commands);
  const { task } = await call("task.show", { id: item.task });
  const change = task.evidence && task.status !== "blocked" ? await call("task.diff", { id: task.id }).catch(() => null) : null;
  const judged = change && change.commit === task.evidence.commit;
  const reason = judged && task.evidence.verdict === "flagged" ? item.reason.split("\n")[0].replace(/:$/, "") : item.reason;
  return h("article.card", { "data-stop": true, tabindex: -1, "aria-label": task.id },
    h("header", taskLink(task.id), h("h2", task.title), badge(task.status)),
    h("p.text.reason", reason),
    planning(task),
    judged && [verdict(task.evidence), diff(change, task.evidence.findings)],
    decision(task, judged ? change.commit : undefined, refresh) ?? commands);
}

function atWork(active) {
  const row = ({ task, title, attempt, time, usage, doing }) => h("tr",
    h("td", taskLink(task)), h("td.wide", title, h("div.dim.clip", doing)), h("td.dim", `${attempt.phase}, attempt ${attempt.number}`), h("td.dim", time), h("td.dim", dollars(usage)));
  return active.length > 0 && section("At work", h("table.rows", h("tbody", active.map(row))));
}
