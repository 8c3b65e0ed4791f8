// One task: what it asks for, the change, the evidence, and its past.

import { call } from "./api.js";
import { decision, planning } from "./decide.js";
import { diff, verdict } from "./diff.js";
import { badge, dollars, h, region, section, short, taskLink } from "./dom.js";
import { attempt, changelog, launches } from "./history.js";

const MOST_LINKS = 40;

export function task(refresh, id) {
  const [head, review, choice, past, tries] = [h("div"), h("div"), h("div"), h("div"), section("Attempts")];
  const [showHead, showReview, showChoice, showPast] = [head, review, choice, past].map(region);
  const attempts = new Map();
  let seen, change;
  tries.hidden = true;

  async function update() {
    const { task, changelog: events } = await call("task.show", { id });
    if (seen !== events.length) change = task.branch && (await call("task.diff", { id }).catch(() => null));
    seen = events.length;
    const shown = change?.text ? change : null;
    const evidence = task.evidence && (task.status === "done" || task.evidence.commit === shown?.commit) ? task.evidence : null;

    showHead(task, describe);
    showReview([shown?.commit, evidence], () => shown && section(["Change ", h("code", short(shown.commit))],
      evidence ? verdict(evidence) : h("p.dim", "The gates have not judged this commit."), diff(shown, evidence?.findings ?? [])));
    showChoice([task.status, shown?.commit, evidence], () => decision(task, shown?.commit, refresh));
    for (const launch of launches(events)) {
      if (!attempts.has(launch.start.seq)) tries.append(attempts.set(launch.start.seq, attempt(id, launch.start)).get(launch.start.seq).node);
      attempts.get(launch.start.seq).update(launch);
      tries.hidden = false;
    }
    showPast(events.length, () => section("Changelog", changelog(events)));
  }
  return { node: h("div.narrow", head, review, choice, tries, past), update };
}

function describe(task) {
  const links = (ids) => ids.length > 0 && [ids.slice(0, MOST_LINKS).map((id) => [taskLink(id), " "]), ids.length > MOST_LINKS && `and ${ids.length - MOST_LINKS} more`];
  const facts = {
    Kind: `${task.kind}${task.tdd ? ", tests first" : ""}`, Priority: `P${task.priority}`, Parent: task.parent && taskLink(task.parent),
    Needs: links(task.needs), Subtasks: links(task.subtasks), Labels: task.labels.join(", "), Scope: task.scope.join(", "),
    Assignee: task.assignee, Cost: dollars(task.usage), Merged: task.merged && `${short(task.merged)}${task.verified ? "" : ", unverified"}`,
  };
  return [
    h("div.heading", h("h1", h("span.dim", `${task.id} `), task.title), badge(task.status)),
    h("dl", Object.entries(facts).filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value)))),
    task.reason && !task.merged && h("p.text.reason", task.reason),
    task.body && h("p.text", task.body),
    task.criteria.length > 0 && section("Criteria", h("ol", task.criteria.map((text) => h("li.text", text)))),
    planning(task),
  ];
}
