// One task: what it asks for, the change, the evidence, and its past.

import { h, region, section } from "../dom.js";
import { attempt, launches } from "../parts/attempts.js";
import { changelog } from "../parts/changelog.js";
import { review } from "../parts/review.js";
import { badge, dollars, dotted, excerpt, forgeLink, short, taskLink } from "../words.js";

const MOST_LINKS = 40;

/** @param {string} id @returns {import("../dom.js").View} */
export function task(id) {
  const [head, body, tries, past] = [region(), review(id), section("Attempts"), region()];
  /** @type {Map<number, ReturnType<typeof attempt>>} */
  const attempts = new Map();
  tries.hidden = true;

  /** @param {Api.Summary} summary */
  async function update(summary) {
    const { task, changelog: events, needed_by = [] } = await body.update(summary);
    head.show([task, needed_by], () => describe(task, needed_by));
    for (const launch of launches(events)) {
      const shown = attempts.get(launch.start.seq) ?? attempt(id, launch);
      if (!shown.node.parentNode) tries.append(shown.node);
      attempts.set(launch.start.seq, shown);
      shown.update(launch);
      tries.hidden = false;
    }
    past.show(events.length, () => section("Changelog", changelog(events)));
  }
  return { node: h("div.narrow", head.node, body.node, tries, past.node), update };
}

/** @param {string[]} ids */
function links(ids) {
  return ids.length > 0 && [ids.slice(0, MOST_LINKS).map((id) => [taskLink(id), " "]), ids.length > MOST_LINKS && `and ${ids.length - MOST_LINKS} more`];
}

/** @param {Api.Task} task @param {string[]} neededBy */
function describe(task, neededBy) {
  const facts = {
    Kind: dotted(task.kind, task.spec && "specified first", task.tdd && "tests first"),
    Priority: `P${task.priority}`,
    Parent: task.parent && taskLink(task.parent),
    Needs: links(task.needs),
    "Needed by": links(neededBy),
    Subtasks: links(task.subtasks),
    Labels: task.labels.join(", "),
    Scope: task.scope.join(", "),
    Assignee: task.assignee,
    "Imported as": task.external_id,
    Issue: task.issue && forgeLink("Issue", task.issue),
    "Pull request": task.pull_request && forgeLink("Pull request", task.pull_request),
    Cost: dollars(task.usage),
    Merged: task.merged && `${short(task.merged)}${task.verified ? "" : ", unverified"}`,
  };
  return [
    h("div.heading",
      h("h1", h("span.dim", `${task.id} `), task.title),
      h("div.actions", badge(task.status), h("a.link", { href: `#/graph/${task.id}` }, "Neighbours"), h("a.link", { href: `#/edit/${task.id}` }, "Edit"))),
    h("dl", Object.entries(facts).filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value)))),
    task.reason && !task.merged && h("div.quote", excerpt(task.reason)),
    task.body && h("p.text", task.body),
  ];
}
