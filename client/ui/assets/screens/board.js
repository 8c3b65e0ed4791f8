// Every task by its status. The daemon searches and cuts the lists, so their size does not matter here.

import { cached, read, refresh } from "../api.js";
import { empty, h, region } from "../dom.js";
import { searchBox } from "../parts/search.js";
import { STATUSES, dollars, dotted } from "../words.js";

const [FIRST_PAGE, PAGE] = [25, 100];

/** @returns {import("../dom.js").View} */
export function board() {
  const [search, columns] = [searchBox(), region()];
  const statuses = /** @type {Api.Status[]} */ (Object.keys(STATUSES));
  /** @type {Record<string, number>} */
  const limits = {};
  /** @type {{status: Api.Status, at: number} | null} The first card that "Show more" has asked for. */
  let wanted = null;
  const lists = cached(() => Promise.all(statuses.map(async (status) => {
    return { status, ...(await read("task.list", { status, search: search.value.trim() || null, limit: limits[status] ?? FIRST_PAGE })) };
  })));

  /** @param {Api.TaskPage & {status: Api.Status}} list */
  function column({ status, tasks, total }) {
    function more() {
      [limits[status], wanted] = [tasks.length + PAGE, { status, at: tasks.length }];
      refresh();
    }
    return h(total > 0 ? "section.column" : "section.column.vacant", { "aria-label": STATUSES[status] },
      h("h2", h(`span.dot.${status}`), STATUSES[status], h("span.dim", total.toLocaleString())),
      tasks.map(card),
      total > tasks.length && h("button.quiet", { onclick: more }, `Show more of ${(total - tasks.length).toLocaleString()}`));
  }

  /** @param {Api.Summary} summary */
  async function update({ seq }) {
    const text = search.value.trim();
    const found = await lists(seq, text, limits);
    columns.show([!!text, found], () => {
      const shown = found.filter(({ total, status }) => total > 0 || (!text && status !== "cancelled"));
      if (found.some(({ total }) => total > 0)) return h("div.board.scroll", shown.map(column));
      if (text) return empty("No task matches", "The search looks for all your words, in titles, bodies, criteria, labels and imported ids.");
      return empty("No tasks yet", "Type a goal in the inbox, add a task, or use devrag import.");
    });
    const first = wanted && columns.node.querySelectorAll(`[aria-label="${STATUSES[wanted.status]}"] a`)[wanted.at];
    if (first instanceof HTMLElement) {
      first.focus();
      wanted = null;
    }
  }
  return { node: h("div", h("div.heading", h("h1", "Board"), search), columns.node), update };
}

/** @param {Api.Task} task */
function card(task) {
  const waits = task.status === "todo" && task.waits_for.length > 0 && `needs ${task.waits_for.slice(0, 3).join(", ")}`;
  const request = task.pull_request && `pull request #${task.pull_request.number}`;
  return h("a.card.small", { href: `#/task/${task.id}`, "data-stop": true },
    h("div.dim.spread", h("span.id", task.id), h(task.priority < 2 ? "span.warn" : "span", `P${task.priority}`)),
    h("div.title", task.title),
    h("div.dim.clip", dotted(task.kind !== "task" && task.kind, task.ready && "ready", waits, task.status === "in_progress" && task.assignee, request, dollars(task.usage), ...task.labels)));
}
