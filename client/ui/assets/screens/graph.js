// The tasks around one, around those that a search finds, or around the work in hand.

import { cached, read } from "../api.js";
import { empty, h, region } from "../dom.js";
import { network } from "../parts/network.js";
import { searchBox } from "../parts/search.js";
import { STATUSES, counted } from "../words.js";

/** @param {string} [id] @returns {import("../dom.js").View} */
export function graph(id) {
  const [search, canvas] = [searchBox(), region()];
  const around = cached(() => read("task.graph", search.value.trim() ? { search: search.value } : { id }));
  /** @type {string | undefined} */
  let scrolledFor;

  /** @param {Api.Neighbourhood} found @param {string} text */
  function draw({ tasks, total }, text) {
    if (tasks.length === 0) return text ? empty("No task matches", "Try fewer words.") : empty("Nothing to draw", "Tasks appear here with what they need.");
    const boxes = tasks.map((task) => ({ ...task, label: STATUSES[task.status], classes: `.${task.status}${task.is_match ? ".match" : ""}`, href: `#/task/${task.id}` }));
    const extent = text
      ? `${tasks.filter((task) => task.is_match).length} of ${counted(total, "task")} that the search finds, with those around them.`
      : `${tasks.length} of ${counted(total, "task")}, around ${id ?? "the work in hand"}.`;
    const key = "A task waits for those on its left: a solid line is a need, and a dashed one a subtask. A number leads to links that are hidden.";
    return [h("p.dim", `${extent} ${key}`), network(boxes, canvas.node.clientWidth)];
  }

  /** @param {Api.Summary} summary */
  async function update({ seq }) {
    const text = search.value.trim();
    const found = await around(seq, text);
    canvas.show([found, text], () => draw(found, text));
    const centre = found.tasks[0]?.is_match && canvas.node.querySelector(`[href="#/task/${found.tasks[0].id}"]`);
    if (centre && scrolledFor !== text) centre.scrollIntoView({ block: "nearest", inline: "center" });
    scrolledFor = text;
  }
  return { node: h("div", h("div.heading", h("h1", "Graph"), search), canvas.node), update };
}
