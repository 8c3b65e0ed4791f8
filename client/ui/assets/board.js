// Every task by its status. The daemon searches and cuts the lists, so their size does not matter here.

import { call } from "./api.js";
import { STATUSES, dollars, empty, h, region, searchBox } from "./dom.js";

const PAGE = 25;

export function board(refresh) {
  const [search, columns] = [searchBox(refresh), h("div")];
  const show = region(columns);
  const limits = {};

  function column({ status, tasks, total }) {
    const more = () => {
      limits[status] = tasks.length + 4 * PAGE;
      refresh();
    };
    return h("section.column", { "aria-label": STATUSES[status] },
      h("h2", h(`span.dot.${status}`), STATUSES[status], h("span.dim", total.toLocaleString())),
      tasks.map(card),
      total > tasks.length && h("button.quiet", { onclick: more }, `Show more of ${(total - tasks.length).toLocaleString()}`));
  }

  async function update() {
    const text = search.value.trim();
    const list = async (status) => ({ status, ...(await call("task.list", { status, search: text || null, limit: limits[status] ?? PAGE })) });
    show({ text, lists: await Promise.all(Object.keys(STATUSES).map(list)) }, ({ lists }) => {
      if (lists.some(({ total }) => total > 0)) return h("div.board", lists.filter((it) => it.total > 0 || it.status !== "cancelled").map(column));
      return text ? empty("No task matches", "The search looks in titles, bodies and criteria.") : empty("No tasks yet", "Add one, or import a plan.", "devrag import plan.toml");
    });
  }
  return { node: h("div", h("div.heading", h("h1", "Board"), search), columns), update };
}

function card(task) {
  const waits = task.status === "todo" && task.waits_for.length > 0 && `needs ${task.waits_for.slice(0, 3).join(", ")}`;
  const facts = [task.kind !== "task" && task.kind, task.ready && "ready", waits, task.status === "in_progress" && task.assignee, dollars(task.usage)];
  return h("a.card.small", { href: `#/task/${task.id}`, "data-stop": true },
    h("div.dim.spread", h("span.id", task.id), h(task.priority < 2 ? "span.warn" : "span", `P${task.priority}`)),
    h("div.title", task.title),
    h("div.dim.clip", [...facts.filter(Boolean), ...task.labels].join(" · ")));
}
